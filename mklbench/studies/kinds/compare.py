"""The methods side by side on each dataset, with a short learning curve on a design."""

from collections.abc import Iterator

import pandas as pd

from mklbench.analysis import conclusion, curves, findings, outcomes, rate_findings
from mklbench.analysis.comparison import comparisons, ranking, verdicts
from mklbench.analysis.findings import Answer
from mklbench.analysis.results import Results
from mklbench.analysis.sweeps import sweeps
from mklbench.core.errors import InputError
from mklbench.fitting.methods.lesson import SCHEDULES
from mklbench.harness.execution.unit import Measurements
from mklbench.harness.planning.cases import PlannedCase
from mklbench.harness.planning.planner import Trial, in_comparison, rule_for
from mklbench.harness.planning.study import Study
from mklbench.output import terminal
from mklbench.output.report import curve_sections, curve_tables, sections, sweep_views
from mklbench.output.report.sections import Section
from mklbench.output.terminal import Line, Shown
from mklbench.studies.kind import Kind


class Compare(Kind):
    """The study of `mklbench compare`."""

    main = "comparison"
    usual_baselines = True
    has_verdicts = True

    def settle(self, study: Study) -> Study:
        if study.lam_rule in SCHEDULES:
            raise InputError(f"the lam_rule {study.lam_rule} is for `rates` and `recovery`")
        return super().settle(study)

    def trials(self, study: Study, planned: PlannedCase) -> list[Trial]:
        """One trial on all training rows and, on a design, one for each point of a short curve."""
        design = planned.case.design
        measurements = Measurements.SCORES
        scores_only = design and study.details is False
        if not scores_only:
            measurements |= Measurements.PATH | Measurements.DETAILS
        on_all_rows = Trial(rule_for(study, planned), measurements)
        return in_comparison(study, planned, on_all_rows)

    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        tables = {
            "verdicts.csv": verdicts(comparisons(results)),
            "rates.csv": curves.rates(results),
            "curves.csv": results.curves,
        }
        by_target = outcomes.target_scores(results)
        return tables if by_target.empty else tables | {"targets.csv": by_target}

    def unsettled(self, results: Results) -> list[str]:
        return [comparison.dataset for comparison in comparisons(results) if comparison.open]

    def answers(self, results: Results) -> Iterator[Answer]:
        per_dataset = comparisons(results)
        for comparison in per_dataset:
            yield from (Answer(comparison.dataset, s) for s in conclusion.lines(comparison))
        yield from (Answer(sections.ACROSS, s) for s in findings.across_datasets(results))
        yield from curve_sections.on_rates(rate_findings.on_rates(results))

    def opening(self, results: Results) -> Iterator[Answer]:
        yield from _first_lines(results)
        per_dataset = comparisons(results)
        yield from (Answer(sections.ACROSS, s) for s in findings.across_datasets(results))
        if any(comparison.contests for comparison in per_dataset):
            yield Answer("", conclusion.HOW_SURE)

    def sections(self, results: Results) -> Iterator[Section]:
        per_dataset = comparisons(results)
        yield from sections.across_datasets(per_dataset)
        for number, sweep in enumerate(sweeps(per_dataset), 1):
            yield sections.of_sweep(sweep, number)
        brief = results.manifest.protocol.get("details") is False
        for number, comparison in enumerate(per_dataset, 1):
            is_design = comparison.info.resampling == "draws"
            if not (brief and is_design):
                yield sections.of_dataset(comparison, number, folded=len(per_dataset) > 1)
        yield from curve_sections.of_rates(results, unfolded=0)

    def screen_early(self, results: Results) -> Iterator[Shown]:
        for comparison in comparisons(results):
            yield from terminal.of_dataset(comparison)

    def screen(self, results: Results) -> Iterator[Shown]:
        per_dataset = comparisons(results)
        for sweep in sweeps(per_dataset):
            for metric in sweep.metrics:
                winners = sweep_views.winners(sweep, metric)
                if winners:
                    yield winners
        yield from curve_tables.in_brief(curves.rates(results))
        yield Line("")
        if per_dataset:
            yield terminal.LEGEND
        ranked = ranking(results)
        if ranked and ranked.can_decide:
            yield from map(Line, findings.across_datasets(results))

    def screen_last(self, results: Results) -> Iterator[Shown]:
        """A line on each dataset, unless the only one has just had its say."""
        if len(results.datasets) > 1 or len(results.curves):
            yield Line("")
            for dataset, sentence in _first_lines(results):
                yield Line(f"{dataset}: {sentence}", "bold")


def _first_lines(results: Results) -> Iterator[Answer]:
    """The finding on each dataset in one line, and one on the learning rates."""
    for comparison in comparisons(results):
        yield Answer(comparison.dataset, conclusion.lines(comparison)[0])
    yield from rate_findings.in_one_line(results)


KIND = Compare()
