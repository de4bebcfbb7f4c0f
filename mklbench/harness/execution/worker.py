"""Runs units. It is given a payload, returns typed records, and touches no disk or MLflow."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.core.threads import one_thread
from mklbench.fitting.methods.method import SCHEDULES, Lesson, Method
from mklbench.fitting.resources.clock import Stopwatch, cpu_clock
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import inner_folds
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import (
    Measurements,
    Outcome,
    Probe,
    Unit,
    WorkerPayload,
    example,
)
from mklbench.harness.measuring import measures, scoring, selecting
from mklbench.harness.measuring.constants import Constants
from mklbench.harness.measuring.truth import Judge, Oracle
from mklbench.records.columns import Beside
from mklbench.records.predictions import Predictions
from mklbench.records.record import Record
from mklbench.solvers.native import warm_up

PROBE_ROWS = 30


class Worker:
    def __init__(self, payload: WorkerPayload, backwards: bool = False) -> None:
        self.payload = payload
        self.rows: Repeat | None = None
        self._oracles: dict[str, Oracle] = {}
        self._judges: dict[tuple[str, int], Judge] = {}
        self._constants = Constants(payload)
        self._few: dict[str, Training] = {}
        warm_up(backwards)  # loading compiled code is on no method's clock

    def probe(self, unit: Unit) -> Probe:
        method = self.payload.study_methods[unit.method].method
        try:
            training = self._few_rows(unit.dataset)
            lesson = Lesson(training, 0, lambda: inner_folds(training, 0), unit.rule)
            method.check(lesson)
            fits = method.count_fits(lesson)
            if self.payload.protocol.tuned_curve and unit.rule in SCHEDULES:
                fits += method.count_fits(replace(lesson, rule="holdout"))
            return Probe(fits=fits)
        except UnsupportedError as error:
            return Probe(str(error), 0)
        except (Exception, SystemExit):
            return Probe()  # any other fault becomes a failed row, and the other methods go on

    def _few_rows(self, dataset: str) -> Training:
        if dataset not in self._few:
            case = self.payload.cases[dataset]
            data = example(case.source)
            rows = np.unique(np.linspace(0, len(data) - 1, PROBE_ROWS).astype(int))
            self._few = {dataset: Training(data.take(rows), case.model_spec)}
        return self._few[dataset]

    def run(self, unit: Unit) -> Outcome:
        study_method = self.payload.study_methods[unit.method]
        # For a plugin that draws from NumPy's global generator, whose state workers would share.
        np.random.seed(
            np.random.SeedSequence([self.payload.protocol.seed, unit.repeat]).generate_state(4)
        )
        try:
            with one_thread():
                if Measurements.SCORES not in unit.measurements:
                    return Outcome(selecting.on_all_rows(self.payload, unit))
                if self.rows is None or self.rows.unit.split != unit.split:
                    self.rows = None  # free the old factors first
                    self.rows = Repeat(self.payload, unit)
                return self._measure(unit, self.rows)
        except UnsupportedError as error:
            return Outcome(
                unit.record(self.payload, "failed" if study_method.named else "skipped", str(error))
            )
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            reason = f"{kind}{error} ({study_method.info.name} of {study_method.info.origin})"
            return Outcome(unit.record(self.payload, "failed", reason))

    def _measure(self, unit: Unit, rows: Repeat) -> Outcome:
        method, constant = self.payload.study_methods[unit.method].method, self._constants.of(unit)
        lesson = rows.lesson(unit.rule, constant)
        with (
            cpu_clock() if Measurements.CPU_TIME in unit.measurements else nullcontext(),
            Stopwatch() as watch,
        ):
            fitted = method.fit(lesson)
        response = scoring.respond(fitted, rows.test)
        judge = self._judge(unit, rows) if fitted.on_loss_scale else None
        record = measures.record(self.payload, unit, rows, fitted, response, watch.seconds, judge)
        if constant and judge:
            record = self._beside(record, constant, method, rows, judge)
        if Measurements.SELECTION in unit.measurements and record.measured.recovery:
            record = selecting.with_discoveries(record, self.payload, unit, rows)
        if rows.test_ids is None:
            return Outcome(record)
        return Outcome(record, Predictions(rows.test_ids, rows.test.target, *response))

    def _beside(
        self, record: Record, constant: float, method: Method, rows: Repeat, judge: Judge
    ) -> Record:
        """With a schedule's constant, and what tuning achieves on the same rows."""
        beside, remarks = Beside(constant=constant), dict(record.remarks)
        if self.payload.protocol.tuned_curve:
            tuned = method.fit(rows.lesson("holdout"))
            if tuned.shortfall:
                remarks["tuned"] = f"the tuned fit is left out: {tuned.shortfall}"
            else:
                excess = judge(scoring.respond(tuned, rows.test).outputs[:, 0])
                beside = beside.but(tuned_excess_risk=excess.excess_risk)
        return record.but(measured=record.measured.but(beside=beside), remarks=remarks)

    def _judge(self, unit: Unit, rows: Repeat) -> Judge | None:
        """A repeat has the same test rows at every size."""
        if not (design := rows.theory_of):
            return None
        if (key := (unit.dataset, unit.repeat)) not in self._judges:
            oracle = self._oracles.setdefault(unit.dataset, Oracle(design, rows.case.model_spec))
            self._judges = {key: Judge(oracle, rows.test)}
        return self._judges[key]
