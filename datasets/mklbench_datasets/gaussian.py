"""Two Gaussian classes, X | y ~ N(y m, I), with one linear kernel on each feature."""

from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.optimize import brentq
from scipy.stats import norm

from mklbench import Array, Assumption, Dictionary, Linear, Loss, Repeated, SparseDesign, hookimpl


class GaussianClasses(SparseDesign):
    """Two Gaussian classes whose means differ in a few features; the oracle has a closed form"""

    name = "gaussian-classes"
    task = "classification"
    loss: str | None = "hinge"
    sizes: ClassVar[tuple[int, ...]] = (200, 400, 800, 1600, 3200, 6400)
    M: int = Field(default=200, ge=1)
    sparsity: int = Field(default=5, ge=1)
    shift: float = Field(default=0.45, gt=0)  # each non-zero entry of m

    def centre(self) -> Array:
        """(M,) The mean m of the class y = 1."""
        return self.shift * self.support()

    def inputs(self, n: int, rng: np.random.Generator) -> Array:
        signs = rng.choice([-1.0, 1.0], (n, 1))
        return np.asarray(signs * self.centre() + rng.standard_normal((n, self.M)))

    def mean(self, x: Array) -> Array:
        return np.asarray(np.tanh(x @ self.centre()))

    def dictionary(self) -> Dictionary:
        return Repeated(function=Linear())

    def meets(self, loss: Loss) -> tuple[Assumption, ...]:
        """Every assumption: under any loss, a linear rule's risk is smooth and strictly convex."""
        return "truth", "margin", "incoherence"

    def oracle(self, x: Array, loss: Loss) -> Array | None:
        """The best f under the logistic or the hinge loss, which is linear in x; else None."""
        if loss.name == "logistic":
            return np.asarray(2 * x @ self.centre())
        if loss.name != "hinge":
            return None
        # For f = c m.x / |m| the margin is N(c |m|, c^2). With z = 1/c - |m|, the hinge risk is
        # c (z Phi(z) + phi(z)), and its derivative in c is phi(z) - |m| Phi(z).
        # That is positive at z = -|m|, where c is infinite, and negative by z = 40.
        size = np.linalg.norm(self.centre())
        z = brentq(lambda z: norm.logpdf(z) - norm.logcdf(z) - np.log(size), -size, 40)
        return np.asarray(x @ self.centre() / size / (z + size))


class Kloft(GaussianClasses):
    """The toy of Kloft et al.: means at distance 3.5, spread over `sparsity` of 50 features"""

    name = "kloft"
    sizes = (50, 100, 200, 400, 800)
    n: int = Field(default=50, ge=10)
    M: int = Field(default=50, ge=1)
    sparsity: int = Field(default=9, ge=1)
    shift: float = Field(default=1.75, gt=0)  # the length of m

    def centre(self) -> Array:
        return np.asarray(super().centre() / np.sqrt(self.sparsity))


@hookimpl
def mklbench_datasets() -> list[type]:
    return [GaussianClasses, Kloft]
