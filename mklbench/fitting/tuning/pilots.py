"""Lets a penalty learn from one set of training rows, through pilot fits on those rows alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.extension.registry import registry
from mklbench.fitting.fit import Adaptation, Fit, Space
from mklbench.fitting.fitter import Fitter
from mklbench.fitting.model_spec import make_loss, make_solvers
from mklbench.fitting.rows import plain_targets
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import Fold, tuning_folds
from mklbench.fitting.tuning.tuner import tune
from mklbench.objective.penalty import Adapted, Penalty, Pilot, Rows
from mklbench.solvers.base import Solver
from mklbench.solvers.entry import FIRST_LAM


def make_fitter(solvers: Sequence[Solver] | None = None) -> Fitter:
    """A fitter for any penalty, with these solvers or else the automatic choice."""
    return Fitter(solvers or make_solvers("auto"), _adapt)


def require_adaptable(training: Training, penalty: Penalty) -> None:
    """Refuse a penalty that learns from one target, where there are several."""
    if penalty.adapts and training.data.target_names:
        raise UnsupportedError(
            f"{penalty.name} adapts to one target, so several cannot share their kernels under it"
        )


def _adapt(training: Training, space: Space, penalty: Penalty) -> Adaptation:
    """Run the penalty's `adapt` for each output."""
    require_adaptable(training, penalty)
    pilots = _Pilots(training, space)
    outputs = [
        _checked(penalty.adapt(_OutputRows(pilots, output)), penalty, len(space.kernels))
        for output in range(len(space.problems))
    ]
    return Adaptation(outputs, all(pilot.fit.converged for pilot in pilots.made))


class _PilotFit(NamedTuple):
    setting: object  # the penalty's type and parameters, and the loss
    lam: float | None  # None if it was tuned
    fit: Fit


class _Pilots:
    """The pilot fits on one set of rows. Each is made once, and serves all outputs."""

    def __init__(self, training: Training, space: Space) -> None:
        self.training = training
        self.space = space
        self.fitter = make_fitter()
        self.made: list[_PilotFit] = []
        self._by_loss = {"": training}
        self._folds: dict[str, list[Fold]] = {}

    def penalty(self, spec: Penalty | str) -> Penalty:
        """The penalty that `spec` names, for the target as it is scaled here."""
        penalty: Penalty = registry().create("penalties", spec)
        scale = self.space.target_scale
        return penalty if scale == 1 else penalty.but(target_scale=scale)

    def fit(self, penalty: Penalty, lam: float | None, loss: str) -> Fit:
        """Fit at `lam`, or tune if that is None. If `loss` is "", use the training rows' own."""
        # Arrays become lists, so that two settings can be compared with ==.
        parameters = [(name, np.asarray(value, object).tolist()) for name, value in penalty]
        setting = type(penalty), parameters, loss
        earlier = {pilot.lam: pilot.fit for pilot in self.made if pilot.setting == setting}
        if lam in earlier:
            return earlier[lam]
        training = self._under(loss)
        if lam is None:
            if loss not in self._folds:
                self._folds[loss] = tuning_folds(training, seed=0)
            tuning = tune(training, self._folds[loss], penalty, self.fitter)
            fit = tuning.fit(training, self.fitter)
        else:
            untuned = [fit for other_lam, fit in earlier.items() if other_lam]
            start = untuned[-1] if untuned else None
            if start:
                penalty = start.penalty  # only the very same object continues its path
            stop = training.model_spec.options.stop
            fit = self.fitter.solve(training, penalty, lam, stop, self.space.limits, start)
        self.made.append(_PilotFit(setting, lam, fit))
        return fit

    def _under(self, loss: str) -> Training:
        """The training rows under the loss of this name, made once."""
        if loss not in self._by_loss:
            self._by_loss[loss] = self.training.under(make_loss(loss, self.training.data.task))
        return self._by_loss[loss]


class _OutputRows(Rows):
    """The training rows as a penalty's `adapt` sees them, for one output."""

    def __init__(self, pilots: _Pilots, output: int) -> None:
        super().__init__(pilots.space.problems[output])
        training = pilots.training
        if self.y.ndim > 1 or training.offsets.any():  # then y alone does not say what to predict
            self.y = plain_targets(training.data)[output, training.loss_rows[output].rows]
        self._pilots = pilots
        self._output = output

    def pilot(self, penalty: Penalty | str, lam: float | None = None, loss: str = "") -> Pilot:
        if lam is not None and not lam > 0:
            raise InputError(f"a pilot's lam must be positive, got {lam}")
        fit = self._pilots.fit(self._pilots.penalty(penalty), lam, loss)
        problem = fit.space.problems[self._output]
        solution = fit.solutions[self._output]
        risk = problem.risk(problem.predict(solution.v, solution.b))
        # The risk as a share of that of the fit without kernels, which may be 0.
        unexplained = risk / (fit.space.nulls[self._output].risk or 1)
        v = fit.v[self._output] / self._pilots.space.target_scale
        return Pilot(problem.spectra, v, unexplained)

    def lam_max(self, penalty: Penalty | str) -> float:
        pilots = self._pilots
        lams = pilots.fitter.lams(pilots.training, pilots.penalty(penalty))
        return float(lams[0] / FIRST_LAM)


def _checked(adapted: object, penalty: Penalty, count: int) -> Adapted:
    """Check that a plugin's `adapt` returned an `Adapted` that suits `count` kernels.

    Return it with any scales as an array of floats, or raise InputError.
    """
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
