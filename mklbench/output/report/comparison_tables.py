"""Tables of the methods on one dataset."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from mklbench.analysis.comparison import Comparison
from mklbench.analysis.overview import places
from mklbench.output import text
from mklbench.output.tables import MARKED, Table, estimate, typical_size
from mklbench.records.columns import limits

MOST_VIEWS = 10  # of each method
MOST_KERNELS = 15


def _formatted(values: pd.Series, form: str) -> list[str]:
    """Each value in the format `form`, with "" for NaN."""
    return ["" if np.isnan(value) else form.format(value) for value in values]


def ranked(comparison: Comparison, metric: str | None = None) -> list[str]:
    """Every method of the study: the penalties and then the baselines, each the best first."""
    methods = comparison.results.methods
    placed = places(comparison, metric or comparison.headline).index
    best_first = dict.fromkeys([*placed, *methods])  # those with no score come last
    return sorted(best_first, key=lambda label: methods[label].role == "baseline")


def scores(
    comparison: Comparison,
    metrics: Iterable[str],
    name: str = "scores",
    by: str | None = None,
    bare: Collection[str] = (),
) -> Table:
    """A table with a row for each method, and a column for each of `metrics` that was measured.

    The rows are sorted by the main score. With `by`, they are sorted by that score, and only the
    methods that have it are shown. The metrics in `bare` are shown without their intervals.
    """
    results = comparison.results
    wanted = comparison.having(by) if by else results.methods
    labels = [label for label in ranked(comparison, by) if label in wanted]
    metrics = [metric for metric in dict.fromkeys(metrics) if metric in comparison.metrics]

    cells = pd.DataFrame({"method": labels}, index=labels)
    marks = {}
    caption = f"{name.capitalize()} on {comparison.dataset}: means over repeats, with 95% intervals"
    for metric in metrics:
        quantity = results.quantities[metric]
        summary = comparison.summary.loc[metric].reindex(labels)
        if quantity.certifies:
            worst = comparison.rows.groupby("penalty")[metric].max().reindex(labels)
            cells[f"worst {quantity.heading}"] = worst.map(text.magnitude, "ignore").fillna("")
        elif quantity.brief:
            cells[quantity.heading] = _formatted(summary["mean"], "{:.1f}")
        elif metric in bare:
            cells[quantity.heading] = _estimates(summary.assign(half_width=np.nan), metric)
        else:
            cells[quantity.heading] = _estimates(summary, metric)
        if metric in comparison.contests and summary["mean"].nunique() > 1:
            marks[quantity.heading] = places(comparison, metric)["mark"]
    if marks:
        caption += f". {MARKED.removesuffix('.')}"
    converged = _converged_of_tried(comparison, labels)
    if converged is not None:
        cells["converged"] = converged

    penalties = sum(results.methods[label].role == "penalty" for label in labels)
    rule = penalties if 0 < penalties < len(labels) else None
    numbers = comparison.summary.loc[metrics].reset_index()
    return Table(name, caption, cells, numbers, rule, marks=pd.DataFrame(marks))


def _estimates(summary: pd.DataFrame, metric: str) -> list[str]:
    """Each mean with its interval, all to the same number of decimals."""
    size = typical_size(summary["mean"])
    return [estimate(mean, width, size, limits(metric)) for mean, width in summary.to_numpy()]


def _converged_of_tried(comparison: Comparison, labels: list[str]) -> pd.Series | None:
    """Each method's converged units out of all, such as "4/5". None if all converged."""

    def counted(rows: pd.DataFrame) -> pd.Series:
        return rows.groupby("penalty").size().reindex(labels, fill_value=0)

    every_unit = comparison.results.comparison
    tried = counted(every_unit[every_unit["dataset"] == comparison.dataset])
    converged = counted(comparison.rows)
    if (converged == tried).all():
        return None
    return converged.astype(str) + "/" + tried.astype(str)


def pairs(comparison: Comparison) -> Table | None:
    """The verdict on every tested pair in the main score. None unless two have that score."""
    metric = comparison.headline
    contest = comparison.contests.get(metric)
    if contest is None:
        return None
    numbers = pd.DataFrame(contest.pairs())
    size = typical_size(comparison.summary["mean"][metric])
    cells = numbers[["first", "second"]].copy()
    for name in ("difference", "low", "high"):
        cells[name] = [estimate(value, size=size) for value in numbers[name]]
    cells["verdict"] = numbers["verdict"]
    needed = _formatted(numbers["repeats_needed"], "{:,.0f}")
    cells["repeats needed"] = [count.replace("inf", "more rows") for count in needed]
    caption = (
        f"Paired differences in {comparison.results.quantities[metric].title}, first minus second, "
        f"with simultaneous 95% intervals and a margin of equivalence of {contest.rules.margin:.2g}"
    )
    return Table("pairs", caption, cells, numbers, keys=2)


def views(comparison: Comparison) -> Table | None:
    """Each method's leading views, and what it loses without each. None without two views."""
    numbers = comparison.views()
    if numbers["view"].nunique() < 2:
        return None
    order = {label: position for position, label in enumerate(ranked(comparison))}
    numbers = numbers.assign(order=numbers["penalty"].map(order))
    numbers = numbers.sort_values(["order", "norm"], ascending=[True, False]).drop(columns="order")
    shown = numbers.groupby("penalty", sort=False).head(MOST_VIEWS)

    score = comparison.results.quantities[comparison.detail_score]
    change = "added" if score.better == "lower" else "lost"
    least, most = limits(comparison.detail_score)
    size = 1.0 if most == 1 else numbers["score_lost"].abs().max()
    cells = pd.DataFrame(
        {
            "method": shown["penalty"].mask(shown["penalty"].duplicated(), ""),
            "view": shown["view"],
            "norm": shown["norm"].map("{:.3g}".format),
            "selected": shown["selected"].map("{:.0%}".format),
            f"{score.title} {change}": [
                estimate(mean, width, size, within=(least - most, most - least))
                for mean, width in shown[["score_lost", "score_lost_half_width"]].to_numpy(float)
            ],
            "loss added": _formatted(shown["loss_added"], "{:.3g}"),
        }
    )
    largest_of_method = shown.groupby("penalty")["norm"].transform("max")
    shades = (shown["norm"] / largest_of_method).to_frame()
    caption = "Views by the norm of their part of f, and the cost of dropping each"
    return Table("views", caption, cells, numbers, keys=2, shades=shades)


def kernels(comparison: Comparison) -> Table | None:
    """A row for each leading kernel and a column for each method. None if none is selected."""
    leading = comparison.leading_kernels(MOST_KERNELS, comparison.penalties)
    leading = leading or comparison.leading_kernels(MOST_KERNELS, comparison.methods)
    if not leading:
        return None
    numbers = comparison.kernels()
    words = [f"{row.norm:.3g} ({row.selected:.0%})" for row in numbers.itertuples()]
    labels = [label for label in ranked(comparison) if label in set(numbers["penalty"])]
    wide = numbers.assign(cell=words).pivot(index="kernel", columns="penalty")
    cells = wide["cell"].reindex(index=leading, columns=labels).dropna(axis=1, how="all")
    cells = cells.fillna("0").rename_axis(columns=None).reset_index().set_axis(leading)
    caption = "The leading kernels: mean norm on the test rows, and how often selected"
    return Table("kernels", caption, cells, numbers, shades=wide["norm"] / wide["norm"].max())


def kernels_by_class(comparison: Comparison) -> Table | None:
    """Each method's three leading kernels for each class. None with under three classes."""
    numbers = comparison.kernels_by_class()
    if numbers.empty:
        return None
    largest_first = numbers.sort_values("norm", ascending=False)
    leading = largest_first.groupby(["penalty", "class"]).head(3)
    names = leading.groupby(["penalty", "class"])["kernel"].agg(", ".join).unstack()
    labels = [label for label in ranked(comparison) if label in comparison.having("n_selected")]
    cells = names.reindex(labels).fillna("").rename_axis(index=None, columns=None)
    cells = cells.rename(columns=_class_heading).reset_index(names="method")
    caption = "Each class's three leading kernels, against the other classes"
    return Table("classes", caption, cells, numbers)


def _class_heading(name: str) -> str:
    return name if name.lower().startswith("class") else f"class {name}"
