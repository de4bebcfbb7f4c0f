"""Suzuki's design: independent coordinates, each with the same zero-mean RKHS of a set decay."""

import numpy as np
from pydantic import Field

from mklbench import Array, Dictionary, KernelFunction, Repeated, SparseDesign, hookimpl


class Cosines(KernelFunction):
    """sum_k mu_k 2 cos(pi k x) cos(pi k z) on [0, 1], with mu_k proportional to k^(-1/decay)"""

    name = "cosines"
    scaling = "none"
    decay: float = Field(default=0.5, gt=0, lt=1)
    terms: int = Field(default=100, ge=1)

    def features(self, x: Array) -> Array:
        """(n, terms) Coordinates in which the RKHS norm is Euclidean."""
        k = np.arange(1, self.terms + 1)
        mu = k ** (-1 / self.decay)
        return np.asarray(np.sqrt(2 * mu / mu.sum()) * np.cos(np.pi * k * x[:, :1]))

    def __call__(self, x: Array, z: Array) -> Array:
        return np.asarray(self.features(x) @ self.features(z).T)


class Sobolev(SparseDesign):
    """Suzuki's additive regression, with a truth at the edge of the RKHS; dense if sparsity = M"""

    name = "sobolev"
    task = "regression"
    M: int = Field(default=4, ge=1)
    decay: float = Field(default=0.5, gt=0, lt=1)  # Suzuki's s
    noise: float = Field(default=0.5, gt=0)

    def inputs(self, n: int, rng: np.random.Generator) -> Array:
        return rng.random((n, self.M))

    def mean(self, x: Array) -> Array:
        # Squared coefficients of 1/k are as slow as a summable sequence can nearly be, so the
        # truth is in the RKHS and in no smoother space. Each component has norm 1.
        kernel = Cosines(decay=self.decay)
        sizes = np.arange(1, kernel.terms + 1) ** -0.5
        signs = np.random.default_rng(0).choice([-1, 1], (self.sparsity, kernel.terms))
        coefficients = signs * sizes / np.linalg.norm(sizes)
        return np.asarray(sum(kernel.features(x[:, [j]]) @ c for j, c in enumerate(coefficients)))

    def errors(self, n: int, rng: np.random.Generator) -> Array:
        """Uniform, as the theorem wants bounded noise."""
        return np.asarray(self.noise * np.sqrt(3) * rng.uniform(-1, 1, n))

    def dictionary(self) -> Dictionary:
        return Repeated(function=Cosines(decay=self.decay))

    def tau(self) -> float:
        return self.decay

    def truth_norms(self) -> Array:
        return self.support().astype(float)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [Sobolev]


@hookimpl
def mklbench_kernels() -> list[type]:
    return [Cosines]
