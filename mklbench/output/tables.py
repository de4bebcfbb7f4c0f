"""A table with its text forms, and the tables of the methods on one dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mklbench.analysis.comparison import Comparison
from mklbench.output import text
from mklbench.records.columns import limits

COSTS = ("n_selected", "gap", "seconds")  # shown after the scores


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    caption: str
    cells: pd.DataFrame  # text
    numbers: pd.DataFrame | None = None  # for the CSV, at full precision
    rule: int | None = None  # a line above this row sets the baselines apart
    keys: int = 1  # the leading columns that name a row, which each part of a split table repeats
    marks: pd.DataFrame | None = None  # "best" or "tied", by the index and columns of `cells`
    shades: pd.DataFrame | None = None  # from 0 to 1, likewise: a heat map on the page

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


def estimate(
    mean: float,
    half_width: float = np.nan,
    size: float = 1.0,
    within: tuple[float, float] = (-np.inf, np.inf),
) -> str:
    """With three digits of numbers about as large as `size`. An interval that would pass the
    limits of a score is cut there, and shown by its ends.
    """
    if np.isnan(mean):
        return ""
    places = 3 if 0.1 <= abs(size) <= 1 or not size else 2 - int(np.floor(np.log10(abs(size))))
    spec = f".{max(places, 0)}f" if -4 < places < 8 else ".2e"
    if mean - half_width < within[0] or mean + half_width > within[1]:
        scale = 10.0 ** (places - 1)
        ends = np.floor((mean - half_width) * scale), np.ceil((mean + half_width) * scale)
        low, high = np.clip(np.divide(ends, scale), *within)
        return f"{mean:{spec}} [{low:g},{high:g}]"
    return f"{mean:{spec}}" + ("" if np.isnan(half_width) else f" ±{half_width:{spec}}")


def _formatted(values: pd.Series, form: str) -> list[str]:
    return ["" if np.isnan(value) else form.format(value) for value in values]


def scores(
    comparison: Comparison,
    metrics: Iterable[str],
    name: str = "scores",
    only: Sequence[str] | None = None,
) -> Table:
    """Of every method, or `only` of some."""
    results, summary = comparison.results, comparison.summary
    everyone = results.comparison[results.comparison["dataset"] == comparison.dataset]
    labels = sorted(
        only or results.methods, key=lambda label: results.methods[label].role == "baseline"
    )
    cells = pd.DataFrame({"method": labels}, index=labels)
    metrics = [metric for metric in dict.fromkeys(metrics) if metric in comparison.metrics]
    caption = f"{name.capitalize()} on {comparison.dataset}: means over repeats, with 95% intervals"
    for metric in metrics:
        quantity, column = results.quantities[metric], summary.loc[metric].reindex(labels)
        if metric == "gap":  # a certificate holds for all repeats only at its worst
            worst = comparison.rows.groupby("penalty")[metric].max().reindex(labels)
            cells["worst gap"] = _formatted(worst, "{:.0e}")
            caption += ", and the worst repeat's gap"
        elif quantity.brief:
            cells[quantity.heading] = _formatted(column["mean"], "{:.1f}")
        else:
            size = column["mean"].abs().max()
            cells[quantity.heading] = [
                estimate(mean, width, size, limits(metric)) for mean, width in column.to_numpy()
            ]
    good, tried = (
        rows.groupby("penalty").size().reindex(labels, fill_value=0)
        for rows in (comparison.rows, everyone)
    )
    if (good < tried).any():
        cells["converged"] = good.astype(str) + "/" + tried.astype(str)
    penalties = sum(results.methods[label].role == "penalty" for label in labels)
    rule = penalties if 0 < penalties < len(labels) else None
    return Table(name, caption, cells, summary.loc[metrics].reset_index(), rule)


def pairs(comparison: Comparison) -> Table | None:
    if not (contest := comparison.contests.get(metric := comparison.headline)):
        return None
    found, size = pd.DataFrame(contest.pairs()), comparison.summary["mean"][metric].abs().max()
    needed = _formatted(found["repeats_needed"], "{:,.0f}")
    cells = found[["first", "second"]].assign(
        **{
            name: [estimate(value, size=size) for value in found[name]]
            for name in ("difference", "low", "high")
        },
        verdict=found["verdict"],
        **{"repeats needed": [count.replace("inf", "more rows") for count in needed]},
    )
    caption = (
        f"Paired differences in {comparison.results.quantities[metric].title}, first minus second, "
        f"with a margin of equivalence of {contest.rules.margin:.2g}"
    )
    return Table("pairs", caption, cells, found)


def views(comparison: Comparison) -> Table | None:
    found = comparison.views()
    if found["view"].nunique() < 2:
        return None
    found = found.assign(order=pd.factorize(found["penalty"])[0])
    found = found.sort_values(["order", "norm"], ascending=[True, False]).drop(columns="order")
    shown, lost = found.groupby("penalty", sort=False).head(10), "score_lost"
    size = 1.0 if comparison.info.classes else found[lost].abs().max()
    heading = "accuracy lost" if comparison.info.classes else "MSE added"
    cells = pd.DataFrame(
        {
            "method": shown["penalty"].mask(shown["penalty"].duplicated(), ""),
            "view": shown["view"],
            "norm": shown["norm"].map("{:.3g}".format),
            "selected": shown["selected"].map("{:.0%}".format),
            heading: [
                estimate(mean, width, size, (-1, 1) if comparison.info.classes else limits(lost))
                for mean, width in shown[[lost, "score_lost_half_width"]].to_numpy(float)
            ],
            "loss added": _formatted(shown["loss_added"], "{:.3g}"),
        }
    )
    return Table(
        "views", "Views by the norm of their part of f, and the cost of dropping each", cells, found
    )


def kernels(comparison: Comparison) -> Table | None:
    found = comparison.kernels()
    by_penalties = comparison.leading_kernels(15, comparison.penalties)
    if not (leading := by_penalties or comparison.leading_kernels(15, comparison.methods)):
        return None
    cell = found["norm"].map("{:.3g}".format).astype(str) + found["selected"].map(
        " ({:.0%})".format
    ).astype(str)
    cells = found.assign(cell=cell).pivot(index="kernel", columns="penalty", values="cell")
    cells = cells.reindex(index=leading, columns=comparison.methods).dropna(axis=1, how="all")
    caption = "The leading kernels: mean norm on the test rows, and how often selected"
    return Table(
        "kernels", caption, cells.fillna("0").rename_axis(columns=None).reset_index(), found
    )


def kernels_by_class(comparison: Comparison) -> Table | None:
    found = comparison.kernels_by_class()
    if found.empty:
        return None
    leading = found.sort_values("norm", ascending=False).groupby(["penalty", "class"]).head(3)
    names = leading.groupby(["penalty", "class"])["kernel"].agg(", ".join).unstack()
    cells = (
        names.reindex(comparison.having("n_selected"))
        .fillna("")
        .rename_axis(index=None, columns=None)
    )
    cells = cells.rename(columns="class {}".format).reset_index(names="method")
    return Table(
        "classes", "Each class's three leading kernels, against the other classes", cells, found
    )
