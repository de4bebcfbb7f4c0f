"""The linear system of one Newton step, solved in the smaller of its two dimensions.

    P dv - F beta                   = r
    beta / W + dv @ F + db @ free   = rho
    free beta                       = imbalance

F is (R, n), W is diagonal, and P is a diagonal plus one rank-one term for each cone.
"""

from collections import deque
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
    diagonal = np.einsum("ii->i", matrix)
    for boost in (1e-15, 1e-13, 1e-11, 1e-9, 1e-7):
        diagonal *= 1 + boost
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

    def factor(self, p: Curvature, weights: Array, slack: float) -> None:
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
def _invert(p: Curvature) -> Curvature:
    """P^-1 in the same form, by the Sherman-Morrison formula."""
    diagonal, kappa, g = 1 / p.diagonal, np.zeros_like(p.kappa), np.zeros_like(p.y)
    for j in range(len(kappa)):
        a, b, first = p.starts[j] + 1, p.starts[j + 1], p.first[j]
        g[a:b] = p.y[a:b] * diagonal[first : first + b - a]
        if j and first == p.first[j - 1]:  # a kernel's second cone
            earlier = g[p.starts[j - 1] + 1 : a - 1]
            g[a:b] += kappa[j - 1] * (earlier * p.y[a:b]).sum() * earlier
        kappa[j] = -p.kappa[j] / max(1 + p.kappa[j] * (g[a:b] * p.y[a:b]).sum(), 1e-15)
        if b - a == 1:
            diagonal[first] += kappa[j] * g[a] ** 2
            kappa[j] = 0
    return Curvature(diagonal, kappa, g, p.starts, p.first)


@compiled
def _multiply(p: Curvature, x: Array) -> Array:
    out = p.diagonal * x
    for j in range(len(p.kappa)):
        y, first = p.y[p.starts[j] + 1 : p.starts[j + 1]], p.first[j]
        along = 0.0
        for i in range(len(y)):
            along += y[i] * x[first + i]
        for i in range(len(y)):
            out[first + i] += p.kappa[j] * along * y[i]
    return out


@compiled
def _square_roots(p: Curvature, factors: Array, rows: Array, cones: Array, out: Array) -> None:
    """Fill `out` with vectors whose outer products are these rows' and cones' parts of F'PF."""
    for k, row in enumerate(rows):
        root = np.sqrt(p.diagonal[row])
        for i in range(factors.shape[1]):
            out[k, i] = root * factors[row, i]
    for k, j in enumerate(cones):
        total, y = out[len(rows) + k], p.y[p.starts[j] + 1 : p.starts[j + 1]]
        total[:] = 0
        for row in range(len(y)):
            weight, source = np.sqrt(abs(p.kappa[j])) * y[row], factors[p.first[j] + row]
            for i in range(len(total)):
                total[i] += weight * source[i]


class BySamples:
    """Eliminate dv, leaving n unknowns."""

    def __init__(self, design: Array, k: int, ranks: Array) -> None:
        self.factors, self.free = design[: len(design) - k], design[len(design) - k :]
        self.roots = np.empty((len(self.factors) + 2 * len(ranks), design.shape[1]))
        ends, large = np.cumsum(ranks), ranks > max(design.shape[1] / 4, 16)
        self.large = [slice(end - rank, end) for end, rank in zip(ends[large], ranks[large])]
        self.small = np.flatnonzero(~np.repeat(large, ranks))
        self.known = [deque[tuple[Array, Array]](maxlen=3) for _ in self.large]

    def factor(self, p: Curvature, weights: Array, slack: float) -> None:
        """P may be off by the share `slack`, which the next step corrects."""
        self.inverse = inverse = _invert(p)
        matrix = self._gram(self.small, np.flatnonzero(inverse.kappa > 0))
        if (stiff := np.flatnonzero(inverse.kappa < 0)).size:
            matrix -= self._gram(self.small[:0], stiff)
            slack = 0  # what is subtracted must be there exactly
        for block, known in zip(self.large, self.known):
            for size, gram in self._parts(block, known, slack):
                blas.daxpy(gram.ravel("K"), matrix.ravel("K"), a=size)
        np.einsum("ii->i", matrix)[:] += 1 / weights
        self.cholesky = _cholesky(matrix)
        self.responses = np.array([_solve(self.cholesky, row) for row in self.free])
        self.responses = self.responses.reshape(self.free.shape)
        self.border = np.linalg.inv(self.free @ self.responses.T)

    def _parts(
        self, block: slice, known: deque[tuple[Array, Array]], slack: float
    ) -> list[tuple[float, Array]]:
        """A large kernel's F' diag F, as a combination of those from earlier steps if possible.

        The diagonal mostly changes only in size, and otherwise within a narrow family.
        """
        diagonal = self.inverse.diagonal[block]
        if known:
            ratios = np.array([shape for shape, _ in known]) / diagonal
            sizes = np.linalg.lstsq(ratios.T, np.ones(len(diagonal)), 1e-6)[0]
            if np.abs(sizes @ ratios - 1).max() <= max(slack, 1e-13):
                diagonal *= sizes @ ratios
                return [(size, gram) for size, (_, gram) in zip(sizes, known)]
        gram = self._gram(np.arange(block.start, block.stop), self.small[:0])
        known.append((diagonal.copy(), gram))
        return [(1.0, gram)]

    def _gram(self, rows: Array, cones: Array) -> Array:
        """Its lower triangle."""
        roots = self.roots[: len(rows) + len(cones)]
        if not len(roots):
            return np.zeros((roots.shape[1],) * 2, order="F")
        _square_roots(self.inverse, self.factors, rows, cones, roots)
        return np.asarray(blas.dsyrk(1.0, roots.T, lower=1))

    def solve(self, r: Array, rho: Array, imbalance: Array) -> tuple[Array, Array, Array]:
        beta = _solve(self.cholesky, rho - _multiply(self.inverse, r) @ self.factors)
        db = self.border @ (self.free @ beta - imbalance)
        beta -= db @ self.responses
        return _multiply(self.inverse, r + self.factors @ beta), db, beta
