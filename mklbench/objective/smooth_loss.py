"""A loss that is given by its value and derivatives alone. Its dual form is found numerically."""

from abc import abstractmethod
from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.losses import Loss

FAR_OUTPUTS = (16, 32, 64, 128, 256, 512, 1e6, 1e12, 1e15)  # where the slope's limits are read
SETTLED = 1e-9  # a slope that changes by this share between two of those has reached its limit
DOUBLINGS, NEWTON_STEPS = 60, 200  # of the search for the f that has a given slope
LAST_STEP = 1e-9  # as a share of 1 + |f|; Newton's method then leaves the square of it
NEGLIGIBLE = 1e-100  # a loss that can fall by no more is at its least, though f is not
LEAST_CURVATURE = 1e-300  # so that it can be divided by


class SmoothLoss(Loss):
    """A convex loss with two derivatives, which needs no dual.

    A subclass gives `name`, `task`, `value` and `derivatives`, and `mean` if it has a link. The
    other methods of `Loss` follow from those, and it can be fitted under every penalty.

    Examples
    --------
    >>> class Gamma(SmoothLoss):
    ...     name = "gamma"
    ...     task = "regression"
    ...
    ...     def mean(self, f):
    ...         return np.exp(f)
    ...
    ...     def value(self, y, f):
    ...         return y * np.exp(-f) + f
    ...
    ...     def derivatives(self, y, f):
    ...         return y * np.exp(-f) - 1, y * np.exp(-f)
    """

    @abstractmethod
    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        """Differentiate `value` in f.

        Parameters
        ----------
        y, f : ndarray of shape (n,)
            The targets, and the model's outputs.

        Returns
        -------
        alpha, curvature : ndarray of shape (n,)
            Minus the first derivative, and the second.
        """

    def formula(self, y: Array, f: Any) -> Any:
        return None

    def domain(self, y: Array) -> tuple[Array, Array]:
        return self._limit(y, 1.0), self._limit(y, -1.0)

    def dual(self, y: Array, alpha: Array) -> Array:
        f, found = self._touching(y, alpha)
        with np.errstate(all="ignore"):
            return np.where(found, self.value(y, f) + alpha * f, -np.inf)

    def dual_derivatives(self, y: Array, alpha: Array) -> tuple[Array, Array]:
        f, _ = self._touching(y, alpha)
        with np.errstate(all="ignore"):
            _, second = self.derivatives(y, f)
        return f, 1 / np.fmax(second + np.zeros(len(y)), LEAST_CURVATURE)

    def is_smooth(self, y: Array) -> bool:
        return True

    def ideal(self, y: Array) -> Array:
        if not self.has_link(y):
            return y
        low, high = self.domain(y)
        f, _ = self._touching(y, np.zeros(len(y)))
        return np.select([low == 0, high == 0], [np.inf, -np.inf], f)

    def _limit(self, y: Array, direction: float) -> Array:
        """The limit of minus the slope, as f goes to infinity in the direction -1 or +1."""
        before = latest = np.full(len(y), np.nan)
        with np.errstate(all="ignore"):
            for size in FAR_OUTPUTS:
                alpha, _ = self.derivatives(y, np.full(len(y), direction * size))
                known = ~np.isnan(alpha)  # a ratio of two overflows is not
                before, latest = np.where(known, latest, before), np.where(known, alpha, latest)
        settled = np.isclose(before, latest, rtol=SETTLED, atol=NEGLIGIBLE)
        return np.where(settled, latest, -direction * np.inf)

    def _bracket(self, y: Array, alpha: Array) -> tuple[Array, Array, Array]:
        """Enclose the f at which minus the slope is alpha. Returns both ends, and where it did."""
        near = np.zeros(len(y))
        far = np.where(self.derivatives(y, near)[0] >= alpha, 1.0, -1.0)
        for _ in range(DOUBLINGS):
            short = far * (self.derivatives(y, far)[0] - alpha) > 0
            if not short.any():
                break
            near, far = np.where(short, far, near), np.where(short, 2 * far, far)
        return near, far, ~short

    def _touching(self, y: Array, alpha: Array) -> tuple[Array, Array]:
        """Find the f that minimises value + alpha f, and mark the rows that have one.

        Newton's method falls back on bisection where it would leave the bracket.
        """
        with np.errstate(all="ignore"):
            near, far, enclosed = self._bracket(y, alpha)
            f, direction = near, np.sign(far)
            done = ~enclosed
            for _ in range(NEWTON_STEPS):
                pull, second = self.derivatives(y, f)
                excess = pull - alpha
                short = direction * excess > 0
                near, far = np.where(short, f, near), np.where(short, far, f)
                width = np.abs(far - near)
                done |= (excess == 0) | (np.abs(excess) * width < NEGLIGIBLE)
                newton = f + excess / second
                inside = (newton - near) * (far - newton) >= 0
                moved = np.select([done, inside], [f, newton], (near + far) / 2)
                done |= np.abs(moved - f) <= LAST_STEP * (1 + np.abs(f))
                f = moved
                if done.all():
                    break
        return f, enclosed & done
