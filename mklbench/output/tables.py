"""The tables that the terminal and the report show, with their text forms."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.comparison import Comparison
from mklbench.analysis.results import Results
from mklbench.output import text

HEADINGS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
    "auc": "AUC",
    "rmse": "RMSE",
    "mse": "MSE",
    "r2": "R2",
    "n_selected": "kept",
    "support_precision": "precision",
    "support_recall": "recall",
    "support_f1": "F1",
    "support_ap": "AP",
    "gap": "gap",
    "seconds": "seconds",
}
WITHOUT_INTERVAL = ("gap", "seconds", "n_selected")


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    caption: str
    cells: pd.DataFrame  # text
    numbers: pd.DataFrame | None = None  # for the CSV, at full precision
    rule: int | None = None  # a line above this row sets the baselines apart

    def markdown(self) -> str:
        rows = [map(text.markdown, row) for row in (self.cells.columns, *self.cells.to_numpy())]
        head, *body = (f"| {' | '.join(row)} |" for row in rows)
        return "\n".join([head, "|---" * self.cells.shape[1] + "|", *body]) + "\n"

    def latex(self) -> str:
        head, *body = (
            " & ".join(map(text.latex, row)) + r" \\"
            for row in (self.cells.columns, *self.cells.to_numpy())
        )
        if self.rule:
            body.insert(self.rule, r"\midrule")
        opening = r"\begin{tabular}{" + "l" * self.cells.shape[1] + "}"
        lines = [
            f"% {text.printable(self.caption)}",
            opening,
            r"\toprule",
            head,
            r"\midrule",
            *body,
        ]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def csv(self) -> str:
        return text.to_csv(self.cells if self.numbers is None else self.numbers)


def estimate(mean: float, half_width: float = np.nan, size: float = 1.0) -> str:
    """With three digits of numbers about as large as `size`."""
    if np.isnan(mean):
        return ""
    places = 3 if 0.1 <= abs(size) <= 1 or not size else 2 - int(np.floor(np.log10(abs(size))))
    spec = f".{max(places, 0)}f" if -4 < places < 8 else ".2e"
    return f"{mean:{spec}}" + ("" if np.isnan(half_width) else f" ±{half_width:{spec}}")


def scores(comparison: Comparison, metrics: Iterable[str], name: str = "scores") -> Table:
    results, summary = comparison.results, comparison.summary
    everyone = results.comparison[results.comparison["dataset"] == comparison.dataset]
    labels = sorted(results.methods, key=lambda label: results.methods[label]["role"] == "baseline")
    if name == "recovery":  # a baseline with kernels of its own has none
        labels = [label for label in labels if ("support_f1", label) in summary.index]
    cells = pd.DataFrame({"method": labels}, index=labels)
    metrics = [metric for metric in metrics if metric in comparison.metrics]
    for metric in metrics:
        column = summary.loc[metric].reindex(labels)
        if metric == "gap":
            worst = comparison.rows.groupby("penalty")["gap"].max().map("{:.0e}".format)
            cells["gap"] = worst.reindex(labels).fillna("")
        elif metric in WITHOUT_INTERVAL:
            cells[HEADINGS[metric]] = (
                column["mean"].map("{:.1f}".format, na_action="ignore").fillna("")
            )
        else:
            size = column["mean"].abs().max()
            cells[HEADINGS.get(metric, metric)] = [
                estimate(mean, width, size) for mean, width in column.to_numpy()
            ]
    good, tried = (
        rows.groupby("penalty").size().reindex(labels, fill_value=0)
        for rows in (comparison.rows, everyone)
    )
    if (good < tried).any():
        cells["converged"] = good.astype(str) + "/" + tried.astype(str)
    penalties = sum(results.methods[label]["role"] == "penalty" for label in labels)
    caption = f"{name.capitalize()} on {comparison.dataset}: means over repeats, with 95% intervals"
    rule = penalties if 0 < penalties < len(labels) else None
    return Table(name, caption, cells, summary.loc[metrics].reset_index(), rule)


def pairs(comparison: Comparison) -> Table:
    metric = comparison.headline
    found, size = comparison.pairs(metric), comparison.summary["mean"][metric].abs().max()
    cells = found[["first", "second"]].assign(
        difference=[
            estimate(mean, width, size)
            for mean, width in found[["difference", "half_width"]].to_numpy()
        ],
        p=found["p"].map("{:.2g}".format),
        **{"p (Holm)": found["p_holm"].map("{:.2g}".format)},
    )
    return Table(
        "pairs", f"Paired differences in {HEADINGS[metric]}, first minus second", cells, found
    )


def views(comparison: Comparison) -> Table | None:
    found = comparison.views()
    if found["view"].nunique() < 2:
        return None
    found = found.assign(order=pd.factorize(found["penalty"])[0])
    found = found.sort_values(["order", "norm"], ascending=[True, False]).drop(columns="order")
    shown, lost = found.groupby("penalty", sort=False).head(10), "score_lost"
    size = 1.0 if comparison.headline == "accuracy" else found[lost].abs().max()
    heading = "accuracy lost" if comparison.headline == "accuracy" else "MSE added"
    cells = pd.DataFrame(
        {
            "method": shown["penalty"].mask(shown["penalty"].duplicated(), ""),
            "view": shown["view"],
            "norm": shown["norm"].map("{:.3g}".format),
            "selected": shown["selected"].map("{:.0%}".format),
            heading: [
                estimate(mean, width, size)
                for mean, width in shown[[lost, "score_lost_half_width"]].to_numpy(float)
            ],
            "loss added": shown["loss_added"].map("{:.3g}".format, na_action="ignore").fillna(""),
        }
    )
    return Table(
        "views", "Views by the norm of their part of f, and the cost of dropping each", cells, found
    )


def top_kernels(comparison: Comparison, count: int) -> list[str]:
    """Of the dictionary's kernels, those with the largest mean share of the penalties' norms."""
    found, results = comparison.kernels(), comparison.results
    found = found[found["kernel"].isin(results.datasets[comparison.dataset]["kernels"])]
    share = found["norm"] / found.groupby("penalty")["norm"].transform("sum")
    return list(share.groupby(found["kernel"], sort=False).sum().nlargest(count).index)


def kernels(comparison: Comparison) -> Table:
    found = comparison.kernels()
    cell = found["norm"].map("{:.3g}".format).astype(str) + found["selected"].map(
        " ({:.0%})".format
    ).astype(str)
    cells = found.assign(cell=cell).pivot(index="kernel", columns="penalty", values="cell")
    cells = cells.reindex(index=top_kernels(comparison, 15), columns=comparison.methods).dropna(
        axis=1, how="all"
    )
    caption = "The leading kernels: mean norm on the test rows, and how often selected"
    return Table(
        "kernels", caption, cells.fillna("0").rename_axis(columns=None).reset_index(), found
    )


def rates(found: pd.DataFrame) -> Table:
    def two(value: float) -> str:
        return "" if np.isnan(value) else f"{value:.2f}"

    cells = found[["dataset", "penalty", "metric", "axis"]].assign(
        lam=found["lam_rule"],
        slope=found["slope"].map(two),
        **{
            "95%": [
                f"{two(a)} to {two(b)}" if two(a) else ""
                for a, b in found[["slope_low", "slope_high"]].to_numpy()
            ]
        },
        theory=found["theory"].map(two),
        verdict=found["verdict"],
    )
    return Table("rates", "Log-log slopes, beside each plugin's claimed upper bound", cells, found)


def assumptions(found: pd.DataFrame) -> Table | None:
    columns = ["tau", "incoherence", "coherence"]
    numbers = (
        found[found["axis"] == "n"].groupby("dataset", sort=False)[columns].mean().dropna(how="all")
    )
    caption = (
        "The kernels at the largest n: eigenvalue decay, and how far they are from independent"
    )
    cells = numbers.map("{:.2f}".format, na_action="ignore").fillna("").reset_index()
    return Table("assumptions", caption, cells, numbers.reset_index()) if len(numbers) else None


def recovery(results: Results) -> Table:
    """At the largest n, over all the swept settings."""
    found = curves.recovery(results)
    largest = found[found["n_train"] == found["n_train"].max()]
    headings = {
        **{k: f"F1 {v}" for k, v in curves.LAM_CHOICES.items()},
        "support_ap": "AP",
        "n_selected": "kept",
    }
    means = largest.groupby(["family", "penalty"], sort=False)[list(headings)].mean()
    cells = means.map("{:.2f}".format, na_action="ignore").fillna("").rename(columns=headings)
    caption = (
        f"Support recovery at n = {found['n_train'].max():g}, averaged over the swept settings"
    )
    return Table(
        "recovery", caption, cells.reset_index().rename(columns={"family": "dataset"}), found
    )


def kernels_by_class(comparison: Comparison) -> Table | None:
    found = comparison.kernels_by_class()
    if found.empty:
        return None
    leading = found.sort_values("norm", ascending=False).groupby(["penalty", "class"]).head(3)
    names = leading.groupby(["penalty", "class"])["kernel"].agg(", ".join).unstack()
    cells = names.reindex(comparison.methods).fillna("").rename_axis(index=None, columns=None)
    cells = cells.rename(columns="class {}".format).reset_index(names="method")
    return Table(
        "classes", "Each class's three leading kernels, against the other classes", cells, found
    )
