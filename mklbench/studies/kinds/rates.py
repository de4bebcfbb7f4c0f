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

    def answers(self, results: Results) -> Iterator[Answer]:
        return curve_sections.on_rates(
            [*rate_findings.on_rates(results), *rate_findings.rankings(results)]
        )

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
        for topic, sentence in (*rate_findings.on_rates(results), *rate_findings.rankings(results)):
            yield Line(f"{topic}: {sentence}")


KIND = Rates()
