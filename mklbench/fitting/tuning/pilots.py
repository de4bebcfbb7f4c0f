"""Lets a penalty learn from one set of training rows, through pilot fits on those rows alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from mklbench.core.errors import InputError
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import make_loss, make_solvers
from mklbench.fitting.training import Adaptation, Fit, Space, Training
from mklbench.fitting.tuning.folds import Fold, inner_folds
from mklbench.fitting.tuning.tuner import tune
from mklbench.objective.adaptation import Adapted, Pilot, Rows
from mklbench.objective.penalty import Penalty
from mklbench.solvers.entry import FIRST_LAM


class _Pilots:
    """Each is fitted once, for all outputs."""

    def __init__(self, training: Training, space: Space) -> None:
        self.space, self.solvers = space, make_solvers("auto")
        self.fits: list[tuple[object, float | None, Fit]] = []
        self.under: Callable[[str], Training] = cache(
            lambda loss: training.under(make_loss(loss, training.data.task)) if loss else training
        )
        self.folds: Callable[[str], list[Fold]] = cache(
            lambda loss: inner_folds(self.under(loss), seed=0)
        )

    def made(self, spec: Penalty | str) -> Penalty:
        penalty: Penalty = registry().create("penalties", spec)
        return penalty if self.space.unit == 1 else penalty.but(target_scale=self.space.unit)

    def fit(self, penalty: Penalty, lam: float | None, loss: str) -> Fit:
        key = type(penalty), [(k, np.asarray(x, object).tolist()) for k, x in penalty], loss
        earlier = {at: fit for other, at, fit in self.fits if other == key}
        if known := earlier.get(lam):
            return known
        training = self.under(loss)
        if lam is None:
            fit = tune(training, self.folds(loss), penalty, self.solvers).fit(
                training, self.solvers
            )
        else:
            start = next((fit for at, fit in reversed(earlier.items()) if at), None)
            stop, penalty = training.model_spec.options.stop, start.penalty if start else penalty
            fit = training.solve(penalty, lam, self.solvers, stop, self.space.rank, start)
        self.fits.append((key, lam, fit))
        return fit


class _Output(Rows):
    def __init__(self, pilots: _Pilots, output: int) -> None:
        super().__init__(pilots.space.problems[output])
        self._pilots, self._output = pilots, output

    def pilot(self, penalty: Penalty | str, lam: float | None = None, loss: str = "") -> Pilot:
        if lam is not None and not lam > 0:
            raise InputError(f"a pilot's lam must be positive, got {lam}")
        fit = self._pilots.fit(self._pilots.made(penalty), lam, loss)
        space, k = fit.space, self._output
        problem, solution = space.problems[k], fit.solutions[k]
        risk = problem.risk(problem.predict(solution.v, solution.b))
        v = fit.v[k] / self._pilots.space.unit
        return Pilot(problem.spectra, v, risk / (space.nulls[k].risk or 1))

    def lam_max(self, penalty: Penalty | str) -> float:
        pilots = self._pilots
        return float(pilots.under("").lams(pilots.made(penalty), pilots.solvers)[0] / FIRST_LAM)


def adapt(training: Training, space: Space, penalty: Penalty) -> Adaptation:
    pilots = _Pilots(training, space)
    outputs = [
        _checked(penalty.adapt(_Output(pilots, k)), penalty, len(space.kernels))
        for k in range(len(space.problems))
    ]
    return Adaptation(outputs, all(fit.converged for *_, fit in pilots.fits))


def _checked(adapted: object, penalty: Penalty, count: int) -> Adapted:
    if not (isinstance(adapted, Adapted) and isinstance(adapted.penalty, Penalty)):
        raise InputError(f"`adapt` of {penalty.name} must return Adapted(penalty, scales)")
    if adapted.scales is None:
        return adapted
    scales = np.asarray(adapted.scales, dtype=float)
    if scales.shape != (count,) or not (np.isfinite(scales) & (scales >= 0)).all():
        raise InputError(
            f"`adapt` of {penalty.name} must give {count} finite scales of at least 0, and gave "
            f"{np.array2string(scales, precision=3, threshold=8)}"
        )
    return replace(adapted, scales=scales)
