"""The report's sections, from which each kind of study picks its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mklbench.analysis import findings, overview
from mklbench.analysis.comparison import Comparison, ranking
from mklbench.analysis.results import Results
from mklbench.analysis.sweeps import Sweep
from mklbench.output import text
from mklbench.output.report import (
    comparison_figures,
    comparison_tables,
    curve_figures,
    curve_tables,
    outcome_views,
    overview_views,
    share_tables,
    sweep_views,
)
from mklbench.output.style import Picture
from mklbench.output.tables import Table
from mklbench.records.columns import COSTS, Covered, Recovery

# Titles of sections, and so the topics of their answers.
ACROSS = "All datasets"
MOST_LEADERS = 3  # that the line of a folded section names
MOST_ROWS = 20  # of a table of views that is not folded
MOST_VARIANTS = 16  # with more, the table of all datasets is folded and has no picture
DECOYS = (
    "It runs among {:,} decoys, which are shuffled copies that cannot matter. A decoy is kept if a "
    "kernel of its own is"
)
RESAMPLING = {
    "draws": "Each repeat is an independent draw, so the intervals are Student's.",
    "random": "Repeats are random splits, so the intervals carry Nadeau and Bengio's correction.",
    "loo": "Each row or group is left out once; intervals carry Nadeau and Bengio's correction.",
    "fixed": "The test rows are fixed, so the interval is over those rows or their groups, for "
    "this training set.",
}


@dataclass(frozen=True, eq=False)
class Section:
    """A titled part of the report, with its text, tables and figures."""

    title: str
    prefix: str  # of its files
    text: str
    items: list[Table | Picture]
    details: list[Table | Picture] = field(default_factory=list)  # each is folded
    topic: str = ""  # the answers that it shows, if not those of its title
    gist: str = ""  # if there is one, the section is folded to this line
    dataset: str = ""  # by which the dashboard links to it


def _present(items: Iterable[Table | Picture | None]) -> list[Table | Picture]:
    return [item for item in items if item is not None]


def of_dataset(comparison: Comparison, number: int, folded: bool = False) -> Section:
    """The section on one dataset. Its scores are open, and the rest is folded under them."""
    info = comparison.info
    scores = [*comparison.results.metrics, *info.judged_by]
    items: list[Table | Picture | None] = [
        comparison_figures.accuracy(comparison),
        comparison_tables.scores(comparison, [*scores, *Covered.model_fields, *COSTS]),
        *share_tables.shares(comparison),
        outcome_views.survival(comparison),
        outcome_views.targets(comparison),
    ]
    if "support_f1" in comparison.metrics:
        recovery = Recovery.model_fields
        items.append(comparison_tables.scores(comparison, recovery, "recovery", by="support_f1"))
    details = [
        comparison_tables.kernels(comparison),
        comparison_tables.kernels_by_class(comparison),
        comparison_figures.selection(comparison),
        comparison_figures.kept(comparison),
        comparison_figures.paths(comparison),
        comparison_figures.effects(comparison),
        comparison_figures.convergence(comparison),
        comparison_tables.pairs(comparison),
    ]
    views = comparison_tables.views(comparison)
    if views and len(views.cells) <= MOST_ROWS:
        items.append(views)
    else:
        details.insert(0, views)

    about = info.description or f"{info.rows:,} rows, {info.features:,} features, {info.task}"
    kernels = f"{len(info.kernels):,} kernels, {info.loss} loss"
    if info.decoys:
        kernels += f". {DECOYS.format(info.decoys)}"
    return Section(
        title=comparison.dataset,
        prefix=f"{number}-{text.file_stem(comparison.dataset)}-",
        text=f"{about.rstrip('.')}. {kernels}. {RESAMPLING[info.resampling]}",
        items=_present(items),
        details=_present(details),
        gist=_gist(comparison) if folded else "",
        dataset=comparison.dataset,
    )


def _gist(comparison: Comparison) -> str:
    """One line on who is best on a dataset, and how many are level or behind."""
    marks = overview.places(comparison, comparison.headline)["mark"]
    if len(marks) == 1:
        return f"Only {marks.index[0]} has a score"
    best = list(marks.index[marks == "best"])
    leaders = findings.listed(best) if len(best) <= MOST_LEADERS else f"{len(best)} methods"
    title = comparison.results.quantities[comparison.headline].title
    counts = {"not clearly behind": (marks == "tied").sum(), "behind": (marks == "").sum()}
    others = [f"{count} {words}" for words, count in counts.items() if count]
    return "; ".join([f"Best {title}: {leaders}", *others])


def of_sweep(sweep: Sweep, number: int) -> Section:
    """The section on the variants of one dataset."""
    items = _present(sweep_views.of_sweep(sweep))
    return Section(f"Sweep: {sweep.family}", prefix=f"sweep-{number}-", text="", items=items)


def across_datasets(comparisons: list[Comparison]) -> Iterator[Section]:
    """The section that opens a study of several datasets. One of a single dataset has none."""
    if len(comparisons) < 2:
        return
    results = comparisons[0].results
    placings = overview.placings(comparisons)
    table = overview_views.table(results, placings)
    variants = [comparison for comparison in comparisons if comparison.info.setting]
    if len(variants) > MOST_VARIANTS:
        gist = "Scores, ranks, wins, ties and losses"
        yield Section(ACROSS, prefix="", text="", items=[table], gist=gist)
        return
    ranks = ranking(results)
    yield Section(
        ACROSS,
        prefix="",
        text="",
        items=[overview_views.picture(results, placings), table],
        details=[comparison_figures.critical_difference(ranks)]
        if ranks and ranks.can_decide
        else [],
    )


def of_recovery(results: Results) -> Iterator[Section]:
    """The section on the recovery of the true kernels, if that was measured."""
    table = curve_tables.recovery(results)
    if table:
        first, *others = curve_figures.phase_diagrams(results)
        yield Section("Support recovery", prefix="", text="", items=[first, table, *others])
