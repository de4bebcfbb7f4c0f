"""Section 4 of Lv et al.: rank-one kernels from random features of a periodic spline kernel.

The paper leaves q, the sparsity, the weights and the label rule open, so these are ours.
"""

from math import factorial

import numpy as np
from pydantic import Field
from scipy.special import bernoulli, comb

from mklbench import Array, Dictionary, Linear, Loss, Repeated, SparseDesign, hookimpl


def spline_kernel(difference: Array, q: int) -> Array:
    """1 + sum_k cos(2 pi k d) / k^q, as the paper prints it, through Bernoulli polynomials."""
    polynomial = np.polyval(comb(q, np.arange(q + 1)) * bernoulli(q), difference % 1)
    return np.asarray(1 - (-1) ** (q // 2) * (2 * np.pi) ** q / (2 * factorial(q)) * polynomial)


class Splines(SparseDesign):
    """Lv et al.'s M rank-one spline kernels of one uniform input, with noise-free labels"""

    name = "splines"
    task = "classification"
    loss: str | None = "hinge"
    sizes = (125, 250, 500, 1000, 2000, 4000)
    n: int = Field(default=1000, ge=10)
    M: int = Field(default=1000, ge=1)
    sparsity: int = Field(default=10, ge=1)
    q: int = Field(default=2, ge=2, le=12, multiple_of=2)
    truth_seed: int = 0

    def _features(self, t: Array) -> Array:
        """(n, M) The spline kernel between each input t and M fixed random points."""
        omega = np.random.default_rng([self.truth_seed, 0]).random(self.M)
        return spline_kernel(t[:, None] - omega, self.q)

    def inputs(self, n: int, rng: np.random.Generator) -> Array:
        return self._features(rng.random(n))

    def mean(self, x: Array) -> Array:
        # The sign of f* alone is often constant, so the classes part at its median.
        weights = np.random.default_rng([self.truth_seed, 1]).standard_normal(self.sparsity)
        grid = np.linspace(0, 1, 10_000, endpoint=False)
        true_features = self.but(M=self.sparsity)._features(grid)
        median = np.median(true_features @ weights)
        return np.where(x[:, : self.sparsity] @ weights > median, 1.0, -1.0)

    def oracle(self, x: Array, loss: Loss) -> Array:
        """The classes are separable: the risk tends to 0 along multiples of f*."""
        return np.inf * self.mean(x)

    def dictionary(self) -> Dictionary:
        return Repeated(function=Linear())

    def tau(self) -> float:
        return 1 / (2 * self.q)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [Splines]
