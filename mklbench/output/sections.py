"""The report's sections, from which each kind of study picks its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mklbench.analysis import curves, findings
from mklbench.analysis.comparison import Comparison, ranking
from mklbench.analysis.results import Results
from mklbench.analysis.sweeps import Sweep
from mklbench.output import (
    comparison_figures,
    curve_figures,
    curve_tables,
    sweep_views,
    tables,
    text,
)
from mklbench.output.style import Picture
from mklbench.output.tables import Table
from mklbench.records.columns import Recovery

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


def of_dataset(comparison: Comparison, number: int) -> Section:
    info, scores = comparison.info, [*comparison.results.metrics, *comparison.info.judged_by]
    items = [
        tables.scores(comparison, [*scores, *tables.COSTS]),
        tables.scores(
            comparison, Recovery.model_fields, "recovery", comparison.having("support_f1")
        )
        if "support_f1" in comparison.metrics
        else None,
        comparison_figures.accuracy(comparison),
        tables.views(comparison),
        tables.kernels(comparison),
        tables.kernels_by_class(comparison),
        comparison_figures.selection(comparison),
        comparison_figures.paths(comparison),
        comparison_figures.effects(comparison),
        comparison_figures.convergence(comparison),
        tables.pairs(comparison),
    ]
    about = info.description or f"{info.rows:,} rows, {info.features:,} features, {info.task}"
    kernels = f"{len(info.kernels):,} kernels, {info.loss} loss"
    words = f"{about.rstrip('.')}. {kernels}. {RESAMPLING[info.resampling]}"
    prefix = f"{number}-{text.slug(comparison.dataset)}-"
    return Section(comparison.dataset, prefix, words, _present(items))


def of_sweep(sweep: Sweep, number: int) -> Section:
    items = _present(sweep_views.of_sweep(sweep))
    return Section(f"Sweep: {sweep.family}", f"sweep-{number}-", "", items)


def across_datasets(each: list[Comparison]) -> Iterator[Section]:
    if ranks := ranking(each):
        figure = comparison_figures.critical_difference(ranks)
        yield Section("Across datasets", "", " ".join(findings.across_datasets(each)), [figure])


def of_rates(results: Results) -> Iterator[Section]:
    words = (
        "A claim is an upper bound on the excess risk, and theory is the slope of that whole "
        "bound over the same sizes. The measurement is slower if its whole interval lies above "
        f"that, and else consistent if no part of it lies more than {curves.MARGIN} above. Where "
        "the design does not meet a theorem's assumptions, nothing is claimed."
    )
    by_dataset = curves.rates(results).groupby("dataset", sort=False)
    for number, (dataset, rates) in enumerate(by_dataset, 1):
        items = [
            curve_figures.learning_curves(results, dataset),
            curve_tables.rates(rates),
            curve_tables.assumptions(rates),
        ]
        yield Section(
            f"Learning rates: {dataset}",
            f"{number}-{text.slug(dataset)}-",
            words if rates["theory"].notna().any() else "",
            _present(items),
        )


def of_recovery(results: Results) -> Iterator[Section]:
    if table := curve_tables.recovery(results):
        yield Section("Support recovery", "", "", [table, *curve_figures.phase_diagrams(results)])
