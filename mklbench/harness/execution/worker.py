"""Runs units. It is given a payload, returns typed records, and touches no disk or MLflow."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache

import numpy as np

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.core.threads import one_thread
from mklbench.data.dataset import Dataset
from mklbench.fitting.methods.lesson import SCHEDULES, make_lesson
from mklbench.fitting.resources.clock import Stopwatch, cpu_clock
from mklbench.fitting.training import Training
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import (
    Measurements,
    Outcome,
    Probe,
    Unit,
    WorkerPayload,
    example,
)
from mklbench.harness.measuring import measures, scoring, selecting, uncertainty
from mklbench.harness.measuring.beside import with_beside
from mklbench.harness.measuring.constants import Constants
from mklbench.harness.measuring.truth import Judge, Oracle
from mklbench.objective.problem import Status
from mklbench.records.predictions import Predictions
from mklbench.selection.blocks import require_selectable
from mklbench.solvers.native import warm_up

PROBE_ROWS = 30
_warm_up = cache(warm_up)  # a process may serve several studies


class Worker:
    """Runs one study's units in turn, and keeps what neighbouring units share.

    `backwards` makes it load the compiled code in the reverse order, so that two workers that
    must compile it share the work.
    """

    def __init__(self, payload: WorkerPayload, backwards: bool = False) -> None:
        self.payload = payload
        self._repeat: Repeat | None = None  # the latest, with the factors that its units share
        self._oracles: dict[str, Oracle] = {}
        self._judges: dict[tuple[str, int], Judge] = {}
        self._constants = Constants(payload)
        self._few: dict[str, Training] = {}  # a few rows of the latest dataset that was probed
        _warm_up(backwards)  # so that compiling eats into no fit's time limit

    def probe(self, unit: Unit) -> Probe:
        """Ask a unit's method whether it suits a few of the rows, and how many fits it takes."""
        method = self.payload.study_methods[unit.method].method
        try:
            training = self._few_rows(unit.dataset)
            if Measurements.SELECTION in unit.measurements:
                require_selectable(training.data)
            lesson = make_lesson(training, 0, unit.rule)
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
        """Evenly spaced rows of a dataset, or of a draw from a design."""
        if dataset not in self._few:
            case = self.payload.cases[dataset]
            data = example(case.source)
            rows = np.unique(np.linspace(0, len(data) - 1, PROBE_ROWS).astype(int))
            few = data.take(rows)
            if case.decoys:
                few = case.decoys.added_to(few, np.random.default_rng(0))
            self._few = {dataset: Training(few, case.model_spec)}
        return self._few[dataset]

    def run(self, unit: Unit) -> Outcome:
        """Fit and measure a unit. Any fault becomes a failed or a skipped record."""
        study_method = self.payload.study_methods[unit.method]
        # For a plugin that draws from NumPy's global generator, whose state workers would share.
        seeds = np.random.SeedSequence([self.payload.protocol.seed, unit.repeat])
        np.random.seed(seeds.generate_state(4))
        clock = cpu_clock() if Measurements.CPU_TIME in unit.measurements else nullcontext()
        try:
            with one_thread(), clock:
                if Measurements.SCORES not in unit.measurements:
                    return Outcome(selecting.on_all_rows(self.payload, unit))
                return self._measure(unit, self._repeat_of(unit))
        except UnsupportedError as error:
            status: Status = "failed" if study_method.named else "skipped"
            return Outcome(unit.record(self.payload, status, str(error)))
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            reason = f"{kind}{error} ({study_method.info.name} of {study_method.info.origin})"
            return Outcome(unit.record(self.payload, "failed", reason))

    def _repeat_of(self, unit: Unit) -> Repeat:
        """The unit's split of the data, which is made only if the last unit had another."""
        if self._repeat is None or self._repeat.unit.split != unit.split:
            drawn_test = self._drawn_test(unit)
            self._repeat = None  # free the old factors first
            self._repeat = Repeat(self.payload, unit, drawn_test)
        return self._repeat

    def _drawn_test(self, unit: Unit) -> Dataset | None:
        """The test rows that the last unit drew, if it differs from this one only in its size."""
        last = self._repeat
        if last and (last.unit.dataset, last.unit.repeat) == (unit.dataset, unit.repeat):
            return last.drawn_test
        return None

    def _measure(self, unit: Unit, repeat: Repeat) -> Outcome:
        """Fit the unit's method on the clock, and measure what the unit asks for."""
        method = self.payload.study_methods[unit.method].method
        constants = self._constants.of(unit)
        with Stopwatch() as watch:
            lesson = repeat.lesson(unit.rule, constants)
            fitted = method.fit(lesson)
        response = scoring.respond(fitted, repeat.test)
        response = scoring.with_curves(response, fitted, lesson, repeat.test)
        judge = self._judge(unit, repeat) if fitted.on_loss_scale else None
        record = measures.record(self.payload, unit, repeat, fitted, response, watch.seconds, judge)
        if Measurements.BRIER in unit.measurements:
            brier = scoring.brier(response, fitted, lesson, repeat.test)
            record = record.but(scores={**record.scores, **brier})
        level = self.payload.protocol.interval
        if level:
            covered = uncertainty.covered(
                method, lesson, fitted, repeat.test, response.scores, level
            )
            record = record.but(measured=record.measured.but(covered=covered))
        if judge:
            record = with_beside(record, response.outputs, constants, method, repeat, judge)
        if Measurements.SELECTION in unit.measurements and record.measured.recovery:
            record = selecting.with_discoveries(record, self.payload, unit, repeat)
        if repeat.test_ids is None:
            return Outcome(record)
        truth = repeat.test.target
        return Outcome(
            record, Predictions(repeat.test_ids, truth, response.outputs, response.scores)
        )

    def _judge(self, unit: Unit, repeat: Repeat) -> Judge | None:
        """The `Judge` of the excess risk, or None if the unit does not measure that.

        A repeat has the same test rows at every size, so one judge serves them all.
        """
        design = repeat.theory_of
        if not design:
            return None
        key = unit.dataset, unit.repeat
        if key not in self._judges:
            oracle = self._oracles.setdefault(unit.dataset, Oracle(design, repeat.case.model_spec))
            self._judges = {key: Judge(oracle, repeat.test)}
        return self._judges[key]
