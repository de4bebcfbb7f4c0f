"""Losses, each with the dual form that the solvers and the certificate work in:

loss(y, f) = max over alpha in domain(y) of  dual(y, alpha) - alpha f
"""

from abc import abstractmethod
from typing import Any, ClassVar, final

import cvxpy as cp
import numpy as np
from pydantic import Field
from scipy.special import entr, logit

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.settings import Dimensioned
from mklbench.data.targets import Task


class Loss(Dimensioned):
    """Methods act on each row. Classification labels are -1 and +1."""

    task: ClassVar[Task]
    log_odds: ClassVar[bool] = False  # whether f estimates them, and so gives probabilities

    @abstractmethod
    def value(self, y: Array, f: Array) -> Array: ...

    @abstractmethod
    def formula(self, y: Array, f: Any) -> Any:
        """`value` as a cvxpy expression."""

    @abstractmethod
    def domain(self, y: Array) -> tuple[Array, Array]:
        """The least and greatest alpha. They may be infinite, and must enclose 0."""

    @abstractmethod
    def dual(self, y: Array, alpha: Array) -> Array: ...

    @abstractmethod
    def dual_derivatives(self, y: Array, alpha: Array) -> tuple[Array, Array]:
        """The first derivative of `dual`, and minus the second."""

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array] | None:
        """Minus the first derivative of `value` in f, and the second. They make fits faster."""
        return None

    def mean(self, f: Array) -> Array:
        """The prediction that the output f stands for, which is the inverse of the link.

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
        """A kink in the loss is a straight piece of its dual."""
        with np.errstate(all="ignore"):  # 0 may be an end of the domain
            return bool(self.dual_derivatives(y, np.zeros(len(y)))[1].all())

    def least(self, y: Array) -> Array:
        """The infimum of `value` over f, from which every loss is counted."""
        with np.errstate(all="ignore"):
            least = self.dual(y, np.zeros(len(y)))
        return np.where(np.isfinite(least), least, 0.0)

    def excess(self, y: Array, f: Array) -> Array:
        """`value` less `least`. It is never negative, whatever constant the loss has."""
        return np.asarray(self.value(y, f) - self.least(y))

    def ideal(self, y: Array) -> Array:
        """The f at which `value` is least. It may be infinite, as for the logarithm of 0."""
        if not self.has_link(y):
            return y
        with np.errstate(all="ignore"):
            return self.dual_derivatives(y, np.zeros(len(y)))[0]

    @final
    def has_link(self, y: Array) -> bool:
        """Whether f is on another scale than y, in which case the target is never rescaled.

        This is measured from `value`, so it is right even if the loss has left out its `mean`.
        """
        with np.errstate(all="ignore"):
            return not np.allclose(self.value(y, y), self.least(y), rtol=1e-12, atol=1e-12)

    @final
    def lacks_mean(self, y: Array) -> bool:
        """Whether the loss has a link but no `mean`, so that its predictions are not of y."""
        return type(self).mean is Loss.mean and self.has_link(y)


class PiecewiseQuadratic(Loss):
    """A loss whose dual is alpha y - curvature alpha^2 / 2."""

    curvature: ClassVar[float]

    def dual(self, y: Array, alpha: Array) -> Array:
        return np.asarray(alpha * (y - self.curvature / 2 * alpha))

    def dual_derivatives(self, y: Array, alpha: Array) -> tuple[Array, Array]:
        return y - self.curvature * alpha, np.full(len(y), self.curvature)

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array] | None:
        if not self.curvature:
            return None
        (low, high), unbounded = self.domain(y), (y - f) / self.curvature
        alpha = np.minimum(np.maximum(unbounded, low), high)
        return alpha, (alpha == unbounded) / self.curvature


def _towards_label(y: Array, limit: float) -> tuple[Array, Array]:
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
    values: Array = np.log1p(np.exp(-np.abs(y * f))) - np.minimum(y * f, 0)
    return values


@compiled
def _logistic_derivatives(y: Array, f: Array) -> tuple[Array, Array]:
    odds = np.exp(-np.abs(y * f))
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
        return np.asarray(entr(miss := y * alpha) + entr(1 - miss))

    def dual_derivatives(self, y: Array, alpha: Array) -> tuple[Array, Array]:
        miss = np.clip(y * alpha, 1e-300, 1 - 1e-16)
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
