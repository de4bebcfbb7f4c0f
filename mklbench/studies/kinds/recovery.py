"""A map of where each penalty finds a design's true kernels."""

from collections.abc import Iterator

import pandas as pd

from mklbench.analysis import curves, rate_findings, recovery, selection
from mklbench.analysis.findings import Answer
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.harness.planning.cases import PlannedCase
from mklbench.harness.planning.planner import Trial, curve
from mklbench.harness.planning.study import Study
from mklbench.output.report import curve_tables, sections, selection_tables
from mklbench.output.report.sections import Section
from mklbench.output.terminal import Line, Shown
from mklbench.studies.kind import Kind

SIZES = (50, 100, 200, 400)
N_LAMS = 16  # the best point of a path needs a finer grid than tuning does


class RecoveryMap(Kind):
    """The study of `mklbench recovery`."""

    main = "curve"
    selects = True

    def settle(self, study: Study) -> Study:
        return super().settle(study.with_defaults(n_lams=N_LAMS))

    def trials(self, study: Study, planned: PlannedCase) -> list[Trial]:
        if not planned.case.design:
            raise InputError("this needs a synthetic dataset, whose truth is known")
        if not planned.case.knows_support:
            raise InputError("recovery is measured in the dataset's own dictionary; drop --kernels")
        return curve(study, planned, SIZES)

    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        return {"recovery.csv": curves.recovery(results)}

    def answers(self, results: Results) -> Iterator[Answer]:
        yield from rate_findings.on_recovery(results)
        yield from selection.on_discoveries(results)

    def opening(self, results: Results) -> Iterator[Answer]:
        yield from recovery.findings(results)
        yield Answer("", recovery.HOW_TO_READ)

    def sections(self, results: Results) -> Iterator[Section]:
        yield from sections.of_recovery(results)
        table = selection_tables.discoveries(results)
        if table:
            yield Section("Selection with an error bound", "", "", [table])

    def screen(self, results: Results) -> Iterator[Shown]:
        for table in (curve_tables.recovery(results), selection_tables.discoveries(results)):
            if table:
                yield table
        yield Line("")

    def screen_last(self, results: Results) -> Iterator[Shown]:
        for family, sentence in recovery.findings(results):
            yield Line(f"{family}: {sentence}", "bold")
        yield Line(recovery.HOW_TO_READ, "dim")


KIND = RecoveryMap()
