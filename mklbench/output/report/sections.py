"""The report's sections, from which each kind of study picks its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mklbench.analysis import curves, findings, overview
from mklbench.analysis.comparison import Comparison, ranking
from mklbench.analysis.results import Results
from mklbench.analysis.sweeps import Sweep
from mklbench.output import tables, text
from mklbench.output.report import (
    comparison_figures,
    curve_figures,
    curve_tables,
    overview_views,
    sweep_views,
)
from mklbench.output.style import Picture
from mklbench.output.tables import Table
from mklbench.records.columns import COSTS, Recovery

ACROSS, RATES = "All datasets", "Learning rates: {}"  # titles, and so the topics of their answers
MOST_ROWS = 20  # of a table of views that is not folded
MOST_VARIANTS = 16  # a larger sweep opens with its own map, and not with a column for each
RESAMPLING = {
    "draws": "Each repeat is an independent draw, so the intervals are Student's.",
    "random": "Repeats are random splits, so the intervals carry Nadeau and Bengio's correction.",
    "loo": "Each row or group is left out once; intervals carry Nadeau and Bengio's correction.",
    "fixed": "The test rows are fixed, so the interval is over those rows or their groups, for "
    "this training set.",
}


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    prefix: str  # of its files
    text: str
    items: list[Table | Picture]
    details: list[Table | Picture] = field(default_factory=list)  # each is folded
    topic: str = ""  # the answers that it shows, if not those of its title
    gist: str = ""  # if there is one, the section is folded to this line


def _present(items: Iterable[Table | Picture | None]) -> list[Table | Picture]:
    return [item for item in items if item is not None]


def of_dataset(comparison: Comparison, number: int, folded: bool = False) -> Section:
    info, scores = comparison.info, [*comparison.results.metrics, *comparison.info.judged_by]
    views = tables.views(comparison)
    brief = views is not None and len(views.cells) <= MOST_ROWS
    items: list[Table | Picture | None] = [
        comparison_figures.accuracy(comparison),
        tables.scores(comparison, [*scores, *COSTS]),
        tables.scores(comparison, Recovery.model_fields, "recovery", by="support_f1")
        if "support_f1" in comparison.metrics
        else None,
        views if brief else None,
    ]
    details = [
        None if brief else views,
        tables.kernels(comparison),
        tables.kernels_by_class(comparison),
        comparison_figures.selection(comparison),
        comparison_figures.kept(comparison),
        comparison_figures.paths(comparison),
        comparison_figures.effects(comparison),
        comparison_figures.convergence(comparison),
        tables.pairs(comparison),
    ]
    about = info.description or f"{info.rows:,} rows, {info.features:,} features, {info.task}"
    kernels = f"{len(info.kernels):,} kernels, {info.loss} loss"
    words = f"{about.rstrip('.')}. {kernels}. {RESAMPLING[info.resampling]}"
    prefix = f"{number}-{text.file_stem(comparison.dataset)}-"
    gist = _gist(comparison) if folded else ""
    return Section(comparison.dataset, prefix, words, _present(items), _present(details), gist=gist)


def _gist(comparison: Comparison) -> str:
    marks = overview.places(comparison, comparison.headline)["mark"]
    if len(marks) == 1:
        return f"Only {marks.index[0]} has a score"
    best, title = (
        marks.index[marks == "best"],
        comparison.results.quantities[comparison.headline].title,
    )
    leaders = findings.listed(list(best)) if len(best) < 4 else f"{len(best)} methods"
    others = {"tied": "not ruled out", "": "behind"}
    counts = [f"{n} {words}" for mark, words in others.items() if (n := (marks == mark).sum())]
    return "; ".join([f"Best {title}: {leaders}", *counts])


def of_sweep(sweep: Sweep, number: int) -> Section:
    items = _present(sweep_views.of_sweep(sweep))
    return Section(f"Sweep: {sweep.family}", f"sweep-{number}-", "", items)


def across_datasets(each: list[Comparison]) -> Iterator[Section]:
    if len(each) < 2:
        return
    results, found, ranks = each[0].results, overview.placings(each), ranking(each)
    table = overview_views.table(results, found)
    if sum(bool(comparison.info.setting) for comparison in each) > MOST_VARIANTS:
        yield Section(ACROSS, "", "", [table], gist="Scores, ranks, wins, ties and losses")
        return
    details = [comparison_figures.critical_difference(ranks) if ranks else None]
    yield Section(
        ACROSS, "", "", [overview_views.picture(results, found), table], _present(details)
    )


def of_rates(results: Results, unfolded: int) -> Iterator[Section]:
    """The sections after the first `unfolded` are folded."""
    words = (
        "A claim is an upper bound on the excess risk, and theory is the slope of that whole "
        "bound over the same sizes. The measurement is slower if its whole interval lies above "
        f"that, and else consistent if no part of it lies more than {curves.MARGIN} above. Where "
        "the design does not meet a theorem's assumptions, nothing is claimed."
    )
    by_dataset = curves.rates(results).groupby("dataset", sort=False)
    for number, (dataset, rates) in enumerate(by_dataset, 1):
        _, main = next(iter(rates.groupby(["axis", "metric"], sort=False)))
        items = [curve_figures.learning_curves(results, dataset), curve_tables.slopes(main)]
        verdicts = rates.loc[rates["verdict"] != "", "verdict"].value_counts()
        gist = "; ".join(f"{n} {verdict}" for verdict, n in verdicts.items()) or "No claims"
        yield Section(
            RATES.format(dataset),
            f"{number}-{text.file_stem(dataset)}-",
            words if rates["theory"].notna().any() else "",
            _present(items),
            _present([curve_tables.rates(rates), curve_tables.assumptions(rates)]),
            gist=gist if number > unfolded else "",
        )


def on_rates(answers: Iterable[findings.Answer]) -> Iterator[findings.Answer]:
    """Answers on datasets, as those of their sections of rates."""
    return (findings.Answer(RATES.format(topic), sentence) for topic, sentence in answers)


def of_recovery(results: Results) -> Iterator[Section]:
    if table := curve_tables.recovery(results):
        first, *others = curve_figures.phase_diagrams(results)
        yield Section("Support recovery", "", "", [first, table, *others])
