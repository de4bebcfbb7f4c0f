"""Kernel functions of encoded features. `x` is (n, d) and `z` is (m, d)."""

from abc import abstractmethod
from math import factorial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist
from scipy.special import bernoulli, comb

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.core.settings import Named
from mklbench.kernels.cholesky import LowRank, pivoted_cholesky

# How numeric features are mapped first: to mean 0 and variance 1, onto [0, 1], or not at all.
Scaling = Literal["standard", "range", "none"]


class KernelFunction(Named):
    """A positive semidefinite function of two rows."""

    scaling: ClassVar[Scaling] = "standard"
    centred: ClassVar[bool] = False  # even where kernels are not normalised

    @abstractmethod
    def __call__(self, x: Array, z: Array) -> Array:
        """(n, m)"""

    def diagonal(self, x: Array) -> Array:
        parts = (x[at : at + 64] for at in range(0, len(x), 64))
        return np.concatenate([self(part, part).diagonal() for part in parts])

    def factor(self, x: Array, tol: float, max_rank: int) -> LowRank:
        low_rank = pivoted_cholesky(lambda i, j: self(x[i], x[j]), self.diagonal(x), tol, max_rank)
        return low_rank._replace(anchors=x[low_rank.anchors])


class Linear(KernelFunction):
    """x.z"""

    name = "linear"

    def __call__(self, x: Array, z: Array) -> Array:
        return np.asarray(x @ z.T)

    def factor(self, x: Array, tol: float, max_rank: int) -> LowRank:
        if x.shape[1] > min(len(x), max_rank):
            return super().factor(x, tol, max_rank)
        return LowRank(x.T, np.eye(x.shape[1]), np.eye(x.shape[1]))


class Polynomial(KernelFunction):
    """(1 + x.z)^degree"""

    name = "polynomial"
    degree: int = Field(default=2, ge=1)

    def __call__(self, x: Array, z: Array) -> Array:
        return np.asarray((1 + x @ z.T) ** self.degree)

    def diagonal(self, x: Array) -> Array:
        return np.asarray((1 + (x * x).sum(axis=1)) ** self.degree)


class Gaussian(KernelFunction):
    """exp(-|x - z|^2 / (2 width^2)); the default width is the root of the dimension"""

    name = "gaussian"
    width: float | None = Field(default=None, gt=0)

    def __call__(self, x: Array, z: Array) -> Array:
        if x.shape[1] == 1:
            squares = np.square(x - z.T)
        else:
            squares = (x * x).sum(axis=1)[:, None] + (z * z).sum(axis=1) - 2 * x @ z.T
        squares *= -0.5 / (self.width**2 if self.width else x.shape[1])
        return np.asarray(np.exp(squares, out=squares))

    def diagonal(self, x: Array) -> Array:
        return np.ones(len(x))


class Laplacian(Gaussian):
    """exp(-|x - z|_1 / width); the default width is the dimension"""

    name = "laplacian"

    def __call__(self, x: Array, z: Array) -> Array:
        return np.asarray(np.exp(-cdist(x, z, "cityblock") / (self.width or x.shape[1])))


class Sobolev(KernelFunction):
    """The smoothing-spline kernel of `order` derivatives on [0, 1], summed over features"""

    name = "sobolev"
    scaling = "range"
    order: int = Field(default=2, ge=1, le=4)

    def __call__(self, x: Array, z: Array) -> Array:
        total = np.zeros((len(x), len(z)))
        for s, t in zip(x.T, z.T):
            total -= (-1) ** self.order * _bernoulli(2 * self.order, np.abs(s[:, None] - t))
            for degree in range(1, self.order + 1):
                total += np.outer(_bernoulli(degree, s), _bernoulli(degree, t))
        return total


def _bernoulli(degree: int, t: Array) -> Array:
    """The Bernoulli polynomial over degree!."""
    coefficients = comb(degree, np.arange(degree + 1)) * bernoulli(degree) / factorial(degree)
    return np.asarray(np.polyval(coefficients, t))


class Splines(KernelFunction):
    """The inner product of B-splines of one feature, which span `size` centred functions"""

    name = "splines"
    scaling = "range"
    centred = True
    size: int = Field(default=5, ge=1)

    def __call__(self, x: Array, z: Array) -> Array:
        """Here `z` is the column of knots, and the result is the basis at `x`."""
        basis = BSpline.design_matrix(x[:, 0], z[:, 0], min(self.size, 3))
        return np.asarray(basis.toarray())

    def factor(self, x: Array, tol: float, max_rank: int) -> LowRank:
        if x.shape[1] != 1:
            raise UnsupportedError("splines take one numeric feature; use splines:on=features")
        degree = min(self.size, 3)
        # Quantiles of the distinct values keep the knots apart when most values are tied.
        distinct = np.union1d(x, [0, 1])
        breaks = np.quantile(distinct, np.linspace(0, 1, self.size - degree + 2))
        knots = np.pad(breaks, degree, mode="edge")[:, None]
        return LowRank(self(x, knots).T, knots, np.eye(self.size + 1))
