"""The linear system of one Newton step, solved in the smaller of its two dimensions.

    P dv - F beta                   = r[:R]
    -free beta                      = r[R:]
    beta / W + dv @ F + db @ free   = rho

The unknowns are the steps dv and db of the coefficients, and beta, which is the step of alpha times
the rows' weights. F is the (R, n) factors, W is diagonal, and P is a `Curvature`.

A step need be only about as accurate as the gap is small, since the next one corrects it. Early
steps use that to save most of the work.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine
from mklbench.solvers.grams import Grams
from mklbench.solvers.interior import curvature
from mklbench.solvers.interior.curvature import Curvature
from mklbench.solvers.linalg import diagonal_of, inverse_of, outer_products, substitute

ROWS_AT_ONCE = 4096
FEW_COEFFICIENTS = 32  # for so few, BLAS spends more on repacking than on the products
# Near the optimum rounding can make the matrix indefinite. Its diagonal is then raised by these
# shares in turn.
BOOSTS = (0.0, 1e-13, 1e-11, 1e-9, 1e-7)
# A kernel keeps Gram matrices of its own if its rank is above both a number and a share of n.
LARGE_RANK, LARGE_SHARE = 16, 1 / 8
GRAMS_KEPT = 3


class System(NamedTuple):
    """The factored system. Only the form by samples uses the last three fields."""

    design: Array  # (R + k, n) F, then the free rows
    weights: Array  # (n,) W
    upper: Array  # the Cholesky factor
    by_samples: bool
    inverse: Curvature  # of P
    responses: Array  # (k, n) the free rows, solved against the matrix
    border: Array  # (k, k) the inverse of their products


@subroutine
def plus(x: Array, size: float, y: Array) -> Array:
    """x + size * y, as a loop, which compiles much faster than NumPy's expression."""
    out = np.empty_like(x)
    for i in range(len(x)):
        out[i] = x[i] + size * y[i]
    return out


@subroutine
def solve(system: System, r: Array, rho: Array, refine: bool) -> tuple[Array, Array]:
    """Solve for x = (dv, db) and beta. To `refine` is to solve again for what rounding leaves."""
    design, weights = system.design, system.weights
    rank = len(r) - len(system.responses)
    x, beta = np.zeros_like(r), np.zeros_like(rho)
    r, missed = r.copy(), rho.copy()  # what is left of the two right sides
    for again in range(2 if refine else 1):
        if again:  # the first equation is taken to hold, and the other two have residuals
            missed = plus(rho, -1.0, x @ design)
            imbalance = design[rank:] @ beta
            for i in range(len(rho)):
                missed[i] -= beta[i] / weights[i]
            for j in range(len(r)):
                r[j] = 0 if j < rank else r[j] + imbalance[j - rank]
        if system.by_samples:  # `more` of beta first, and from that dv
            pushed = curvature.multiply(system.inverse, r[:rank]) @ design[:rank]
            more = substitute(system.upper, plus(missed, -1.0, pushed))
            db = system.border @ plus(r[rank:], 1.0, design[rank:] @ more)
            more = plus(more, -1.0, db @ system.responses)
            dv = curvature.multiply(system.inverse, plus(r[:rank], 1.0, design[:rank] @ more))
            for j in range(len(r)):
                x[j] += dv[j] if j < rank else db[j - rank]
            beta = plus(beta, 1.0, more)
        else:  # x first, and from that beta
            for i in range(len(rho)):
                missed[i] *= weights[i]
            dx = substitute(system.upper, plus(r, 1.0, design @ missed))
            x = plus(x, 1.0, dx)
            df = dx @ design
            for i in range(len(rho)):
                beta[i] += missed[i] - weights[i] * df[i]
    return x, beta


def _cholesky(matrix: Array) -> Array:
    """Factor the lower triangle in its own precision. The factor is upper, and in double."""
    boosts: tuple[float, ...]
    if matrix.itemsize == 4:
        potrf, boosts = lapack.spotrf, BOOSTS[:1]  # on failure the caller turns to double precision
    else:
        potrf, boosts = lapack.dpotrf, BOOSTS
    for boost in boosts:
        if boost:
            diagonal_of(matrix)[:] *= 1 + boost
        factor, failed = potrf(matrix, lower=1, clean=0)
        # A NaN anywhere in the matrix reaches the factor's last entry.
        if not failed and math.isfinite(factor[-1, -1] if len(matrix) else 0):
            return np.asarray(factor.T, dtype=float)
    raise np.linalg.LinAlgError("the Newton system is singular")


@compiled
def _few_products(design: Array, weights: Array) -> Array:
    """The upper triangle of design diag(weights) design', four entries to a pass."""
    last = len(design) - 1
    scaled = np.empty_like(weights)
    gram = np.zeros((len(design), len(design) + 3))  # the last pass may run over
    for j in range(len(design)):
        for i in range(len(scaled)):
            scaled[i] = weights[i] * design[j, i]
        for k in range(j, len(design), 4):
            first, second = design[k], design[min(k + 1, last)]
            third, fourth = design[min(k + 2, last)], design[min(k + 3, last)]
            a = b = c = d = 0.0
            for i in range(len(scaled)):
                x = scaled[i]
                a += x * first[i]
                b += x * second[i]
                c += x * third[i]
                d += x * fourth[i]
            gram[j, k], gram[j, k + 1], gram[j, k + 2], gram[j, k + 3] = a, b, c, d
    return gram[:, : len(design)]


class ByCoefficients:
    """The form that eliminates beta, and leaves R + k unknowns."""

    def __init__(self, design: Array, n_free: int) -> None:
        self.design = design
        self.unused = np.empty((n_free, 0))
        self.weights = np.empty(0)  # those of `gram`, if it may be used again

    def factor(self, p: Curvature, weights: Array, dtype: Any, slack: float) -> System:
        """Factor P + design W design'. This form has no use for `slack`."""
        # Comparing the first weights alone is faster, and mostly decides.
        unchanged = (
            len(self.weights) and weights[0] == self.weights[0] and (weights == self.weights).all()
        )
        if not unchanged:
            # Under a quadratic loss the weights never change, so one exact matrix serves.
            looks_quadratic = weights[0] == weights[-1]
            self.gram = self._gram(weights, float if looks_quadratic else dtype)
        matrix = self.gram.copy(order="F")
        curvature.add_to(matrix.T, p)
        self.weights = np.empty(0)  # if the factorisation fails, `gram` must be formed again
        upper = _cholesky(matrix)
        self.weights = weights
        return System(self.design, weights, upper, False, p, self.unused, self.unused)

    def _gram(self, weights: Array, dtype: Any) -> Array:
        """The lower triangle of design diag(weights) design'."""
        if len(self.design) <= FEW_COEFFICIENTS:
            return _few_products(self.design, weights).T
        roots = np.sqrt(weights)

        def gram_from(first_row: int) -> Array:
            rows = slice(first_row, first_row + ROWS_AT_ONCE)
            return outer_products(np.multiply(self.design[:, rows], roots[rows], dtype=dtype).T)

        total = gram_from(0)
        for first_row in range(ROWS_AT_ONCE, len(weights), ROWS_AT_ONCE):
            total += gram_from(first_row)
        return total


class BySamples:
    """The form that eliminates dv, and leaves n unknowns."""

    def __init__(self, design: Array, n_free: int, ranks: Array) -> None:
        rank = len(design) - n_free
        self.factors, self.free = design[:rank], design[rank:]
        self.design, self.ranks = design, ranks
        self.grams: Grams | None = None

    def factor(self, p: Curvature, weights: Array, dtype: Any, slack: float) -> System:
        """Factor F' P^-1 F + 1 / W, in which P^-1 may be off by the share `slack`."""
        if not self.grams or self.grams.dtype != dtype:
            large = self.ranks > max(LARGE_SHARE * len(weights), LARGE_RANK)
            self.grams = Grams(self.factors, self.ranks, large, memory=GRAMS_KEPT, dtype=dtype)
        inverse = curvature.invert(p)
        # The matrix is built from the rank-one terms of P^-1, its diagonal, and 1 / W.
        matrix = self._gram(inverse, np.flatnonzero(inverse.kappa > 0), dtype)
        subtracted = np.flatnonzero(inverse.kappa < 0)
        if subtracted.size:
            matrix -= self._gram(inverse, subtracted, dtype)
            slack = 0  # what is subtracted must be there exactly
        self.grams.add_to(matrix, inverse.diagonal, slack)
        diagonal_of(matrix)[:] += 1 / weights
        upper = _cholesky(matrix)
        responses = self.free.copy()
        for row in responses:
            substitute(upper, row)
        border = np.ascontiguousarray(inverse_of(self.free @ responses.T))
        return System(self.design, weights, upper, True, inverse, responses, border)

    def _gram(self, inverse: Curvature, cones: Array, dtype: Any) -> Array:
        """The lower triangle of the sum of the cones' rank-one terms in F' P^-1 F, unsigned."""
        roots = np.empty((len(cones), self.factors.shape[1]), dtype)
        curvature.square_roots(inverse, self.factors, cones, roots)
        return outer_products(roots)
