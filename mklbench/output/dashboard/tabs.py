"""The dashboard's tabs: one for each dataset, of a single study or of several together."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mklbench.analysis import changes, conclusion, curves, rate_findings, recovery, selection
from mklbench.analysis.comparison import Comparison
from mklbench.analysis.findings import Answer
from mklbench.analysis.overview import places
from mklbench.analysis.results import Results
from mklbench.analysis.together import (
    CurveEnd,
    Pooled,
    by_data,
    main_comparisons,
    same_splits,
    shared_score,
)
from mklbench.output import style
from mklbench.output.dashboard import panels
from mklbench.output.dashboard.page import Panel, RowHeader, Tab
from mklbench.output.dashboard.panels import Studies
from mklbench.output.dashboard.selection_tab import of_selection
from mklbench.records.columns import Recovery

RECOVERY = "support_f1"
TUNED_RISK = "tuned_excess_risk"
BEST_RECOVERY = "support_f1_best"
# The sentences of a tab's key.
MEANS = "Means with 95% intervals."
JUDGED = "Means with 95% intervals: ★ leads, ○ is behind, ● is not clearly behind, ▪ is not judged."
PAIRED = (
    "Differences are paired, with simultaneous 95% intervals: ▲ ahead, ▼ behind, = negligible, "
    "? undecided."
)


def of_study(results: Results) -> list[Tab]:
    """A tab for each selection if the study has any, and else for each dataset."""
    selections = selection.selections(results)
    if selections:
        return [of_selection(each) for each in selections]
    rates = curves.rates(results)
    answers = [*rate_findings.on_rates(results), *rate_findings.rankings(results)]
    tabs = []
    for comparison in main_comparisons(results):
        on_rates = [sentence for topic, sentence in answers if topic == comparison.dataset]
        if not isinstance(comparison, CurveEnd):
            tabs.append(_of_comparison(comparison, rates, on_rates))
        elif results.manifest.kind == "recovery":
            tabs.append(_of_recovery(comparison, rates))
        else:
            tabs.append(_of_rates(comparison, rates, on_rates))
    return tabs


def overall(results: Results) -> list[Answer]:
    """The findings that belong to no tab: those on the learning rates beside a comparison."""
    return list(rate_findings.in_one_line(results)) if len(results.comparison) else []


def _of_comparison(comparison: Comparison, rates: pd.DataFrame, on_rates: list[str]) -> Tab:
    """A tab that leads with the scores and their verdicts."""
    study = {0: comparison}
    slope = panels.slope(comparison, rates, panels.curve_error(study))
    beside = [
        name for name in comparison.info.target_type.brief_scores if name != comparison.headline
    ]
    shown = [
        panels.score(study, comparison.headline, judged=True),
        panels.from_anchor(comparison),
        *(replace(panels.score(study, name, judged=False), minor=True) for name in beside[:1]),
        panels.score(study, RECOVERY, judged=True),
        panels.kept(study),
        panels.decoys(comparison),
        panels.convergence(study),
        slope if slope.marks else panels.worst_gap(study),
        panels.seconds(study),
    ]
    key = f"{JUDGED} {PAIRED}" if comparison.contests else MEANS
    verdicts = conclusion.lines(comparison) if len(comparison.rows) else []
    return replace(_tab(comparison, comparison.headline, shown, key, on_rates), finding=verdicts)


def _of_recovery(comparison: CurveEnd, rates: pd.DataFrame) -> Tab:
    """A tab that leads with the recovery of the true kernels."""
    study = {0: comparison}
    shown = [
        panels.score(study, RECOVERY, judged=False),
        panels.by_size(study, RECOVERY, log=False),
        panels.score(study, BEST_RECOVERY, judged=False),
        panels.score(study, comparison.headline, judged=False),
        panels.slope(comparison, rates, panels.curve_error(study)),
        panels.kept(study),
        panels.convergence(study),
    ]
    family = comparison.info.family
    found = [words for topic, words in recovery.findings(comparison.results) if topic == family]
    key = f"{MEANS} {recovery.HOW_TO_READ}"
    tab = _tab(comparison, RECOVERY, shown, key, sentences=[])
    # A sweep's finding is a mean over its variants, so it is no one tab's.
    return tab if comparison.info.setting else replace(tab, finding=found)


def _of_rates(comparison: CurveEnd, rates: pd.DataFrame, on_rates: list[str]) -> Tab:
    """A tab that leads with the learning curves."""
    study = {0: comparison}
    error = panels.curve_error(study)
    # Tuning treats all methods alike, which their own schedules of lam do not.
    leading = TUNED_RISK if TUNED_RISK in comparison.metrics else comparison.headline
    scores = dict.fromkeys([leading, comparison.headline])
    shown = [
        *(panels.score(study, name, judged=False) for name in scores),
        panels.by_size(study, error, log=True),
        panels.slope(comparison, rates, error),
        panels.score(study, RECOVERY, judged=False),
        panels.kept(study),
        panels.convergence(study),
    ]
    return replace(_tab(comparison, leading, shown, MEANS, on_rates[1:]), finding=on_rates[:1])


def _tab(
    comparison: Comparison, sorted_by: str, shown: list[Panel], key: str, sentences: list[str]
) -> Tab:
    """One study's tab on a dataset, with those of the panels that have anything to show."""
    return Tab(
        title=comparison.dataset,
        about=_about(comparison),
        rows=_row_headers({0: comparison}, sorted_by),
        panels=[panel for panel in shown if panel.marks],
        key=key,
        sentences=sentences,
        dataset=comparison.dataset,
    )


def _about(comparison: Comparison) -> str:
    """A line on the dataset, and on how the study ran on it."""
    info = comparison.info
    repeats = comparison.rows["repeat"].nunique()
    size = f"{info.rows:,} rows"
    if isinstance(comparison, CurveEnd) and repeats:
        size = f"at {comparison.rows['n_train'].max():,.0f} training rows"
    counted = "1 repeat" if repeats == 1 else f"{repeats} repeats"
    return f"{info.task}, {size}, {len(info.kernels):,} kernels, {info.loss} loss, {counted}"


def _row_headers(studies: Studies, metric: str) -> list[RowHeader]:
    """The methods, best first and the baselines last. One whose fits all failed keeps its row."""
    headers: dict[str, RowHeader] = {}
    warnings: dict[str, list[str]] = {}
    ranks: dict[str, float] = {}
    for comparison in studies.values():
        methods = comparison.results.methods
        colours = style.colours(methods)
        problems = _problems(comparison, name_study=len(studies) > 1)
        for label, method in methods.items():
            if label in comparison.methods or label in problems:
                warnings.setdefault(label, []).extend(problems.get(label, []))
                warning = " ".join(warnings[label]).strip()
                headers[label] = RowHeader(
                    label, colours[label], method.role == "baseline", warning
                )
        if metric in comparison.metrics:  # a method's rank is that of its first study
            ranks = places(comparison, metric)["rank"].to_dict() | ranks
    return sorted(headers.values(), key=lambda row: (row.apart, ranks.get(row.name, np.inf)))


def _problems(comparison: Comparison, name_study: bool) -> dict[str, list[str]]:
    """The warnings about each method's units that are in no mean."""
    problems = comparison.results.problems
    where = f" in {comparison.results.folder.resolve().name}" if name_study else ""
    warnings: dict[str, list[str]] = {}
    for row in problems[problems["dataset"] == comparison.dataset].itertuples():
        warnings.setdefault(row.penalty, []).append(
            f"{row.units} {row.status}{where}: {row.reason}"
        )
    return warnings


def of_studies(studies: dict[str, Results]) -> list[Tab]:
    """A tab for each dataset that any of these named studies has, with them side by side."""
    names = list(studies)
    tabs = []
    for by_name in by_data(_named_alike(studies)):
        by_number = {names.index(name): comparison for name, comparison in by_name.items()}
        tabs.append(_together(names, by_number))
    return tabs


def _named_alike(studies: dict[str, Results]) -> dict[str, Results]:
    """The studies with their display names, if those match the same methods as the labels."""
    pairs = {pair for each in studies.values() for pair in each.manifest.display_names.items()}
    one_to_one = len(pairs) == len(dict(pairs)) == len({name for _, name in pairs})
    return {name: each.displayed() for name, each in studies.items()} if one_to_one else studies


def _together(names: list[str], studies: Studies) -> Tab:
    """The tab of the studies that have one dataset. `names` are those of all the studies."""
    base, first = next(iter(studies.items()))
    metric = shared_score(list(studies.values()))
    paired = {study: each for study, each in studies.items() if same_splits(first, each)}
    pooled = Pooled(first.results, first.dataset, paired)
    one_dictionary = len({each.info.kernels for each in paired.values()}) == 1
    shown = []
    for name in (metric, RECOVERY):
        shown.append(panels.score(studies, name, judged=False))
        # Recovery of one dictionary's kernels cannot be set against that of another's.
        comparable = one_dictionary or name not in Recovery.model_fields
        if len(paired) > 1 and comparable:
            shown += _differences(pooled, name, names[base], against_best=name == metric)
    shown += [panels.kept(studies), panels.convergence(studies), panels.seconds(studies)]

    aliases = tuple(dict.fromkeys(each.dataset for each in studies.values()))
    title = " = ".join(aliases)
    if len(studies) == 1:
        title += f" ({names[base]} only)"
    finding = list(changes.lines(pooled, names))
    if not finding and len(studies) > 1:
        finding = ["These studies have no paired scores here, so no difference is tested."]
    return Tab(
        title=title,
        about=_about_each({names[study]: each for study, each in studies.items()}),
        rows=_shared_first(_row_headers(studies, metric), studies),
        panels=[panel for panel in shown if panel.marks],
        key=" ".join(_key_of_several(names, studies, paired)),
        studies=tuple(studies),
        finding=finding,
        aliases=aliases,
    )


def _shared_first(rows: list[RowHeader], studies: Studies) -> list[RowHeader]:
    """The methods that several studies have, and under the line the rest, if there are both."""

    def is_shared(row: RowHeader) -> bool:
        return sum(row.name in each.methods for each in studies.values()) > 1

    shared = [replace(row, apart=False) for row in rows if is_shared(row)]
    rest = [replace(row, apart=True) for row in rows if not is_shared(row)]
    return [*shared, *rest] if shared and rest else rows


def _about_each(studies: dict[str, Comparison]) -> str:
    """The `_about` line of each study after its name, or just once if all are the same."""
    lines = {name: _about(comparison) for name, comparison in studies.items()}
    distinct = set(lines.values())
    if len(distinct) == 1:
        return distinct.pop()
    return "; ".join(f"{name}: {line}" for name, line in lines.items())


def _key_of_several(names: list[str], studies: Studies, paired: Studies) -> Iterator[str]:
    """The sentences of the key, which say which studies are paired and which lack the data."""
    yield MEANS
    if len(paired) > 1:
        yield PAIRED
    unpaired = [names[study] for study in studies if study not in paired]
    if unpaired:
        yield f"Not paired, since its splits differ: {', '.join(unpaired)}."
    lacking = [name for study, name in enumerate(names) if study not in studies]
    if lacking:
        yield f"These data are not in {', '.join(lacking)}."


def _differences(pooled: Pooled, metric: str, first: str, against_best: bool) -> Iterator[Panel]:
    """Panels of each later method's difference from itself in the first study, named `first`.

    If `against_best`, the methods that the first study lacks are set against its leader.
    """
    if metric not in pooled.contests:
        return
    size = pooled.summary["mean"][metric].median()
    yield panels.differences(f"from itself in {first}", pooled.from_itself(metric), size)
    best = pooled.first_leader(metric)
    if best and against_best:
        yield panels.differences(f"from {best} in {first}", pooled.from_leader(metric), size)
