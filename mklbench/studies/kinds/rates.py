"""Learning curves, and their slopes beside each penalty's theory."""

from collections.abc import Iterator

import pandas as pd

from mklbench.analysis import curves, rate_findings
from mklbench.analysis.findings import Answer
from mklbench.analysis.results import Results
from mklbench.harness.planning.cases import PlannedCase
from mklbench.harness.planning.planner import Trial, curve
from mklbench.harness.planning.study import Study
from mklbench.output import terminal
from mklbench.output.report import curve_sections, curve_tables
from mklbench.output.report.sections import Section
from mklbench.output.terminal import Line, Shown
from mklbench.studies.kind import Kind


class Rates(Kind):
    """The study of `mklbench rates`."""

    main = "curve"
    lam_rule = "schedule"

    def settle(self, study: Study) -> Study:
        # Unless the user says how lam is chosen, a tuned curve is drawn beside the schedule's.
        if study.tuned_curve is None and not (study.lam_rule or study.lam):
            study = study.but(tuned_curve=True)
        return super().settle(study)

    def trials(self, study: Study, planned: PlannedCase) -> list[Trial]:
        return curve(study, planned)

    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        return {"rates.csv": curves.rates(results)}

    def opening(self, results: Results) -> Iterator[Answer]:
        firsts = (Answer(dataset, first) for dataset, (first, *_) in _findings(results).items())
        return curve_sections.on_rates(firsts)

    def answers(self, results: Results) -> Iterator[Answer]:
        """The findings that the report does not open with."""
        for dataset, (_, *others) in _findings(results).items():
            yield from curve_sections.on_rates(Answer(dataset, other) for other in others)

    def sections(self, results: Results) -> Iterator[Section]:
        return curve_sections.of_rates(results, unfolded=2)

    def screen(self, results: Results) -> Iterator[Shown]:
        rates = curves.rates(results)
        yield from terminal.of_rates(rates)
        table = curve_tables.assumptions(rates)
        if table:
            yield table
        yield Line("")
        if len(rates):
            yield Line(curve_sections.how_to_read(rates), "dim")
        for dataset, sentences in _findings(results).items():
            yield Line(f"{dataset}:", "bold")
            yield from map(Line, sentences)


def _findings(results: Results) -> dict[str, list[str]]:
    """The sentences on each dataset, the main one first."""
    by_dataset: dict[str, list[str]] = {}
    for dataset, sentence in (*rate_findings.on_rates(results), *rate_findings.rankings(results)):
        by_dataset.setdefault(dataset, []).append(sentence)
    return by_dataset


KIND = Rates()
