"""Pictures of fitted estimators, in the manner of scikit-learn's Display classes."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from matplotlib import pyplot
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from mklbench.core.errors import InputError
from mklbench.core.threads import one_thread
from mklbench.data.targets import target_type_of
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.output.report import selection_figures
from mklbench.records.selection import Choice, Curve, NormPath
from mklbench.selection import curves
from mklbench.selection.side_fits import SideFits

COLUMNS = 4


def _training(estimator: Any, X: Any, y: Any, **rows: Any) -> tuple[Training, SideFits, int]:
    """The estimators keep no training rows, so they are given again."""
    check_is_fitted(estimator, "model_")
    posed = clone(estimator).pose(X, y, **rows)
    return (
        Training(posed.data, posed.model_spec),
        SideFits(estimator.penalty_, make_fitter(posed.solvers)),
        posed.seed,
    )


def _axes(ax: Any) -> Any:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


class EffectDisplay:
    """The largest components of one numeric feature, each with a 95% band and a rug."""

    def __init__(self, effects: Mapping[str, Curve], classes: Sequence[str] = ()) -> None:
        self.effects, self.classes = effects, classes

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        features: Sequence[str] | None = None,
        sample_weight: Any = None,
        groups: Any = None,
        ax: Any = None,
    ) -> Self:
        """Give the rows that it was fitted on. `features` are among its `kernel_names_`."""
        training, fitter, seed = _training(
            estimator, X, y, sample_weight=sample_weight, groups=groups
        )
        names = estimator.kernel_names_
        among = np.flatnonzero(np.isin(names, names if features is None else features)).tolist()
        with one_thread():
            fit = fitter.fitter.fit(training, fitter.penalty, estimator.lam_)
            effects = curves.effects(training, fit, fitter, among, seed)
        if lacking := [name for name in features or () if name not in effects]:
            raise InputError(f"the model has no component of one numeric feature {lacking[0]!r}")
        if not effects:
            raise InputError("the model has no component of one numeric feature")
        return cls(effects, training.data.classes).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """`ax` has one Axes for each effect."""
        count = len(self.effects)
        if ax is None:
            rows, columns = -(-count // COLUMNS), min(count, COLUMNS)
            figure = pyplot.figure(figsize=(2.8 * columns, 2.4 * rows), layout="constrained")
            ax = [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
        self.axes_ = np.ravel(ax)
        if len(self.axes_) < count:
            raise InputError(f"{count} effects need as many Axes, and `ax` has {len(self.axes_)}")
        for axes, (name, curve) in zip(self.axes_, self.effects.items()):
            selection_figures.draw_effect(axes, name, curve, target_type_of(tuple(self.classes)))
        self.figure_ = self.axes_[0].figure
        return self


class PathDisplay:
    """Each kernel's norm against lam, with the estimator's own lam marked."""

    def __init__(self, path: NormPath) -> None:
        self.path = path

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, sample_weight: Any = None, ax: Any = None
    ) -> Self:
        """Give the rows that it was fitted on."""
        training, fitter, _ = _training(estimator, X, y, sample_weight=sample_weight)
        if np.ndim(estimator.lam_):
            raise InputError("a model with one lam for each kernel has no path")
        with one_thread():
            lams = np.unique([*fitter.lams(training), estimator.lam_])[::-1]
            sizes = np.array([fit.sizes for fit in fitter.path(training, lams)])
        norms = dict(zip(estimator.kernel_names_, sizes.T.tolist()))
        return cls(NormPath(lam=lams.tolist(), chosen=estimator.lam_, norms=norms)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        self.ax_ = _axes(ax)
        selection_figures.draw_path(self.ax_, self.path)
        self.figure_ = self.ax_.figure
        return self


class SelectionDisplay:
    """A selector's frequencies, or its p-values, with their threshold."""

    def __init__(self, choice: Choice) -> None:
        self.choice = choice

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: Any = None) -> Self:
        check_is_fitted(selector, "choice_")
        return cls(selector.choice_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        self.ax_ = _axes(ax)
        selection_figures.draw_evidence(self.ax_, self.choice)
        self.figure_ = self.ax_.figure
        return self
