"""Runs units. It is given a `Kit`, returns plain data, and touches neither disk nor MLflow."""

import time
from typing import Any

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError, UnsupportedError
from mklbench.fitting.folds import mean_loss
from mklbench.fitting.training import blas
from mklbench.fitting.tuning import tune
from mklbench.harness import schedules
from mklbench.harness.designs import Design
from mklbench.harness.measures import describe, path, recovery, reliance
from mklbench.harness.repeat import Repeat
from mklbench.harness.truth import Judge, Oracle
from mklbench.harness.unit import Kit, Method, Record, Unit
from mklbench.objective.penalty import Penalty
from mklbench.solvers.native import warm_up


class Worker:
    def __init__(self, kit: Kit) -> None:
        self.kit = kit
        self.rows: Repeat | None = None
        self.oracles: dict[str, Oracle] = {}
        warm_up()  # loading compiled code is on no method's clock

    def run(self, unit: Unit) -> Record:
        method = self.kit.methods[unit.method]
        try:
            with blas().limit(limits=1):
                if self.rows is None or self.rows.unit.split != unit.split:
                    self.rows = None  # free the old factors first
                    self.rows = Repeat(self.kit, unit)
                return self._measure(unit, self.rows, method)
        except UnsupportedError as error:
            return unit.record(self.kit, "failed" if method.named else "skipped", str(error))
        except Exception as error:
            cause = (
                str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            )
            return unit.record(
                self.kit, "failed", f"{cause} ({method.penalty.name} of {method.origin})"
            )

    def _measure(self, unit: Unit, rows: Repeat, method: Method) -> Record:
        training, record = rows.training, unit.record(self.kit, "ok")
        row, tuning = record["row"], None
        lam: float | Array
        if unit.rule in ("cv", "holdout"):
            folds = rows.folds if unit.rule == "cv" else rows.holdout
            for variant in method.penalty.variants(training.recipe.kernels):
                training.space(variant)  # factoring is shared, so it is on no method's clock
                for fold in folds:
                    fold.extended(fold.training.space(variant).factors)
            began = time.perf_counter()
            tuning = tune(training, folds, method.penalty, method.solvers)
            penalty, lam = tuning.penalty, tuning.lam
            row |= {"tuning_seconds": time.perf_counter() - began, "lam_at_edge": tuning.at_edge}
        else:
            penalty, lam = method.penalty, self.kit.protocol.lam or 0.0
        if unit.part == "curve" and isinstance(rows.case.source, Design):
            penalty, lam = self._by_theory(unit, rows, penalty, lam, row)
        training.space(penalty)
        began = time.perf_counter()
        solvers = method.solvers
        fit = tuning.fit(training, solvers) if tuning else training.fit(penalty, lam, solvers)
        row["fit_seconds"] = time.perf_counter() - began
        row |= {"seconds": row["fit_seconds"] + row.get("tuning_seconds", 0)} | describe(fit)
        row["n_train"], row["n_test"] = len(training.data), len(rows.test)

        model = training.model(fit)
        outputs = model.outputs(rows.test.samples)
        scores = fit.calibration.scores(outputs) if fit.calibration else outputs
        row |= self._scores(unit, rows, scores, outputs) | recovery(rows, fit)
        record["trace"] = [list(point) for point in fit.solutions[0].trace]
        if unit.part == "comparison":
            record |= reliance(rows, fit, scores)
        if tuning:
            # A design's recovery is judged along the path. On real data it is only a picture.
            wanted = rows.case.knows_support or (unit.part, unit.repeat) == ("comparison", 0)
            if wanted and method.role == "penalty":
                record["path"] = path(rows, fit, tuning, row)
            if tuning.unconverged:
                row |= {
                    "status": "unconverged",
                    "reason": f"{tuning.unconverged} tuning fits fell short",
                }
        return record

    def _by_theory(
        self, unit: Unit, rows: Repeat, penalty: Penalty, lam: float | Array, row: dict[str, Any]
    ) -> tuple[Penalty, float | Array]:
        """Note the claims and the assumptions, and follow the schedule if that is the rule."""
        design, space = rows.case.source, rows.training.factored(rows.case.recipe.kernels)
        assert isinstance(design, Design)
        regime = schedules.regime(
            design, space, self.kit.protocol.constant, unit.rule == "spectrum"
        )
        row["tau"] = schedules.estimated_decay(space.factors.spectra, regime.n)
        if rows.case.knows_support:
            row |= schedules.correlations(space.factors, design.support())
        if (theory := penalty.theory(regime)) is None:
            return penalty, lam
        row |= {"exponent": theory.exponent, "bound": theory.bound}
        if unit.rule not in ("schedule", "spectrum"):
            return penalty, lam
        return penalty.but(**theory.parameters | penalty.given), theory.lam

    def _scores(self, unit: Unit, rows: Repeat, scores: Array, outputs: Array) -> dict[str, float]:
        test, source = rows.test, rows.case.source
        pooled = self.kit.protocol.split != "loo" or isinstance(source, Design)
        found = {
            metric.name: metric(test.target, scores)
            for metric in self.kit.metrics
            if metric.task == test.task and (metric.rowwise or pooled)
        }
        found["test_loss"] = mean_loss(rows.case.recipe, test, outputs)
        if unit.part == "curve" and isinstance(source, Design):
            oracle = self.oracles.setdefault(unit.dataset, Oracle(source, rows.case.recipe))
            if rows.judge is None:
                rows.judge = Judge(oracle, test)
            found |= rows.judge(scores[:, 0])
        return found
