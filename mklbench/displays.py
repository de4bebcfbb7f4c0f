"""Pictures of fitted estimators, in the manner of scikit-learn's Display classes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from matplotlib import pyplot
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.core.threads import one_thread
from mklbench.data.targets import TargetType, target_type_of
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.output.report import selection_figures
from mklbench.records.selection import Choice, Curve, NormPath
from mklbench.selection import curves
from mklbench.selection.side_fits import SideFits

COLUMNS = 4  # of a figure of effects
PANEL_WIDTH, PANEL_HEIGHT = 2.8, 2.4  # inches


def _pose_again(estimator: Any, X: Any, y: Any, **by_row: Any) -> tuple[Training, SideFits, int]:
    """Rebuild what a refit needs: the training rows, the fitted penalty's side fits, and the seed.

    An estimator does not keep its rows, so X and y must be given again.
    """
    check_is_fitted(estimator, "model_")
    data, model_spec, method, seed = clone(estimator).pose(X, y, **by_row)
    penalised = method.penalised()
    if penalised is None:
        raise UnsupportedError(f"only a penalty can be pictured, and {method.name} is not one")
    side_fits = SideFits(estimator.penalty_, make_fitter(penalised.solvers))
    # The kernels learn from all rows, as in the fit, and then stay as they are in every refit.
    learnt = tuple(map(Training(data, model_spec).learner, model_spec.kernels))
    return Training(data, replace(model_spec, kernels=learnt)), side_fits, seed


def _axes(ax: Any) -> Any:
    """`ax`, or if that is None the Axes of a new figure."""
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _grid_of_axes(count: int) -> list[Any]:
    """A new figure's Axes, in rows."""
    n_rows = math.ceil(count / COLUMNS)
    n_columns = min(count, COLUMNS)
    size = PANEL_WIDTH * n_columns, PANEL_HEIGHT * n_rows
    figure = pyplot.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(count)]


class EffectDisplay:
    """Draws how a model's output changes with each single feature. Use `from_estimator`.

    It shows the largest components of one numeric feature, each with a 95% band, and with marks
    for the values that were seen.

    Parameters
    ----------
    effects : mapping of str to Curve
        The curves, by their kernels' names.
    classes : sequence of str, optional
        A classifier's classes.
    target_type : TargetType, optional
        The kind of target, if `classes` do not tell it.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        One for each effect.
    figure_ : matplotlib Figure

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from mklbench import EffectDisplay, MKLRegressor
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["dose", "age"])
    >>> y = np.sin(X["dose"])
    >>> model = MKLRegressor("l1", kernels="additive", lam=0.05).fit(X, y)
    >>> list(EffectDisplay.from_estimator(model, X, y).effects)
    ['dose']
    """

    def __init__(
        self,
        effects: Mapping[str, Curve],
        classes: Sequence[str] = (),
        target_type: TargetType | None = None,
    ) -> None:
        self.effects = effects
        self.classes = classes
        self.target_type = target_type or target_type_of(tuple(classes))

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
        """Draw a fitted penalty's effects. The bands come from refits, so the rows are needed.

        Parameters
        ----------
        estimator : MKLClassifier, MKLRegressor or MKLSurvival
            Fitted, with a penalty as its method.
        X, y, sample_weight, groups
            As they were given to `fit`.
        features : sequence of str, optional
            Names among `kernel_names_`, in the order to draw them. By default, the 12 largest
            components are drawn.
        ax : sequence of matplotlib Axes, optional
            One for each effect. By default a new figure is made.

        Returns
        -------
        EffectDisplay
        """
        training, side_fits, seed = _pose_again(
            estimator, X, y, sample_weight=sample_weight, groups=groups
        )
        names = estimator.kernel_names_
        wanted = names if features is None else features
        among = np.flatnonzero(np.isin(names, wanted)).tolist()
        most = curves.MOST_EFFECTS if features is None else len(among)
        with one_thread():
            fit = side_fits.fitter.fit(training, side_fits.penalty, estimator.lam_)
            effects = curves.effects(training, fit, side_fits, among, seed, most)
        lacking = [name for name in features or () if name not in effects]
        if lacking:
            raise InputError(f"the model has no component of one numeric feature {lacking[0]!r}")
        if not effects:
            raise InputError("the model has no component of one numeric feature")
        if features is not None:
            effects = {name: effects[name] for name in features}
        return cls(effects, training.data.classes, training.data.target_type).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the effects again.

        Parameters
        ----------
        ax : sequence of matplotlib Axes, optional
            One for each effect. By default a new figure is made.

        Returns
        -------
        self
        """
        count = len(self.effects)
        self.axes_ = np.ravel(_grid_of_axes(count) if ax is None else ax)
        if len(self.axes_) < count:
            raise InputError(f"{count} effects need as many Axes, and `ax` has {len(self.axes_)}")
        for axes, (name, curve) in zip(self.axes_, self.effects.items()):
            selection_figures.draw_effect(axes, name, curve, self.target_type)
        self.figure_ = self.axes_[0].figure
        return self


class PathDisplay:
    """Draws each kernel's norm against lam, and marks the fitted lam. Use `from_estimator`.

    Parameters
    ----------
    path : NormPath
        The values of lam, the chosen one, and each kernel's norms.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> import numpy as np
    >>> from mklbench import MKLRegressor, PathDisplay
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> y = X[:, 0] + 0.3 * X[:, 1]
    >>> model = MKLRegressor("l1", kernels="linear", lam=0.05).fit(X, y)
    >>> PathDisplay.from_estimator(model, X, y).path.chosen
    0.05
    """

    def __init__(self, path: NormPath) -> None:
        self.path = path

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, sample_weight: Any = None, ax: Any = None
    ) -> Self:
        """Refit a fitted penalty along its grid of lam, and draw the norms.

        Parameters
        ----------
        estimator : MKLClassifier, MKLRegressor or MKLSurvival
            Fitted, with a penalty as its method and one lam for all kernels.
        X, y, sample_weight
            As they were given to `fit`.
        ax : matplotlib Axes, optional
            By default a new figure is made.

        Returns
        -------
        PathDisplay
        """
        training, side_fits, _ = _pose_again(estimator, X, y, sample_weight=sample_weight)
        if np.ndim(estimator.lam_):
            raise InputError("a model with one lam for each kernel has no path")
        with one_thread():
            lams = np.unique([*side_fits.lams(training), estimator.lam_])[::-1]
            sizes = np.array([fit.sizes for fit in side_fits.path(training, lams)])
        norms = dict(zip(estimator.kernel_names_, sizes.T.tolist()))
        return cls(NormPath(lam=lams.tolist(), chosen=estimator.lam_, norms=norms)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the path again.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure is made.

        Returns
        -------
        self
        """
        self.ax_ = _axes(ax)
        selection_figures.draw_path(self.ax_, self.path)
        self.figure_ = self.ax_.figure
        return self


class SelectionDisplay:
    """Draws a selector's evidence for each block, with its threshold. Use `from_estimator`.

    The evidence is a p-value, or under the rule "stability" how often the block was picked. If
    the selector had `measure=True`, each block's p-value alone is drawn too, and a block whose
    information is mostly in another is marked as shared.

    Parameters
    ----------
    choice : Choice
        A selector's `choice_`.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> import numpy as np
    >>> from mklbench import MKLSelector, SelectionDisplay
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(60, 3))
    >>> selector = MKLSelector().fit(X, X[:, 0] + 0.3 * rng.normal(size=60))
    >>> len(SelectionDisplay.from_estimator(selector).choice.blocks)
    3
    """

    def __init__(self, choice: Choice) -> None:
        self.choice = choice

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: Any = None) -> Self:
        """Draw what a fitted selector found.

        Parameters
        ----------
        selector : MKLSelector
        ax : matplotlib Axes, optional
            By default a new figure is made.

        Returns
        -------
        SelectionDisplay
        """
        check_is_fitted(selector, "choice_")
        return cls(selector.choice_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the evidence again.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure is made.

        Returns
        -------
        self
        """
        self.ax_ = _axes(ax)
        selection_figures.draw_evidence(self.ax_, self.choice)
        self.figure_ = self.ax_.figure
        return self
