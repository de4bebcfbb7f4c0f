"""A table with its text forms, and the tables of the methods on one dataset."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mklbench.analysis.comparison import Comparison
from mklbench.analysis.overview import places
from mklbench.output import text
from mklbench.output.report import latex
from mklbench.records.columns import limits

MARKED = "The best is bold, and those that cannot be ruled out as best are underlined."
MARKDOWN_MARKS = {"best": "**{}**", "tied": "<ins>{}</ins>"}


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

    def rows(self) -> list[list[tuple[str, str, float]]]:
        """Each cell's text, mark and shade."""
        marks, shades = (
            np.full(self.cells.shape, blank)
            if given is None
            else given.reindex_like(self.cells).astype(object).fillna(blank).to_numpy()
            for given, blank in ((self.marks, ""), (self.shades, 0.0))
        )
        return [list(zip(*row)) for row in zip(self.cells.to_numpy(), marks, shades)]

    def markdown(self) -> str:
        marked = (
            [MARKDOWN_MARKS.get(mark, "{}").format(text.markdown(cell)) for cell, mark, _ in row]
            for row in self.rows()
        )
        rows = [map(text.markdown, self.cells.columns), *marked]
        head, *body = (f"| {' | '.join(row)} |" for row in rows)
        return "\n".join([head, "|---" * self.cells.shape[1] + "|", *body]) + "\n"

    def latex(self) -> str:
        rows = [[(cell, mark) for cell, mark, _ in row] for row in self.rows()]
        return latex.table(self.caption, list(self.cells.columns), rows, self.keys, self.rule)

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


def typical_size(means: pd.Series) -> float:
    """That of the typical mean, so that one huge error does not round the others away."""
    return float(means.abs().median() or means.abs().max())


def _formatted(values: pd.Series, form: str) -> list[str]:
    return ["" if np.isnan(value) else form.format(value) for value in values]


def ranked(comparison: Comparison, metric: str | None = None) -> list[str]:
    """Every method of the study: the penalties and then the baselines, each the best first."""
    methods = comparison.results.methods
    best_first = dict.fromkeys([*places(comparison, metric or comparison.headline).index, *methods])
    return sorted(best_first, key=lambda label: methods[label].role == "baseline")


def scores(
    comparison: Comparison,
    metrics: Iterable[str],
    name: str = "scores",
    by: str | None = None,
) -> Table:
    """Of every method, sorted by the main score, or of those that have the score `by`."""
    results, summary = comparison.results, comparison.summary
    everyone = results.comparison[results.comparison["dataset"] == comparison.dataset]
    wanted = comparison.having(by) if by else results.methods
    labels = [label for label in ranked(comparison, by) if label in wanted]
    cells, marks = pd.DataFrame({"method": labels}, index=labels), {}
    metrics = [metric for metric in dict.fromkeys(metrics) if metric in comparison.metrics]
    caption = f"{name.capitalize()} on {comparison.dataset}: means over repeats, with 95% intervals"
    for metric in metrics:
        quantity, column = results.quantities[metric], summary.loc[metric].reindex(labels)
        if quantity.certifies:
            worst = comparison.rows.groupby("penalty")[metric].max().reindex(labels)
            cells[f"worst {quantity.heading}"] = worst.map(text.magnitude, "ignore").fillna("")
            caption += f", and the worst repeat's {quantity.title}"
        elif quantity.brief:
            cells[quantity.heading] = _formatted(column["mean"], "{:.1f}")
        else:
            size = typical_size(column["mean"])
            cells[quantity.heading] = [
                estimate(mean, width, size, limits(metric)) for mean, width in column.to_numpy()
            ]
        if metric in comparison.contests and column["mean"].nunique() > 1:
            marks[quantity.heading] = places(comparison, metric)["mark"]
    caption += f". {MARKED.removesuffix('.')}" * bool(marks)
    good, tried = (
        rows.groupby("penalty").size().reindex(labels, fill_value=0)
        for rows in (comparison.rows, everyone)
    )
    if (good < tried).any():
        cells["converged"] = good.astype(str) + "/" + tried.astype(str)
    penalties = sum(results.methods[label].role == "penalty" for label in labels)
    rule = penalties if 0 < penalties < len(labels) else None
    return Table(
        name, caption, cells, summary.loc[metrics].reset_index(), rule, marks=pd.DataFrame(marks)
    )


def pairs(comparison: Comparison) -> Table | None:
    if not (contest := comparison.contests.get(metric := comparison.headline)):
        return None
    found, size = pd.DataFrame(contest.pairs()), typical_size(comparison.summary["mean"][metric])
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
    return Table("pairs", caption, cells, found, keys=2)


def views(comparison: Comparison) -> Table | None:
    found = comparison.views()
    if found["view"].nunique() < 2:
        return None
    order = {label: place for place, label in enumerate(ranked(comparison))}
    found = found.assign(order=found["penalty"].map(order))
    found = found.sort_values(["order", "norm"], ascending=[True, False]).drop(columns="order")
    shown = found.groupby("penalty", sort=False).head(10)
    target = comparison.info.target_type
    score = comparison.results.quantities[target.row_score]
    lost = f"{score.title} {'added' if score.better == 'lower' else 'lost'}"
    least, most = limits(target.row_score)
    size = found["score_lost"].abs().max() if target.has_units else 1.0
    cells = pd.DataFrame(
        {
            "method": shown["penalty"].mask(shown["penalty"].duplicated(), ""),
            "view": shown["view"],
            "norm": shown["norm"].map("{:.3g}".format),
            "selected": shown["selected"].map("{:.0%}".format),
            lost: [
                estimate(mean, width, size, (least - most, most - least))
                for mean, width in shown[["score_lost", "score_lost_half_width"]].to_numpy(float)
            ],
            "loss added": _formatted(shown["loss_added"], "{:.3g}"),
        }
    )
    shades = (shown["norm"] / shown.groupby("penalty")["norm"].transform("max")).to_frame()
    caption = "Views by the norm of their part of f, and the cost of dropping each"
    return Table("views", caption, cells, found, keys=2, shades=shades)


def kernels(comparison: Comparison) -> Table | None:
    found = comparison.kernels()
    by_penalties = comparison.leading_kernels(15, comparison.penalties)
    if not (leading := by_penalties or comparison.leading_kernels(15, comparison.methods)):
        return None
    cell = found["norm"].map("{:.3g}".format).astype(str) + found["selected"].map(
        " ({:.0%})".format
    ).astype(str)
    labels = [label for label in ranked(comparison) if label in set(found["penalty"])]
    wide = found.assign(cell=cell).pivot(index="kernel", columns="penalty")
    cells = wide["cell"].reindex(index=leading, columns=labels).dropna(axis=1, how="all")
    cells = cells.fillna("0").rename_axis(columns=None).reset_index().set_axis(leading)
    caption = "The leading kernels: mean norm on the test rows, and how often selected"
    return Table("kernels", caption, cells, found, shades=wide["norm"] / wide["norm"].max())


def kernels_by_class(comparison: Comparison) -> Table | None:
    found = comparison.kernels_by_class()
    if found.empty:
        return None
    leading = found.sort_values("norm", ascending=False).groupby(["penalty", "class"]).head(3)
    names = leading.groupby(["penalty", "class"])["kernel"].agg(", ".join).unstack()
    cells = (
        names.reindex([k for k in ranked(comparison) if k in comparison.having("n_selected")])
        .fillna("")
        .rename_axis(index=None, columns=None)
    )
    cells = cells.rename(columns="class {}".format).reset_index(names="method")
    return Table(
        "classes", "Each class's three leading kernels, against the other classes", cells, found
    )
