"""Kernel functions of encoded features. `x` is (n, d) and `z` is (m, d)."""

from abc import abstractmethod
from math import factorial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.special import bernoulli, comb

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.errors import InputError, UnsupportedError
from mklbench.core.settings import Named
from mklbench.data.dataset import TextKind
from mklbench.kernels.cholesky import LowRank, Whole, pivoted_cholesky, whole_cholesky

# How numeric features are mapped first. `KernelFunction` says what each means.
Scaling = Literal["standard", "common", "range", "root", "tamed", "none"]
# On few rows of several columns the rank is mostly near full, and the whole matrix is cheap.
WHOLE_ROWS, WHOLE_COLUMNS = 1000, 3
DIAGONAL_ROWS = 64  # a diagonal with no formula is read from blocks of this many rows
TINY = 1e-300  # stands in for a denominator of zero, whose numerator is zero too
CUBIC = 3


def products(x: Any, z: Any) -> Array:
    """(n, m) The inner products of dense or sparse rows."""
    result = x @ z.T
    return np.asarray(result.toarray() if sparse.issparse(result) else result)


def squares(x: Any) -> Array:
    """(n,) Each row's squared length."""
    return np.asarray((x * x).sum(axis=1))


def unit_rows(x: Any) -> Any:
    """Scale dense or sparse rows to length 1. A zero row stays zero."""
    lengths = np.sqrt(squares(x))
    return sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ x


class KernelFunction(Named):
    """A positive semidefinite function of two rows.

    A subclass sets `name` and implements `__call__`. Its annotated fields are its parameters.

    Attributes
    ----------
    scaling : {"standard", "common", "range", "root", "tamed", "none"}
        How numeric features are mapped first: each to mean 0 and variance 1; to mean 0 with one
        scale for all; onto [0, 1]; or to square roots, in rows of length 1. These first take out
        the wild values, which is all that "tamed" does. "none" leaves the values as they are.
    centred : bool
        Whether the kernel is centred even where kernels are not normalised.
    compares_rows : bool
        Whether it says nothing on one feature, so that it takes them all together.
    takes_sparse : bool
        Whether it takes a `csr_array`, and centring the features leaves the centred kernel as
        it is.
    takes_gaps : bool
        Whether it takes, beside each standardised feature that had missing values, a column
        that marks them.
    takes_text : bool
        Whether it compares strings. It is then put on each text column and on nothing else, and
        its rows have one cell: a string, which is empty where it is missing.
    takes_levels : bool
        Whether on one categorical column it comes to the kernel of equal levels, which every
        function is given there.
    """

    scaling: ClassVar[Scaling] = "standard"
    centred: ClassVar[bool] = False
    compares_rows: ClassVar[bool] = False
    takes_sparse: ClassVar[bool] = False
    takes_gaps: ClassVar[bool] = False
    takes_text: ClassVar[bool] = False
    takes_levels: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, x: Array, z: Array) -> Array:
        """Evaluate the kernel between two sets of coded rows.

        Parameters
        ----------
        x : ndarray of shape (n, d)
        z : ndarray of shape (m, d)

        Returns
        -------
        ndarray of shape (n, m)
        """

    def on_text(self, kind: TextKind) -> "dict[str, KernelFunction]":
        """Choose the functions for a text column, so that a penalty can choose among several.

        Parameters
        ----------
        kind : {"words", "letters", "dna"}
            What the column holds.

        Returns
        -------
        dict of str to KernelFunction
            By the label that each kernel's name gets. By default, only this function.
        """
        return {"": self}

    def diagonal(self, x: Array) -> Array:
        """Evaluate the kernel between each row and itself. A subclass may have a quicker way.

        Parameters
        ----------
        x : ndarray of shape (n, d)
            The coded rows.

        Returns
        -------
        ndarray of shape (n,)
        """
        blocks = (x[at : at + DIAGONAL_ROWS] for at in range(0, x.shape[0], DIAGONAL_ROWS))
        return np.concatenate([self(block, block).diagonal() for block in blocks])

    def factor(self, x: Array, tol: float, max_rank: int) -> LowRank | Whole:
        """Approximate the Gram matrix of some rows by a factor of low rank.

        Parameters
        ----------
        x : ndarray of shape (n, d)
            The coded training rows.
        tol : float
            The share of the centred trace that the factor may leave out.
        max_rank : int
            The limit on its rank.

        Returns
        -------
        LowRank or Whole
            The factor or, if its rank would be nearly full, the matrix itself. New rows are
            passed to `__call__` with its anchors as `z`.
        """
        if x.shape[0] <= min(max_rank, WHOLE_ROWS) and x.shape[1] >= WHOLE_COLUMNS:
            low_rank = whole_cholesky(np.asarray(self(x, x), dtype=float), tol)
        else:
            diagonal = self.diagonal(x)
            low_rank = pivoted_cholesky(lambda i, j: self(x[i], x[j]), diagonal, tol, max_rank)
        return low_rank._replace(anchors=x[low_rank.anchors])


class Linear(KernelFunction):
    """x.z

    The linear kernel, whose components are linear functions. It has no parameters.
    """

    name = "linear"
    takes_sparse = takes_gaps = takes_levels = True

    def __call__(self, x: Array, z: Array) -> Array:
        return products(x, z)

    def diagonal(self, x: Array) -> Array:
        return squares(x)

    def factor(self, x: Array, tol: float, max_rank: int) -> LowRank | Whole:
        if sparse.issparse(x) or x.shape[1] > min(len(x), max_rank):
            return super().factor(x, tol, max_rank)
        # The features are their own factor.
        return LowRank(rows=x.T, anchors=np.eye(x.shape[1]), projection=np.eye(x.shape[1]))


class Cosine(KernelFunction):
    """x.z / (|x| |z|), of the features as they are; for counts

    The cosine of the angle between two rows, or 0 if either is zero. It has no parameters.
    """

    name = "cosine"
    scaling = "none"
    compares_rows = takes_sparse = True

    def __call__(self, x: Array, z: Array) -> Array:
        lengths = np.sqrt(np.outer(squares(x), squares(z)))
        return np.asarray(products(x, z) / np.where(lengths > 0, lengths, 1))

    def diagonal(self, x: Array) -> Array:
        return np.asarray(squares(x) > 0, dtype=float)


class Tanimoto(KernelFunction):
    """x.z / (|x|^2 + |z|^2 - x.z), of the features as they are; for fingerprints

    On bits it is the share of those set in either row that are set in both, which is Jaccard's
    index. Two rows of zeros are equal, and so get 1. It has no parameters.
    """

    name = "tanimoto"
    scaling = "none"
    compares_rows = takes_sparse = True

    def __call__(self, x: Array, z: Array) -> Array:
        in_both = products(x, z)
        in_either = np.add.outer(squares(x), squares(z)) - in_both
        return np.asarray(
            np.divide(in_both, in_either, np.ones(in_both.shape), where=in_either > 0)
        )

    def diagonal(self, x: Array) -> Array:
        return np.ones(x.shape[0])


@compiled
def _chi2_distances(x: Array, z: Array, same: bool) -> Array:
    """(n, m) The chi-squared distances between rows. If `same`, then `z` is `x`.

    Its inner loop has no branch and so vectorises, which scikit-learn's does not.
    """
    distances = np.empty((len(x), len(z)))
    for i in range(len(x)):
        for k in range(i + 1 if same else len(z)):
            total = 0.0
            for j in range(x.shape[1]):
                total += (x[i, j] - z[k, j]) ** 2 / max(x[i, j] + z[k, j], TINY)
            distances[i, k] = total
            if same:
                distances[k, i] = total
    return distances


class Chi2(KernelFunction):
    """exp(-sum_j (x_j - z_j)^2 / (x_j + z_j) / width), of rows scaled to sum 1; for histograms

    The exponential chi-squared kernel. It takes no negative values.

    Parameters
    ----------
    width : float, default=1.0
        The distance over which the kernel falls by a factor of e.
    """

    name = "chi2"
    scaling = "none"
    compares_rows = True
    width: float = Field(default=1.0, gt=0)

    def __call__(self, x: Array, z: Array) -> Array:
        least = min(x.min(), z.min())
        if least < 0:
            raise InputError(f"the chi2 kernel takes no negative values, and got {least:g}")
        same = x is z
        x, z = (a / np.maximum(a.sum(axis=1, keepdims=True), TINY) for a in (x, z))
        return np.asarray(np.exp(_chi2_distances(x, z, same) / -self.width))

    def diagonal(self, x: Array) -> Array:
        return np.ones(len(x))


class Polynomial(KernelFunction):
    """(1 + x.z)^degree

    The polynomial kernel, on standardised features.

    Parameters
    ----------
    degree : int, default=2
        The highest degree of its polynomials.
    """

    name = "polynomial"
    takes_gaps = takes_levels = True
    degree: int = Field(default=2, ge=1)

    def __call__(self, x: Array, z: Array) -> Array:
        return np.asarray((1 + x @ z.T) ** self.degree)

    def diagonal(self, x: Array) -> Array:
        return np.asarray((1 + squares(x)) ** self.degree)


class Gaussian(KernelFunction):
    """exp(-|x - z|^2 / (2 width^2)); the default width is the root of the dimension

    The Gaussian (RBF) kernel, on standardised features.

    Parameters
    ----------
    width : float, optional
        The length scale. A wider kernel gives smoother functions.
    """

    name = "gaussian"
    takes_sparse = takes_gaps = takes_levels = True
    width: float | None = Field(default=None, gt=0)

    def __call__(self, x: Array, z: Array) -> Array:
        if x.shape[1] == 1:
            distances = np.subtract(x.T, z, dtype=float).T  # the loops then run along x, the longer
            distances *= distances
        else:
            distances = products(-2.0 * x, z)
            distances += squares(x)[:, None]
            distances += squares(z)
        squared_width = self.width**2 if self.width else x.shape[1]
        distances *= -0.5 / squared_width
        return np.asarray(np.exp(distances, out=distances))

    def diagonal(self, x: Array) -> Array:
        return np.ones(x.shape[0])


class Laplacian(Gaussian):
    """exp(-|x - z|_1 / width); the default width is the dimension

    The Laplacian kernel, on standardised features. It follows sharper changes than a Gaussian.

    Parameters
    ----------
    width : float, optional
        The distance over which the kernel falls by a factor of e.
    """

    name = "laplacian"
    takes_sparse = False

    def __call__(self, x: Array, z: Array) -> Array:
        distances = squareform(pdist(x, "cityblock")) if x is z else cdist(x, z, "cityblock")
        return np.asarray(np.exp(distances / -(self.width or x.shape[1])))


class Sobolev(KernelFunction):
    """The smoothing-spline kernel of `order` derivatives on [0, 1], summed over features

    Each feature is first mapped onto [0, 1] by its range in training.

    Parameters
    ----------
    order : int, default=2
        The derivative whose square the norm integrates, from 1 to 4. Order 2 gives cubic splines.
    """

    name = "sobolev"
    scaling = "range"
    takes_levels = True
    order: int = Field(default=2, ge=1, le=4)

    def __call__(self, x: Array, z: Array) -> Array:
        total = np.zeros((len(x), len(z)))
        # With r the order and k_v = B_v / v! the scaled Bernoulli polynomials, a feature adds
        #     k_1(s) k_1(t) + ... + k_r(s) k_r(t) - (-1)^r k_2r(|s - t|).
        for s, t in zip(x.T, z.T):
            total -= (-1) ** self.order * _bernoulli(2 * self.order, np.abs(s[:, None] - t))
            for degree in range(1, self.order + 1):
                total += np.outer(_bernoulli(degree, s), _bernoulli(degree, t))
        return total


def _bernoulli(degree: int, t: Array) -> Array:
    """The Bernoulli polynomial of this degree at `t`, divided by the degree's factorial."""
    coefficients = comb(degree, np.arange(degree + 1)) * bernoulli(degree) / factorial(degree)
    return np.asarray(np.polyval(coefficients, t))


class Splines(KernelFunction):
    """The inner product of B-splines of one feature, which span `size` centred functions

    The splines are cubic if `size` allows, with knots at quantiles of the distinct values.

    Parameters
    ----------
    size : int, default=5
        The number of functions, which is the kernel's greatest rank.
    """

    name = "splines"
    scaling = "range"
    centred = takes_levels = True
    size: int = Field(default=5, ge=1)

    def __call__(self, x: Array, z: Array) -> Array:
        """(n, size + 1) Evaluate the B-splines at `x`. Here `z` is the column of knots."""
        splines = BSpline.construct_fast(z.ravel(), np.eye(self.size + 1), min(self.size, CUBIC))
        return np.asarray(splines(x[:, 0]))

    def factor(self, x: Array, tol: float, max_rank: int) -> LowRank:
        if x.shape[1] != 1:
            raise UnsupportedError("splines take one numeric feature; use splines:on=features")
        degree = min(self.size, CUBIC)
        pieces = self.size - degree + 1
        # Quantiles of the distinct values keep the knots apart when most values are tied.
        distinct = np.unique(np.append(x, (0, 1)))
        positions = np.arange(-degree, pieces + degree + 1) * (len(distinct) - 1) / pieces
        # Beyond its ends `interp` is constant, which repeats the outer knots.
        knots = np.interp(positions, np.arange(len(distinct)), distinct)[:, None]
        return LowRank(rows=self(x, knots).T, anchors=knots, projection=np.eye(self.size + 1))
