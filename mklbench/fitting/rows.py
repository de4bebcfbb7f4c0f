"""The rows that enter the loss: their targets and weights."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import orth
from scipy.optimize import linprog

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset
from mklbench.fitting.model_spec import ModelSpec, class_weights

HALF_A_ROW = 0.5  # of the other label, for each direction that separates the classes
LARGEST_COEFFICIENT = 1e4  # in the search for such a direction


def row_weights(data: Dataset, model_spec: ModelSpec) -> Array:
    """(n,) The sample weights times the class weights."""
    weights = np.ones(len(data)) if data.weights is None else data.weights
    if not data.classes:
        return weights
    if model_spec.options.class_weight == "balanced":
        totals = np.bincount(data.target, weights)
        shares = totals[data.target] / totals[totals > 0].mean()
        return np.asarray(weights / np.where(shares > 0, shares, 1))
    by_class = class_weights(model_spec.options, data.classes)
    return np.asarray(weights * np.array(by_class)[data.target]) if by_class else weights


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


def loss_rows(y: Array, weights: Array, free: Array, is_classes: bool) -> LossRows:
    """The rows that have weight, given the (k, n) unpenalised terms `free`.

    If those terms separate some rows' classes, their coefficients would be infinite. So such rows
    enter a second time with the other label, as half a row for each direction that separates them.
    """
    rows = np.flatnonzero(weights)
    separated = rows[_are_separated(free[:, rows] * y[rows])] if is_classes else rows[:0]
    share = 0.0
    if len(separated):
        others = np.setdiff1d(rows, separated)
        pinned = np.linalg.matrix_rank(free[:, others]) if len(others) else 0
        directions = max(len(free) - pinned, 1)
        share = min(HALF_A_ROW * directions / len(separated), HALF_A_ROW)
    weights = np.append(weights[rows], share * weights[separated])
    y = np.append(y[rows], -y[separated])
    return LossRows(np.append(rows, separated), y, weights / weights.sum(), separated)


def _are_separated(signed: Array) -> Array:
    """(n,) Marks the columns x with b.x > 0, for the b that makes most so and none negative."""
    terms = len(signed)
    if terms <= 1:
        one_sided = (signed >= 0).all() or (signed <= 0).all()
        return np.asarray(signed.any(axis=0) & one_sided)
    distinct, owners = np.unique(signed.round(12), axis=1, return_inverse=True)
    count = distinct.shape[1]
    # Maximise the sum of the margins, each of which lies between 0 and min(b.x, 1).
    result = linprog(
        np.append(np.zeros(terms), -np.ones(count)),
        sparse.hstack([sparse.csr_array(-distinct.T), sparse.eye_array(count)]),
        np.zeros(count),
        bounds=[(-LARGEST_COEFFICIENT, LARGEST_COEFFICIENT)] * terms + [(0, 1)] * count,
    )
    margins = result.x[terms:]
    return np.asarray(margins[owners.ravel()] > 0.5)
