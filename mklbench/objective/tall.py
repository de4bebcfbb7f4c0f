"""A problem with far more rows than coefficients, whose factors are held in single precision.

Every sum over the rows is still taken in double precision, so the certificate is as exact as any.
"""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.loops import add, dot
from mklbench.core.threads import in_parallel, row_blocks
from mklbench.objective.problem import Problem

ROWS_PER_COEFFICIENT = 1.5  # that make a problem tall
PASS_ROWS = 8192  # so many outputs stay in the processor's cache while all factors pass


@compiled
def _add_outputs(f: Array, v: Array, factors: Array, start: int, stop: int) -> None:
    """Add v @ factors to f, on the rows from `start` to `stop`."""
    for j in range(len(v)):
        if v[j]:
            add(f[start:stop], v[j], factors[j, start:stop])


@compiled
def _products(factors: Array, x: Array, start: int, stop: int) -> Array:
    """The part of factors @ x that comes from the rows from `start` to `stop`."""
    products = np.empty(len(factors))
    for j in range(len(factors)):
        products[j] = dot(factors[j, start:stop], x[start:stop])
    return products


@compiled
def _scale_columns(factors: Array, columns: Array, sizes: Array, out: Array) -> None:
    """Fill the first rows of `out` with factors[:, columns] * sizes."""
    for j in range(len(factors)):
        for i in range(len(columns)):
            out[j, i] = sizes[i] * factors[j, columns[i]]


@dataclass(frozen=True, eq=False)
class TallProblem(Problem):
    """A smooth loss on many rows. A solver that does not list this kind gets it `in_double`."""

    def predict(self, v: Array, b: Array) -> Array:
        f, v = b.dot(self.free), self.spectra.coefficients(v)

        def fill(rows: slice) -> None:
            _add_outputs(f, v, self.factors, rows.start, rows.stop)

        list(in_parallel(fill, self._passes))
        return np.asarray(f)

    def correlations(self, alpha: Array) -> Array:
        weighted = self.weights * alpha

        def part(rows: slice) -> Array:
            return _products(self.factors, weighted, rows.start, rows.stop)

        return np.asarray(sum(in_parallel(part, self._passes)))

    def hessian(self, curvature: Array, dtype: Any) -> Array:
        """The Hessian in (v, b) of a risk that has this (n,) curvature in the outputs.

        Each block of rows is multiplied out in the precision `dtype`.
        """
        rows = np.flatnonzero(curvature)
        roots = np.sqrt(curvature[rows])
        size = len(self.factors) + len(self.free)

        def part(block: slice) -> Array:
            design = np.empty((size, block.stop - block.start), dtype)
            _scale_columns(self.factors, rows[block], roots[block], design)
            design[len(self.factors) :] = self.free[:, rows[block]] * roots[block]
            return np.asarray(design @ design.T)

        total = np.zeros((size, size))
        for more in in_parallel(part, row_blocks(len(rows))):
            total += more
        return total

    @cached_property
    def _passes(self) -> list[slice]:
        return row_blocks(len(self.weights), PASS_ROWS)


@dataclass(frozen=True, eq=False)
class ReducedProblem(Problem):
    """The few rows of equal weight that stand for a tall problem's, under the squared loss."""

    # (R + k, R + k) The inner products of the factors and the free rows, which are known already.
    products: Array = field(kw_only=True)


def is_tall(problem: Problem) -> bool:
    """Whether a plain problem had better be a `TallProblem`."""
    size, n = problem.factors.shape
    has_the_shape = problem.factors.dtype == np.float32 and n >= ROWS_PER_COEFFICIENT * size
    return has_the_shape and problem.has_derivatives and problem.is_smooth


def in_double(problem: Problem) -> Problem:
    """The same problem with its factors in double precision, and so not a tall one."""
    if problem.factors.dtype == np.float64:
        return problem
    parts = {part.name: getattr(problem, part.name) for part in fields(problem)}
    parts["factors"] = problem.kept("in double", lambda: problem.factors.astype(float))
    kind = Problem if isinstance(problem, TallProblem) else type(problem)
    return kind(**parts)
