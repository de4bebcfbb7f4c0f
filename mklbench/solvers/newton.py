"""The linear system of one Newton step, solved in the smaller of its two dimensions.

    P dv - F beta                   = r
    beta / W + dv @ F + db @ free   = rho
    free beta                       = imbalance

F is (R, n), W is diagonal, and P is a diagonal plus one rank-one term for each cone.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.compiled import compiled
from mklbench.data import Array


class Curvature(NamedTuple):
    """P = diag(diagonal) + sum_j kappa_j y_j y_j'.

    y_j is the tail of cone j in `y`, and acts on the coefficients from first[j] on.
    """

    diagonal: Array
    kappa: Array
    y: Array
    starts: Array
    first: Array


def _cholesky(matrix: Array) -> Array:
    """Factor the lower triangle. Near the optimum rounding can make it indefinite."""
    diagonal = matrix.diagonal().copy()
    for boost in (1e-15, 1e-13, 1e-11, 1e-9, 1e-7):
        np.fill_diagonal(matrix, diagonal * (1 + boost))
        factor, failed = lapack.dpotrf(matrix, lower=1, clean=0)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("the Newton system is singular")


def _solve(factor: Array, right: Array) -> Array:
    if not len(right):
        return right
    return np.asarray(blas.dtrsv(factor, blas.dtrsv(factor, right, lower=1), lower=1, trans=1))


@compiled
def _add_curvature(matrix: Array, p: Curvature) -> None:
    for i in range(len(p.diagonal)):
        matrix[i, i] += p.diagonal[i]
    for j in range(len(p.kappa)):
        y, first = p.y[p.starts[j] + 1 : p.starts[j + 1]], p.first[j]
        for column in range(len(y)):
            for row in range(column, len(y)):
                matrix[first + row, first + column] += p.kappa[j] * y[column] * y[row]


class ByCoefficients:
    """Eliminate beta, leaving R + k unknowns."""

    def __init__(self, design: Array, k: int) -> None:
        self.design, self.rank = design, len(design) - k
        self.weights = np.empty(0)

    def factor(self, p: Curvature, weights: Array) -> None:
        if not np.array_equal(weights, self.weights):  # they never change under a quadratic loss
            self.weights = weights
            self.gram = np.zeros((len(self.design),) * 2, order="F")
            for at in range(0, len(weights) if len(self.design) else 0, 4096):
                part = self.design[:, at : at + 4096] * np.sqrt(weights[at : at + 4096])
                blas.dsyrk(1.0, part.T, 1.0, self.gram, trans=1, lower=1, overwrite_c=1)
        matrix = self.gram.copy(order="F")
        _add_curvature(matrix, p)
        self.cholesky = _cholesky(matrix)

    def solve(self, r: Array, rho: Array, imbalance: Array) -> tuple[Array, Array, Array]:
        """(dv, db, beta)"""
        right = self.design @ (self.weights * rho) + np.concatenate([r, -imbalance])
        step = _solve(self.cholesky, right)
        return step[: self.rank], step[self.rank :], self.weights * (rho - step @ self.design)


@compiled
def _inverse_root(p: Curvature) -> Curvature:
    """T with T'T = P^-1, as a diagonal followed by factors I + kappa_j y_j y_j' with unit y_j."""
    root, kappa, unit = 1 / np.sqrt(p.diagonal), np.zeros_like(p.kappa), np.zeros_like(p.y)
    for j in range(len(kappa)):
        a, b = p.starts[j] + 1, p.starts[j + 1]
        y = p.y[a:b] * root[p.first[j] : p.first[j] + b - a]
        if j and p.first[j] == p.first[j - 1]:  # a kernel's second cone
            earlier = unit[p.starts[j - 1] + 1 : a - 1]
            y += kappa[j - 1] * (earlier * y).sum() * earlier
        square = (y * y).sum()
        if square > 0:
            unit[a:b] = y / np.sqrt(square)
            kappa[j] = 1 / np.sqrt(max(1 + p.kappa[j] * square, 1e-15)) - 1
    return Curvature(root, kappa, unit, p.starts, p.first)


@compiled
def _whiten_matrix(t: Curvature, factors: Array, scales: Array, out: Array) -> None:
    """out = T F diag(scales)"""
    n = len(scales)
    for row in range(len(factors)):
        for i in range(n):
            out[row, i] = t.diagonal[row] * factors[row, i] * scales[i]
    along = np.empty(n)
    for j in range(len(t.kappa)):
        y, first = t.y[t.starts[j] + 1 : t.starts[j + 1]], t.first[j]
        along[:] = 0
        for row in range(len(y)):
            for i in range(n):
                along[i] += y[row] * out[first + row, i]
        for row in range(len(y)):
            size = t.kappa[j] * y[row]
            for i in range(n):
                out[first + row, i] += size * along[i]


@compiled
def _apply_inverse(t: Curvature, x: Array) -> Array:
    """T'T x"""
    out, cones = t.diagonal * x, len(t.kappa)
    for turn in range(2 * cones):
        j = min(turn, 2 * cones - 1 - turn)
        y, first = t.y[t.starts[j] + 1 : t.starts[j + 1]], t.first[j]
        along = 0.0
        for i in range(len(y)):
            along += y[i] * out[first + i]
        for i in range(len(y)):
            out[first + i] += t.kappa[j] * along * y[i]
    return out * t.diagonal


class BySamples:
    """Eliminate dv, leaving n unknowns."""

    def __init__(self, design: Array, k: int) -> None:
        self.factors, self.free = design[: len(design) - k], design[len(design) - k :]
        self.whitened = np.empty_like(self.factors)

    def factor(self, p: Curvature, weights: Array) -> None:
        self.t, self.roots = _inverse_root(p), np.sqrt(weights)
        _whiten_matrix(self.t, self.factors, self.roots, self.whitened)
        matrix = blas.dsyrk(1.0, self.whitened.T, lower=1)
        np.fill_diagonal(matrix, matrix.diagonal() + 1)
        self.cholesky = _cholesky(matrix)
        self.responses = np.array([self._beta(row) for row in self.free]).reshape(self.free.shape)
        self.border = np.linalg.inv(self.free @ self.responses.T)

    def _beta(self, right: Array) -> Array:
        return np.asarray(self.roots * _solve(self.cholesky, self.roots * right))

    def solve(self, r: Array, rho: Array, imbalance: Array) -> tuple[Array, Array, Array]:
        beta = self._beta(rho - _apply_inverse(self.t, r) @ self.factors)
        db = self.border @ (self.free @ beta - imbalance)
        beta -= db @ self.responses
        dv = _apply_inverse(self.t, r + self.factors @ beta)
        return dv, db, beta
