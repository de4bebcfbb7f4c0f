"""Suzuki's design: independent coordinates, each with the same zero-mean RKHS of a set decay."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from numpy.polynomial.chebyshev import chebval, chebvander
from pydantic import Field

from mklbench import (
    Array,
    Assumption,
    Dictionary,
    Kernel,
    KernelFunction,
    Loss,
    Repeated,
    Schema,
    SparseDesign,
    hookimpl,
)

TERMS = 100  # of a kernel, by default


class Cosines(KernelFunction):
    """sum_k mu_k 2 cos(pi k x) cos(pi k z) on [0, 1], with mu_k proportional to k^(-1/decay)"""

    name = "cosines"
    scaling = "none"
    decay: float = Field(default=0.5, gt=0, lt=1)
    terms: int = Field(default=TERMS, ge=1)

    def eigenvalues(self) -> Array:
        """(terms,) The mu_k, which add up to 1."""
        mu = np.arange(1, self.terms + 1) ** (-1 / self.decay)
        return np.asarray(mu / mu.sum())

    def _cosines(self, x: Array) -> Array:
        """(n, terms) The cos(pi k x)."""
        # cos(k t) is the k-th Chebyshev polynomial of cos(t), which is far quicker to compute.
        return np.asarray(chebvander(np.cos(np.pi * x[:, 0]), self.terms)[:, 1:])

    def features(self, x: Array) -> Array:
        """(n, terms) Coordinates in which the RKHS norm is Euclidean."""
        return np.asarray(np.sqrt(2 * self.eigenvalues()) * self._cosines(x))

    def function(self, coordinates: Array, x: Array) -> Array:
        """(n,) `features(x) @ coordinates`, summed without making the features."""
        weights = np.sqrt(2 * self.eigenvalues()) * coordinates
        return np.asarray(chebval(np.cos(np.pi * x[:, 0]), [0, *weights]))

    def __call__(self, x: Array, z: Array) -> Array:
        if len(x) > len(z):  # weigh the cosines of the fewer rows
            return self(z, x).T
        return np.asarray((2 * self.eigenvalues() * self._cosines(x)) @ self._cosines(z).T)

    def diagonal(self, x: Array) -> Array:
        # 2 cos(t)^2 = 1 + cos(2 t), and the eigenvalues add up to 1.
        return np.asarray(chebval(np.cos(2 * np.pi * x[:, 0]), [1, *self.eigenvalues()]))


class TwoKinds(Dictionary):
    """One kernel function on each of the first few features, and another on each of the rest"""

    name = "two-kinds"
    first: Cosines
    count: int
    rest: Cosines

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        for position, j in enumerate(schema.features):
            function = self.first if position < self.count else self.rest
            yield Kernel(schema.columns[j].full_name, function, (j,))


class CosineSums(SparseDesign):
    """A base for designs whose truth is a sum of components in the RKHS of `Cosines`."""

    decay: float = Field(default=0.5, gt=0, lt=1)  # Suzuki's s, and Lv's tau
    false_decay: float | None = Field(default=None, gt=0, lt=1)  # of the false kernels, if other
    terms: int = Field(default=TERMS, ge=1)

    def kernel(self) -> Cosines:
        """The kernel on each true feature."""
        return Cosines(decay=self.decay, terms=self.terms)

    def inputs(self, n: int, rng: np.random.Generator) -> Array:
        return rng.random((n, self.M))

    def coefficients(self) -> Array:
        """(sparsity, terms) The coordinates of the true components, each with norm 1."""
        # The squared coefficients fall as 1/k, which is the border of being summable. So the
        # truth is at the edge of the RKHS, and in no smoother space.
        sizes = np.arange(1, self.terms + 1) ** -0.5
        # The signs are drawn in blocks, so that further terms leave the earlier ones as they are.
        shape = ceil(self.terms / TERMS), self.sparsity, TERMS
        signs = np.hstack(list(np.random.default_rng(0).choice([-1, 1], shape)))[:, : self.terms]
        return np.asarray(signs * sizes / np.linalg.norm(sizes))

    def signal(self, x: Array) -> Array:
        """The truth f, which is the sum of its components."""
        kernel = self.kernel()
        norms = self.truth_norms()
        parts = (kernel.function(c, x[:, [j]]) for j, c in enumerate(self.coefficients()))
        return np.asarray(sum(norm * part for norm, part in zip(norms, parts)))

    def dictionary(self) -> Dictionary:
        if self.false_decay:
            rest = self.kernel().but(decay=self.false_decay)
            return TwoKinds(first=self.kernel(), count=self.sparsity, rest=rest)
        return Repeated(function=self.kernel())

    def tau(self) -> float:
        return self.decay

    def truth_norms(self) -> Array:
        return self.support().astype(float)


class Sobolev(CosineSums):
    """Suzuki's additive regression, with a truth at the edge of the RKHS; dense if sparsity = M"""

    name = "sobolev"
    task = "regression"
    M: int = Field(default=4, ge=1)
    noise: float = Field(default=0.5, gt=0)
    truth_norm: float = Field(default=1.0, gt=0)  # of each true component, in the RKHS

    def truth_norms(self) -> Array:
        return self.truth_norm * super().truth_norms()

    def mean(self, x: Array) -> Array:
        return self.signal(x)

    def errors(self, n: int, rng: np.random.Generator) -> Array:
        """Draw uniform errors, as the theorem wants bounded noise."""
        return np.asarray(self.noise * np.sqrt(3) * rng.uniform(-1, 1, n))

    def meets(self, loss: Loss) -> tuple[Assumption, ...]:
        return ("truth", "margin", "incoherence") if loss.name == "squared" else ("incoherence",)


class SobolevClasses(CosineSums):
    """The sign of such a truth f where |f| >= 1, and else a coin toss: f is the hinge oracle"""

    name = "sobolev-classes"
    task = "classification"
    loss: str | None = "hinge"
    M: int = Field(default=10, ge=1)
    sparsity: int = Field(default=3, ge=1)

    def truth_norms(self) -> Array:
        """Norms that give f variance 1, so that a sweep hardly moves the share of coin tosses."""
        mu = self.kernel().eigenvalues()
        return np.asarray(self.support() / np.sqrt(np.sum(mu * self.coefficients() ** 2)))

    def mean(self, x: Array) -> Array:
        f = self.signal(x)
        return np.asarray(np.sign(f) * (np.abs(f) >= 1))

    def oracle(self, x: Array, loss: Loss) -> Array | None:
        return self.signal(x) if loss.name == "hinge" else None

    def meets(self, loss: Loss) -> tuple[Assumption, ...]:
        """The assumptions that hold. `margin` needs the hinge loss, and three components or more.

        Only a change near |f| = 1 raises the risk, and with three every value of each feature
        occurs there. `mklbench reproduce lv` checks this numerically.
        """
        if loss.name != "hinge":
            return ("incoherence",)
        if self.sparsity < 3:
            return "truth", "incoherence"
        return "truth", "margin", "incoherence"


class RateRegression(Sobolev):
    """`sobolev` with smooth components, on which `compare` measures only learning rates"""

    name = "rate-regression"
    sizes = (100, 400, 1600, 6400)
    curves_only = True
    decay: float = Field(default=0.25, gt=0, lt=1)


class RateClasses(SobolevClasses):
    """`sobolev-classes` with smooth components, on which `compare` measures only learning rates"""

    name = "rate-classes"
    sizes = (100, 400, 1600, 6400)
    curves_only = True
    M: int = Field(default=4, ge=1)
    decay: float = Field(default=0.25, gt=0, lt=1)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [Sobolev, SobolevClasses, RateRegression, RateClasses]


@hookimpl
def mklbench_kernels() -> list[type]:
    return [Cosines]
