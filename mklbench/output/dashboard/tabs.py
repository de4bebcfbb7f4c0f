"""The dashboard's sheets: of a study's datasets, of its selections, and of studies together."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mklbench.analysis import curves, findings, selection
from mklbench.analysis.comparison import Comparison
from mklbench.analysis.overview import places
from mklbench.analysis.results import Results
from mklbench.analysis.together import (
    CurveEnd,
    Pooled,
    by_data,
    main_comparisons,
    same_splits,
    shared_score,
    study_method,
)
from mklbench.output import style
from mklbench.output.dashboard import panels
from mklbench.output.dashboard.page import Mark, Panel, Row, Sheet
from mklbench.output.dashboard.panels import Studies
from mklbench.output.report import selection_tables
from mklbench.output.tables import estimate
from mklbench.records.columns import Recovery

RECOVERY, BEST_RECOVERY, MOST_BLOCKS = "support_f1", "support_f1_best", 20
MEANS = "Means with 95% intervals."
JUDGED = "Scores, by paired tests: ★ leads, ● cannot be ruled out as best, ○ is clearly behind."
PAIRED = "Paired on the same splits: ▲ ahead, ▼ behind, = equivalent, ? undecided."


def of_study(results: Results) -> list[Sheet]:
    if found := selection.selections(results):
        return [_of_selection(each) for each in found]
    rates = curves.rates(results)
    said = [*findings.on_rates(results), *findings.rankings(results)]
    return [_of_dataset(comparison, rates, said) for comparison in main_comparisons(results)]


def _of_dataset(
    comparison: Comparison, rates: pd.DataFrame, on_curves: list[findings.Answer]
) -> Sheet:
    studies, metric = {0: comparison}, comparison.headline
    error = panels.curve_error(studies)
    on_rates = [sentence for topic, sentence in on_curves if topic == comparison.dataset]
    slope = panels.slope(comparison, rates, error)
    if isinstance(comparison, CurveEnd):
        errors = [panels.score(studies, metric, judged=False), slope]
        found = [panels.score(studies, RECOVERY, judged=False)]
        if BEST_RECOVERY in comparison.metrics:  # whole paths were scored for recovery
            metric, on_rates = RECOVERY, []
            found.append(panels.by_size(studies, RECOVERY, log=False))
            shown = [*found, panels.score(studies, BEST_RECOVERY, judged=False), *errors]
        else:
            tuned = panels.score(studies, "tuned_excess_risk", judged=False)
            shown = [errors[0], tuned, panels.by_size(studies, error, log=True), slope, *found]
        shown += [panels.kept(studies), panels.convergence(studies)]
        key, sentences = MEANS, []
    else:
        shown = [
            panels.score(studies, metric, judged=True),
            panels.score(studies, RECOVERY, judged=True),
            panels.kept(studies),
            panels.convergence(studies),
            slope if slope.marks else panels.worst_gap(studies),
            panels.seconds(studies),
        ]
        key = f"{MEANS} {JUDGED}" if comparison.contests else MEANS
        sentences = list(findings.answers(comparison)) if len(comparison.rows) else []
    return Sheet(
        comparison.dataset,
        _about(comparison),
        _rows(studies, metric),
        [panel for panel in shown if panel.marks],
        key,
        sentences + on_rates,
        dataset=comparison.dataset,
    )


def _about(comparison: Comparison) -> str:
    info, repeats = comparison.info, comparison.rows["repeat"].nunique()
    rows = f"{info.rows:,} rows"
    if isinstance(comparison, CurveEnd) and repeats:
        rows = f"at {comparison.rows['n_train'].max():,.0f} training rows"
    return (
        f"{info.task}, {rows}, {len(info.kernels):,} kernels, {info.loss} loss, "
        f"{repeats} repeat{'s' * (repeats != 1)}"
    )


def _rows(studies: Studies, metric: str) -> list[Row]:
    """Best first, with the baselines last. A method whose fits all failed keeps its row."""
    rows, ranks = dict[str, Row](), dict[str, float]()
    for comparison in studies.values():
        results, colours = comparison.results, style.colours(comparison.results.methods)
        problems = results.problems[results.problems["dataset"] == comparison.dataset]
        for label, method in results.methods.items():
            own = problems[problems["penalty"] == label]
            where = f" in {results.folder.resolve().name}" * (len(studies) > 1)
            warnings = [f"{p.units} {p.status}{where}: {p.reason}" for p in own.itertuples()]
            if label in comparison.methods or warnings:
                warning = " ".join([rows[label].warning if label in rows else "", *warnings])
                rows[label] = Row(label, colours[label], method.role == "baseline", warning.strip())
        if metric in comparison.metrics:
            ranks = places(comparison, metric)["rank"].to_dict() | ranks
    return sorted(rows.values(), key=lambda row: (row.apart, ranks.get(row.name, np.inf)))


def of_studies(studies: dict[str, Results]) -> list[Sheet]:
    names = list(studies)
    return [
        _together(names, {names.index(name): comparison for name, comparison in found.items()})
        for found in by_data(studies)
    ]


def _together(names: list[str], studies: Studies) -> Sheet:
    base, first = next(iter(studies.items()))
    metric = shared_score(list(studies.values()))
    paired = {study: each for study, each in studies.items() if same_splits(first, each)}
    pooled, shown = Pooled(first.results, first.dataset, paired), []
    for name in (metric, RECOVERY):
        shown.append(panels.score(studies, name, judged=False))
        # Recovery is comparable only within one dictionary.
        alike = len({each.info.kernels for each in paired.values()}) == 1
        if len(paired) > 1 and (alike or name not in Recovery.model_fields):
            shown += _differences(pooled, name, names[base], against_best=name == metric)
    shown += [panels.kept(studies), panels.convergence(studies), panels.seconds(studies)]
    unpaired = [names[study] for study in studies if study not in paired]
    lacking = [name for study, name in enumerate(names) if study not in studies]
    key = [
        MEANS,
        PAIRED * (len(paired) > 1),
        f"Not paired, since its splits differ: {', '.join(unpaired)}." * bool(unpaired),
        f"These data are not in {', '.join(lacking)}." * bool(lacking),
    ]
    abouts = {names[study]: _about(each) for study, each in studies.items()}
    about = "; ".join(f"{name}: {words}" for name, words in abouts.items())
    return Sheet(
        " = ".join(dict.fromkeys(each.dataset for each in studies.values()))
        + f" ({names[base]} only)" * (len(studies) == 1),
        about if len(set(abouts.values())) > 1 else abouts[names[base]],
        _rows(studies, metric),
        [panel for panel in shown if panel.marks],
        " ".join(filter(None, key)),
        studies=tuple(studies),
    )


def _differences(pooled: Pooled, metric: str, first: str, against_best: bool) -> Iterator[Panel]:
    """From the same method in the first study, and for the others from that study's leader."""
    if not (contest := pooled.contests.get(metric)):
        return
    (base, own), *others = pooled.studies.items()
    rivals = {study_method(base, label): label for label in own.methods}
    rivals = {name: label for name, label in rivals.items() if name in contest.methods}
    later = {
        (label, study): name
        for study, comparison in others
        for label in comparison.methods
        if (name := study_method(study, label)) in contest.methods
    }
    new = {at: name for at, name in later.items() if at[0] not in rivals.values()}
    same = {at: contest.pair(later[at], study_method(base, at[0])) for at in later if at not in new}
    size = pooled.summary["mean"][metric].median()
    yield panels.differences(f"from itself in {first}", same, size)
    if rivals and against_best:
        best = contest.standing(list(rivals)).leader
        pairs = {at: contest.pair(name, best) for at, name in new.items()}
        yield panels.differences(f"from {rivals[best]} in {first}", pairs, size)


def _of_selection(found: selection.Selected) -> Sheet:
    """Its rows are blocks."""
    choice, metric = found.selection.choice, found.selection.metric.replace("_", " ")
    blocks = choice.ranked[: max(MOST_BLOCKS, sum(block.selected for block in choice.blocks))]

    def worth(title: str, field: str, reference: float) -> Panel:
        marks = {
            (block.name, 0): Mark(
                each.value,
                estimate(each.value, size=found.selection.everything.value),
                each.interval[0],
                each.interval[1],
                "tied" if block.selected else "behind",
                hint=selection_tables.spelt(each),
            )
            for block in blocks
            if (each := getattr(block, field)) and np.isfinite(each.value)
        }
        return Panel(title, f"held-out {metric}", "dot", marks, reference=reference)

    if choice.threshold:
        shares = {b.name: b.frequency or 0.0 for b in blocks}
        marks = {(name, 0): Mark(share, f"{share:.0%}") for name, share in shares.items()}
        evidence = Panel("Picked", "share of half-samples", "bar", marks, False, choice.threshold)
    else:
        chances = {b.name: b.p for b in blocks if b.p is not None and np.isfinite(b.p)}
        marks = {
            (name, 0): Mark(-np.log10(max(p, 1e-10)), selection.chance(p))
            for name, p in chances.items()
        }
        line = -np.log10(choice.bound)
        evidence = Panel("Evidence", "p added; the bar is -log10 p", "bar", marks, False, line)
    shown = [
        evidence,
        worth("Score alone", "alone", found.selection.baseline.value),
        worth("Lost without it", "lost", 0),
    ]
    count = f"{len(choice.blocks):,} blocks"
    return Sheet(
        f"{found.dataset}, under {found.penalty}",
        f"{found.selection.rows:,} rows, "
        + (count if len(blocks) == len(choice.blocks) else f"the first {len(blocks)} of {count}"),
        [Row(b.name, "#0072B2" if b.selected else "#8A8A8A", not b.selected) for b in blocks],
        [panel for panel in shown if panel.marks],
        "Selected blocks are above the line. The dashes are the threshold, the score with no "
        "block, and 0. Intervals are 95%.",
        [*selection.verdict(choice), *selection.shared(choice)],
        dataset=found.dataset,
    )
