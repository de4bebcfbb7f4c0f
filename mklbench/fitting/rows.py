"""The rows that enter the loss: their targets and weights."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import null_space, orth
from scipy.optimize import linprog

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset
from mklbench.data.exposure import offsets
from mklbench.data.targets import TargetType
from mklbench.fitting.model_spec import ModelSpec, class_weights

HALF_A_ROW = 0.5  # of the other label, for each direction that separates the classes
LARGEST_COEFFICIENT = 1e4  # in the search for such a direction


def row_weights(data: Dataset, model_spec: ModelSpec) -> Array:
    """(n,) The sample weights times the class weights.

    Under "balanced", the class weights give every class the same total.
    """
    weights = np.ones(len(data)) if data.weights is None else data.weights
    if not data.classes:
        return weights
    if model_spec.options.class_weight == "balanced":
        totals = np.bincount(data.target, weights)
        shares = totals[data.target] / totals[totals > 0].mean()
        return np.asarray(weights / np.where(shares > 0, shares, 1))
    by_class = class_weights(model_spec.options, data.classes)
    return np.asarray(weights * np.array(by_class)[data.target]) if by_class else weights


def plain_targets(data: Dataset) -> Array:
    """(outputs, n) Numbers that rise with each output, for what learns without a loss."""
    numbers = data.target_type.numbers(data.target)
    if data.schema.exposure is None:
        return numbers
    exposures = np.exp(offsets(data.samples, data.schema))
    expected = exposures * numbers.sum() / exposures.sum()
    return np.asarray((numbers - expected) / np.sqrt(exposures))


def centred_basis(terms: Array) -> Array:
    """As `basis_of_span`, but of what is left of the terms without their means."""
    centring = np.eye(len(terms))
    centring[:, 0] -= terms.mean(axis=1)
    return np.asarray(orth(centring @ terms, 1e-10).T @ centring)


def basis_of_span(terms: Array) -> Array:
    """(rank, k) Combinations of the (k, n) terms that are independent and span them all.

    Each has the first term, the constant, with a positive sign.
    """
    basis = orth(terms, 1e-10).T
    return np.asarray(basis * np.where(basis[:, :1] < 0, -1, 1))


class LossRows(NamedTuple):
    """The terms of one output's loss."""

    rows: Array  # positions among the training rows
    y: Array
    weights: Array  # sum to 1
    separated: Array  # the rows that the unpenalised terms alone classify beyond doubt


def loss_rows(y: Array, weights: Array, free: Array, target_type: TargetType) -> LossRows:
    """The rows that have weight, given the (k, n) unpenalised terms `free`.

    If those terms separate some rows' classes, or rows without an event, their coefficients would
    be infinite. So such rows enter a second time with the other outcome, as half a row for each
    direction that separates them.
    """
    rows = np.flatnonzero(weights)
    if target_type.is_censored:  # the baseline hazard acts as an intercept
        free = np.vstack([np.ones(len(weights)), free])
    sides = target_type.sides(y[rows])
    separated = rows[:0] if sides is None else rows[_on_their_side(free[:, rows], sides)]

    share = 0.0  # of a separated row's weight, that its copy with the other label gets
    if len(separated):
        # The other rows pin some directions of the coefficients down, and the rest separate.
        others = np.setdiff1d(rows, separated)
        pinned = np.linalg.matrix_rank(free[:, others]) if len(others) else 0
        directions = max(len(free) - pinned, 1)
        share = min(HALF_A_ROW * directions / len(separated), HALF_A_ROW)
    weights = np.append(weights[rows], share * weights[separated])
    y = np.concatenate([y[rows], target_type.contrary(y[separated])]) if share else y[rows]
    return LossRows(np.append(rows, separated), y, weights / weights.sum(), separated)


def _on_their_side(free: Array, sides: Array) -> Array:
    """(n,) Mark the rows that the terms can push to their `sides`, while those of 0 stay put."""
    is_pinned = sides == 0
    if is_pinned.any():
        directions = null_space(free[:, is_pinned] @ free[:, is_pinned].T, rcond=1e-10)
        if not directions.size:
            return np.zeros(len(sides), dtype=bool)
        free = (directions.T @ free).round(8)
    return _are_separated(free * sides)


def _are_separated(signed: Array) -> Array:
    """(n,) Mark the rows that the unpenalised terms alone can classify without error.

    Each column x of the (k, n) `signed` is a row's terms times its label, -1 or +1. A linear
    program finds coefficients b with b.x >= 0 for all rows, and b.x > 0 for as many as possible.
    Those rows are marked.
    """
    terms = len(signed)
    if terms <= 1:
        one_sided = (signed >= 0).all() or (signed <= 0).all()
        return np.asarray(signed.any(axis=0) & one_sided)
    distinct, distinct_of_row = np.unique(signed.round(12), axis=1, return_inverse=True)
    count = distinct.shape[1]
    # The variables are b and a margin for each distinct row. Maximise the sum of the margins,
    # each of which lies between 0 and min(b.x, 1). At the optimum each is 0 or 1.
    result = linprog(
        np.append(np.zeros(terms), -np.ones(count)),
        sparse.hstack([sparse.csr_array(-distinct.T), sparse.eye_array(count)]),
        np.zeros(count),
        bounds=[(-LARGEST_COEFFICIENT, LARGEST_COEFFICIENT)] * terms + [(0, 1)] * count,
    )
    margins = result.x[terms:]
    return np.asarray(margins[distinct_of_row.ravel()] > 0.5)
