"""Minimises a sorted sum g(t) = sum_i w_i t_(i), with the weights and norms in falling order.

As a cone programme it would take M^2 constraints. But for a fixed order, g is linear in the drops
from each norm to the next, which need only be at least 0. Tied norms then change places according
to their pulls, until none does.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.solvers.outer.function import Minimum, Outer, Quadratic
from mklbench.solvers.smooth.orthant import minimise_on_orthant

MAX_ORDERS = 100
NO_GAIN = 1e-4  # a new order that saves less than this share of the tolerance is the last


class SortedSum(Outer):
    """The sum of the sorted norms, each times its weight."""

    def __init__(self, weights: Array) -> None:
        self.weights = np.sort(weights)[::-1]

    def _dual_norm(self, s: Array) -> float:
        """The greatest ratio, over k, of the sum of the k largest s to that of the weights."""
        return float((np.sort(s)[::-1].cumsum() / self.weights.cumsum()).max())

    def price(self, s: Array, gain: float, tol: float = 1e-8) -> tuple[float, float]:
        return gain / self._dual_norm(s), 1 / self._dual_norm(s)

    def minimise(self, model: Quadratic, lam: float) -> Minimum:
        """Minimise over the drops for one order after another, until a new order gains nothing."""
        hessian, pull = model.hessian, model.pull[model.working]
        prices = lam * self.weights[: len(pull)]
        t = model.near[model.working]
        model_value = np.inf
        for _ in range(MAX_ORDERS):
            order = np.lexsort((hessian @ t - pull, -t))  # falling norms, with ties by gradient
            # The same quadratic, in the drops.
            matrix = hessian.take(order, 0).take(order, 1).cumsum(axis=0).cumsum(axis=1)
            right = (pull[order] - prices).cumsum()
            drops = -np.diff(t[order], append=0)
            drops = minimise_on_orthant(matrix, drops, matrix @ drops - right)
            t[order] = drops[::-1].cumsum()[::-1]
            before = model_value
            model_value = -right @ drops / 2  # which holds at the minimiser
            if before - model_value <= NO_GAIN * model.tol * model.objective:
                break
        norms = np.zeros(len(model.pull))
        norms[model.working] = t
        # A kernel in use has the slope that balances its pull. The others get the last price.
        slopes = np.full(len(model.pull), prices[-1])
        slopes[model.working] = np.where(t > 0, pull - hessian @ t, prices[-1])
        value = float(self.weights[: len(t)] @ t[order])

        def feasible(s: Array) -> tuple[float, float]:
            return lam / max(self._dual_norm(s), lam), 0.0

        return Minimum(norms, value, slopes, feasible)
