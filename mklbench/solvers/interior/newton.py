"""The linear system of one Newton step, solved in the smaller of its two dimensions.

    P dv - F beta                   = r
    beta / W + dv @ F + db @ free   = rho
    free beta                       = imbalance

F is (R, n), W is diagonal, and P is a `Curvature`. A step need be only about as accurate as the
gap is small, since the next one corrects it. Early steps use that to save most of the work.
"""

from collections import deque
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from mklbench.core.arrays import Array
from mklbench.solvers.interior import curvature
from mklbench.solvers.interior.curvature import Curvature


class _Cholesky:
    """Of the lower triangle, in the matrix's own precision."""

    def __init__(self, matrix: Array) -> None:
        self.trsv = blas.strsv if matrix.dtype == np.float32 else blas.dtrsv
        potrf = lapack.spotrf if matrix.dtype == np.float32 else lapack.dpotrf
        diagonal = np.einsum("ii->i", matrix)
        # Near the optimum rounding can make it indefinite.
        for boost in (0.0,) if matrix.dtype == np.float32 else (1e-15, 1e-13, 1e-11, 1e-9, 1e-7):
            diagonal *= 1 + boost
            self.factor, failed = potrf(matrix, lower=1, clean=0)
            if not failed and np.isfinite(self.factor.diagonal()).all():
                return
        raise np.linalg.LinAlgError("the Newton system is singular")

    def solve(self, right: Array) -> Array:
        if not len(right):
            return right
        half = self.trsv(self.factor, right, lower=1)
        return np.asarray(self.trsv(self.factor, half, lower=1, trans=1), dtype=float)


def _syrk(dtype: Any) -> Any:
    return blas.ssyrk if dtype == np.float32 else blas.dsyrk


class ByCoefficients:
    """Eliminate beta, leaving R + k unknowns."""

    def __init__(self, design: Array, k: int) -> None:
        self.design, self.rank = design, len(design) - k
        self.weights = np.empty(0)

    def factor(self, p: Curvature, weights: Array, dtype: Any, slack: float) -> None:
        if not np.array_equal(weights, self.weights):
            constant = weights.min() == weights.max()  # a quadratic loss, where it is formed once
            dtype = np.float64 if constant else dtype
            self.gram = np.zeros((len(self.design),) * 2, dtype, order="F")
            for at in range(0, len(weights) if len(self.design) else 0, 4096):
                rows = slice(at, at + 4096)
                part = np.multiply(self.design[:, rows], np.sqrt(weights[rows]), dtype=dtype)
                _syrk(dtype)(1.0, part.T, 1.0, self.gram, trans=1, lower=1, overwrite_c=1)
        matrix, self.weights = self.gram.copy(order="F"), np.empty(0)
        curvature.add_to(matrix, p)
        self.cholesky, self.weights = _Cholesky(matrix), weights

    def solve(self, r: Array, rho: Array, imbalance: Array) -> tuple[Array, Array, Array]:
        """(dv, db, beta)"""
        right = self.design @ (self.weights * rho) + np.concatenate([r, -imbalance])
        step = self.cholesky.solve(right)
        return step[: self.rank], step[self.rank :], self.weights * (rho - step @ self.design)


class BySamples:
    """Eliminate dv, leaving n unknowns."""

    def __init__(self, design: Array, k: int, ranks: Array) -> None:
        self.factors, self.free = design[: len(design) - k], design[len(design) - k :]
        ends, large = np.cumsum(ranks), ranks > max(design.shape[1] / 8, 16)
        # Each large kernel's rows are one block, and all other rows together are another.
        blocks = [np.arange(end - rank, end) for end, rank in zip(ends[large], ranks[large])]
        self.blocks = [
            rows for rows in (*blocks, np.flatnonzero(~np.repeat(large, ranks))) if len(rows)
        ]
        self.memories = [3] * len(blocks) + [1]
        self.dtype: Any = None

    def factor(self, p: Curvature, weights: Array, dtype: Any, slack: float) -> None:
        """P's inverse may be off by the share `slack`."""
        if dtype != self.dtype:
            self.dtype = dtype
            self.known = [deque[tuple[Array, Array]](maxlen=size) for size in self.memories]
        self.inverse = inverse = curvature.invert(p)
        none = np.empty(0, dtype=int)
        matrix = self._gram(none, np.flatnonzero(inverse.kappa > 0))
        if (stiff := np.flatnonzero(inverse.kappa < 0)).size:
            matrix -= self._gram(none, stiff)
            slack = 0  # what is subtracted must be there exactly
        axpy = blas.saxpy if dtype == np.float32 else blas.daxpy
        for rows, known in zip(self.blocks, self.known):
            for size, gram in self._parts(rows, known, slack):
                axpy(gram.ravel("K"), matrix.ravel("K"), a=size)
        np.einsum("ii->i", matrix)[:] += 1 / weights
        self.cholesky = _Cholesky(matrix)
        responses = [self.cholesky.solve(row) for row in self.free]
        self.responses = np.array(responses).reshape(self.free.shape)
        self.border = np.linalg.inv(self.free @ self.responses.T)

    def _parts(
        self, rows: Array, known: deque[tuple[Array, Array]], slack: float
    ) -> list[tuple[float, Array]]:
        """A block's F' diag F, as a combination of those from earlier steps if possible.

        A kernel's diagonal mostly changes only in size, and otherwise within a narrow family.
        """
        diagonal = self.inverse.diagonal[rows]
        if known and np.isfinite(diagonal).all() and diagonal.all():
            ratios = np.array([shape for shape, _ in known]) / diagonal
            if len(known) == 1:
                sizes = np.array([2 / (ratios.min() + ratios.max())])
            else:
                sizes = np.linalg.lstsq(ratios.T, np.ones(len(rows)), 1e-3)[0]
            if np.abs(sizes @ ratios - 1).max() <= max(slack, 1e-13):
                self.inverse.diagonal[rows] *= sizes @ ratios
                return [(size, gram) for size, (_, gram) in zip(sizes, known)]
        known.append((diagonal, self._gram(rows, rows[:0])))
        return [(1.0, known[-1][1])]

    def _gram(self, rows: Array, cones: Array) -> Array:
        """The lower triangle of these rows' and cones' part of F' P^-1 F."""
        roots = np.empty((len(rows) + len(cones), self.factors.shape[1]), self.dtype)
        if not len(roots):
            return np.zeros((roots.shape[1],) * 2, self.dtype, order="F")
        curvature.square_roots(self.inverse, self.factors, rows, cones, roots)
        return np.asarray(_syrk(self.dtype)(1.0, roots.T, lower=1))

    def solve(self, r: Array, rho: Array, imbalance: Array) -> tuple[Array, Array, Array]:
        beta = self.cholesky.solve(rho - curvature.multiply(self.inverse, r) @ self.factors)
        db = self.border @ (self.free @ beta - imbalance)
        beta -= db @ self.responses
        return curvature.multiply(self.inverse, r + self.factors @ beta), db, beta
