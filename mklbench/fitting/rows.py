"""The rows that enter the loss: their targets and weights."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset
from mklbench.fitting.model_spec import ModelSpec, class_weights


def row_weights(data: Dataset, model_spec: ModelSpec) -> Array:
    """Sample weights times class weights."""
    weights = np.ones(len(data)) if data.weights is None else data.weights
    if data.classes and model_spec.options.class_weight == "balanced":
        totals = np.bincount(data.target, weights)
        shares = totals[data.target] / totals[totals > 0].mean()
        return np.asarray(weights / np.where(shares > 0, shares, 1))
    if data.classes and (by_class := class_weights(model_spec.options, data.classes)):
        return np.asarray(weights * np.array(by_class)[data.target])
    return weights


class LossRows(NamedTuple):
    """The terms of one output's loss."""

    rows: Array  # positions among the training rows
    y: Array
    weights: Array  # sum to 1
    separated: Array  # the rows that the unpenalised terms alone classify beyond doubt


def loss_rows(y: Array, weights: Array, free: Array, classes: bool) -> LossRows:
    """Separated rows enter a second time with the other label, as half a row for each direction
    that separates them. Without that their coefficients would be infinite.
    """
    rows = np.flatnonzero(weights)
    separated = rows[_separated(free[:, rows] * y[rows])] if classes else rows[:0]
    share = 0.0
    if len(separated):
        others = np.setdiff1d(rows, separated)
        pinned = np.linalg.matrix_rank(free[:, others]) if len(others) else 0
        share = 0.5 * max(len(free) - pinned, 1) / len(separated)
    weights = np.append(weights[rows], min(share, 0.5) * weights[separated])
    y = np.append(y[rows], -y[separated])
    return LossRows(np.append(rows, separated), y, weights / weights.sum(), separated)


def _separated(signed: Array) -> Array:
    """(n,) The columns x with b.x > 0, for the b that makes most so and leaves none negative."""
    k, n = signed.shape
    if k <= 1:
        one_sided = (signed >= 0).all() or (signed <= 0).all()
        return np.asarray(signed.any(axis=0) & one_sided)
    distinct, owners = np.unique(signed.round(12), axis=1, return_inverse=True)
    n = distinct.shape[1]
    result = linprog(
        np.append(np.zeros(k), -np.ones(n)),
        sparse.hstack([sparse.csr_array(-distinct.T), sparse.eye_array(n)]),
        np.zeros(n),
        bounds=[(-1e4, 1e4)] * k + [(0, 1)] * n,
    )
    return np.asarray(result.x[k:][owners.ravel()] > 0.5)
