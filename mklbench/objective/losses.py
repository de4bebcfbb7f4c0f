"""The interface of a loss, and the built-in losses."""

from abc import abstractmethod
from typing import Any, ClassVar, final

import cvxpy as cp
import numpy as np
from pydantic import Field
from scipy.special import entr, logit, xlogy

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.settings import Dimensioned
from mklbench.data.targets import Task

ROUNDING = 1e-12  # a loss this close to its least value has reached it


class Loss(Dimensioned):
    """A convex function of a model's output f, for each row's target y.

    The solvers and the certificate work with its dual form:

        value(y, f) = the maximum, over alpha in domain(y), of  dual(y, alpha) - alpha f

    The maximum lies where alpha is minus the slope of `value`. A subclass gives `name`, `task`,
    `value`, `formula`, `domain`, `dual` and `dual_derivatives`. If f is not itself the prediction,
    as when it is the logarithm of a count, it also gives `mean`. Every method takes n rows, and
    gives n numbers. Classes are -1 and +1. A `SmoothLoss` or a `PiecewiseQuadratic` needs less.

    Attributes
    ----------
    name : str
        What users call it.
    task : str
        "classification" or "regression".
    log_odds : bool
        Whether f estimates the log odds of a class, and so gives probabilities.
    in_target_units : tuple of str
        The parameters that are measured in the units of the target.
    """

    task: ClassVar[Task]
    log_odds: ClassVar[bool] = False

    @abstractmethod
    def value(self, y: Array, f: Array) -> Array:
        """Evaluate each row's loss.

        Parameters
        ----------
        y, f : ndarray of shape (n,)
            The targets, and the model's outputs.

        Returns
        -------
        ndarray of shape (n,)
        """

    @abstractmethod
    def formula(self, y: Array, f: Any) -> Any:
        """Write `value` in cvxpy.

        Parameters
        ----------
        y : ndarray of shape (n,)
            The targets.
        f : Expression of shape (n,)
            The model's outputs.

        Returns
        -------
        Expression of shape (n,)
        """

    @abstractmethod
    def domain(self, y: Array) -> tuple[Array, Array]:
        """Give the range of alpha, which is that of minus the slope of `value`.

        Parameters
        ----------
        y : ndarray of shape (n,)
            The targets.

        Returns
        -------
        low, high : ndarray of shape (n,)
            They may be infinite. A target at which they do not enclose 0 is refused.
        """

    @abstractmethod
    def dual(self, y: Array, alpha: Array) -> Array:
        """Evaluate the dual, which is the least of `value(y, f) + alpha f` over f.

        Parameters
        ----------
        y, alpha : ndarray of shape (n,)
            The targets, and a point of `domain`.

        Returns
        -------
        ndarray of shape (n,)
        """

    @abstractmethod
    def dual_derivatives(self, y: Array, alpha: Array) -> tuple[Array, Array]:
        """Differentiate `dual` in alpha.

        Parameters
        ----------
        y, alpha : ndarray of shape (n,)
            The targets, and a point of `domain`.

        Returns
        -------
        slope, curvature : ndarray of shape (n,)
            The first derivative, and minus the second.
        """

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array] | None:
        """Differentiate `value` in f. This is optional, and makes fits faster.

        Parameters
        ----------
        y, f : ndarray of shape (n,)
            The targets, and the model's outputs.

        Returns
        -------
        (alpha, curvature) or None
            Minus the first derivative, and the second, each of shape (n,).
        """
        return None

    def mean(self, f: Array) -> Array:
        """Give the prediction that the output f stands for, which is the inverse of the link.

        It is f itself by default, and exp(f) for the Poisson loss. The loss of a target y must be
        least where `mean(f)` is y. Only regressions use it.

        Parameters
        ----------
        f : ndarray
            A model's outputs, of any shape.

        Returns
        -------
        ndarray
            Predictions on the scale of the target, of the same shape.
        """
        return f

    def is_smooth(self, y: Array) -> bool:
        """Whether the loss has no kink, which would show as a straight piece of its dual."""
        with np.errstate(all="ignore"):  # 0 may be an end of the domain
            _, curvature = self.dual_derivatives(y, np.zeros(len(y)))
        return bool(curvature.all())

    def least(self, y: Array) -> Array:
        """The infimum of `value` over f, from which every loss is counted."""
        with np.errstate(all="ignore"):
            least = self.dual(y, np.zeros(len(y)))
        return np.where(np.isfinite(least), least, 0.0)

    def excess(self, y: Array, f: Array) -> Array:
        """The loss above its `least`, which is never negative whatever constant `value` has."""
        return np.asarray(self.value(y, f) - self.least(y))

    def ideal(self, y: Array) -> Array:
        """The f at which `value` is least. It may be infinite, as for the logarithm of 0."""
        if not self.has_link(y):
            return y
        with np.errstate(all="ignore"):
            return self.dual_derivatives(y, np.zeros(len(y)))[0]

    def has_link(self, y: Array) -> bool:
        """Whether f is on another scale than y, in which case the target is never rescaled.

        This is measured from `value`, so it is right even if the loss has left out its `mean`.
        """
        with np.errstate(all="ignore"):
            return not np.allclose(self.value(y, y), self.least(y), rtol=ROUNDING, atol=ROUNDING)

    @final
    def lacks_mean(self, y: Array) -> bool:
        """Whether the loss has a link but no `mean`, so that its predictions are not of y."""
        return type(self).mean is Loss.mean and self.has_link(y)


class PiecewiseQuadratic(Loss):
    """A loss whose dual is `alpha y - curvature alpha^2 / 2`.

    A subclass needs only `name`, `task`, `curvature`, `value`, `formula` and `domain`. The other
    methods of `Loss` follow from those.

    Attributes
    ----------
    curvature : float
        0 for a piecewise linear loss, and 1/2 for one whose curved piece is (y - f)^2.
    """

    curvature: ClassVar[float]

    def dual(self, y: Array, alpha: Array) -> Array:
        return np.asarray(alpha * (y - self.curvature / 2 * alpha))

    def dual_derivatives(self, y: Array, alpha: Array) -> tuple[Array, Array]:
        return y - self.curvature * alpha, np.full(len(y), self.curvature)

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array] | None:
        if not self.curvature:
            return None
        low, high = self.domain(y)
        unbounded = (y - f) / self.curvature
        alpha = np.minimum(np.maximum(unbounded, low), high)
        on_curved_piece = alpha == unbounded
        return alpha, np.where(on_curved_piece, 1 / self.curvature, 0.0)


def _towards_label(y: Array, limit: float) -> tuple[Array, Array]:
    """The domain in which alpha has the sign of the class y, and a size of at most `limit`."""
    return np.where(y > 0, 0.0, -limit), np.where(y > 0, limit, 0.0)


class Hinge(PiecewiseQuadratic):
    """max(0, 1 - y f)"""

    name = "hinge"
    task = "classification"
    curvature = 0.0

    def value(self, y: Array, f: Array) -> Array:
        return np.asarray(np.maximum(0, 1 - y * f))

    def formula(self, y: Array, f: Any) -> Any:
        return cp.pos(1 - cp.multiply(y, f))

    def domain(self, y: Array) -> tuple[Array, Array]:
        return _towards_label(y, 1.0)


class SquaredHinge(Hinge):
    """max(0, 1 - y f)^2"""

    name = "squared_hinge"
    curvature = 0.5

    def value(self, y: Array, f: Array) -> Array:
        return super().value(y, f) ** 2

    def formula(self, y: Array, f: Any) -> Any:
        return cp.square(super().formula(y, f))

    def domain(self, y: Array) -> tuple[Array, Array]:
        return _towards_label(y, np.inf)


@compiled
def _logistic(y: Array, f: Array) -> Array:
    """log(1 + exp(-y f)), in a form that cannot overflow."""
    values: Array = np.log1p(np.exp(-np.abs(y * f))) - np.minimum(y * f, 0)
    return values


@compiled
def _logistic_derivatives(y: Array, f: Array) -> tuple[Array, Array]:
    """Minus the first derivative of `_logistic` in f, and the second."""
    odds = np.exp(-np.abs(y * f))  # of the less likely class, so at most 1
    # The chance of the wrong class is 1 / (1 + odds) if y f < 0, and otherwise odds / (1 + odds).
    # The maximum picks that numerator within one fused loop, where np.where would make arrays.
    return y * np.maximum(odds, y * f < 0) / (1 + odds), odds / (1 + odds) ** 2


class Logistic(Loss):
    """log(1 + exp(-y f))"""

    name = "logistic"
    log_odds = True
    task = "classification"

    def value(self, y: Array, f: Array) -> Array:
        return _logistic(np.asarray(y, float), np.asarray(f, float))

    def formula(self, y: Array, f: Any) -> Any:
        return cp.logistic(-cp.multiply(y, f))

    def domain(self, y: Array) -> tuple[Array, Array]:
        return _towards_label(y, 1.0)

    def dual(self, y: Array, alpha: Array) -> Array:
        miss = y * alpha  # the chance of the wrong class
        return np.asarray(entr(miss) + entr(1 - miss))

    def dual_derivatives(self, y: Array, alpha: Array) -> tuple[Array, Array]:
        miss = np.clip(y * alpha, 1e-300, 1 - 1e-16)  # the nearest floats to 0 and 1 that are safe
        return -y * logit(miss), 1 / (miss * (1 - miss))

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        return _logistic_derivatives(np.asarray(y, float), np.asarray(f, float))


class Squared(PiecewiseQuadratic):
    """(y - f)^2"""

    name = "squared"
    task = "regression"
    curvature = 0.5

    def value(self, y: Array, f: Array) -> Array:
        return np.asarray((y - f) ** 2)

    def formula(self, y: Array, f: Any) -> Any:
        return cp.square(y - f)

    def domain(self, y: Array) -> tuple[Array, Array]:
        return np.full(len(y), -np.inf), np.full(len(y), np.inf)


class Poisson(Loss):
    """exp(f) - y f + y log y - y, half the deviance of a count whose mean is exp(f)"""

    name = "poisson"
    task = "regression"

    def mean(self, f: Array) -> Array:
        return np.exp(f)

    def value(self, y: Array, f: Array) -> Array:
        return np.asarray(np.exp(f) - y * f + xlogy(y, y) - y)

    def formula(self, y: Array, f: Any) -> Any:
        return cp.exp(f) - cp.multiply(y, f) + xlogy(y, y) - y

    def domain(self, y: Array) -> tuple[Array, Array]:
        return np.full(len(y), -np.inf), y

    def dual(self, y: Array, alpha: Array) -> Array:
        mean = y - alpha
        return np.asarray(xlogy(y, y) - xlogy(mean, mean) - alpha)

    def dual_derivatives(self, y: Array, alpha: Array) -> tuple[Array, Array]:
        mean = y - alpha
        return np.log(mean), 1 / mean

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        mean = np.exp(f)
        return y - mean, mean


class Huber(PiecewiseQuadratic):
    """r^2 up to |r| = delta, then 2 delta |r| - delta^2, where r = y - f"""

    name = "huber"
    task = "regression"
    curvature = 0.5
    in_target_units = ("delta",)
    delta: float = Field(default=1.0, gt=0)

    def value(self, y: Array, f: Array) -> Array:
        size = np.abs(y - f)
        inner = np.minimum(size, self.delta)
        return np.asarray(inner * (2 * size - inner))

    def formula(self, y: Array, f: Any) -> Any:
        return cp.huber(y - f, self.delta)

    def domain(self, y: Array) -> tuple[Array, Array]:
        return np.full(len(y), -2.0 * self.delta), np.full(len(y), 2.0 * self.delta)


class Quantile(PiecewiseQuadratic):
    """max(level r, (level - 1) r), where r = y - f"""

    name = "quantile"
    task = "regression"
    curvature = 0.0
    level: float = Field(default=0.5, gt=0, lt=1)

    def value(self, y: Array, f: Array) -> Array:
        return np.asarray(np.maximum(self.level * (y - f), (self.level - 1) * (y - f)))

    def formula(self, y: Array, f: Any) -> Any:
        return cp.maximum(self.level * (y - f), (self.level - 1) * (y - f))

    def domain(self, y: Array) -> tuple[Array, Array]:
        return np.full(len(y), self.level - 1), np.full(len(y), self.level)
