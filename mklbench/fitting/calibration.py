"""From a classifier's outputs to probabilities, learnt on held-out rows.

The log loss that is left does not depend on the scale of the outputs, so tuning goes by it. The
raw loss would also pay for shrinkage, and prefer a constant or a fit that keeps every kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from mklbench.core.arrays import Array

# Ridges on the blend of the classes' outputs. Each is tried if the one before it helped.
RIDGES = (3.0, 0.1, 0.003)
WORTH_BLENDING = 0.03  # the share of the log loss that a looser blend must save


@dataclass(frozen=True, eq=False)
class Calibration:
    """The scores are outputs @ blend + offset, and the log-odds are `temperature` times those.

    Each class is fitted against the rest, so a class that lies between two others has a weak
    output. Blending lets it draw on theirs. With two classes the blend is the identity.
    """

    blend: Array  # (outputs, outputs)
    offset: Array  # (outputs,)
    temperature: float

    def scores(self, outputs: Array) -> Array:
        return np.asarray(outputs @ self.blend + self.offset)

    def log_probabilities(self, scores: Array) -> Array:
        """(n, classes)"""
        return _log_softmax(self.temperature * _logits(scores))


class HeldOut(NamedTuple):
    outputs: Array  # (n, outputs) of a fit that never saw these rows
    target: Array  # (n,) class numbers
    weights: Array  # (n,)


def calibrate(folds: Sequence[HeldOut]) -> tuple[Calibration, list[Calibration]]:
    """The calibration for the final fit, and the one by which to judge each fold."""
    rows = _pooled(folds)
    plain = _tempered(rows)
    judges, chosen = [plain] * len(folds), None
    if rows.outputs.shape[1] == 1 or len(folds) < 2:
        return plain, judges
    # A blend has many parameters, so each fold is judged by one that the other folds made.
    others = [_pooled([*folds[:k], *folds[k + 1 :]]) for k in range(len(folds))]
    for ridge in RIDGES:
        trials = [_blended(rest, ridge, judge) for rest, judge in zip(others, judges)]
        if _total(trials, folds) > (1 - WORTH_BLENDING) * _total(judges, folds):
            break
        judges, chosen = trials, ridge
    return plain if chosen is None else _blended(rows, chosen, judges[0]), judges


def log_losses(calibration: Calibration, rows: HeldOut) -> Array:
    """(n,)"""
    logs = calibration.log_probabilities(calibration.scores(rows.outputs))
    return np.asarray(-logs[np.arange(len(logs)), rows.target])


def _total(calibrations: Sequence[Calibration], folds: Sequence[HeldOut]) -> float:
    return float(sum(rows.weights @ log_losses(c, rows) for c, rows in zip(calibrations, folds)))


def _pooled(folds: Sequence[HeldOut]) -> HeldOut:
    return HeldOut(*map(np.concatenate, zip(*folds)))


def _logits(scores: Array) -> Array:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def _log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def _softened(rows: HeldOut, classes: int) -> Array:
    """(n, classes) Platt's targets, which keep the fit finite when no row is misclassified."""
    doubt = 1 / (np.bincount(rows.target)[rows.target, None] + 2) / (classes - 1) ** 2
    own = rows.target[:, None] == np.arange(classes)
    return np.where(own, 1 - (classes - 1) * doubt, doubt)


def _tempered(rows: HeldOut) -> Calibration:
    """No intercept is fitted, so the predicted classes stay those of the outputs."""
    logits, outputs = _logits(rows.outputs), rows.outputs.shape[1]
    observed = rows.weights @ (_softened(rows, logits.shape[1]) * logits).sum(axis=1)
    # Reductions over a short last axis are slow, so the classes come first.
    logits = np.ascontiguousarray(logits.T)
    top = logits.max(axis=0)
    temperature, low, high = 0.0, 0.0, np.inf
    for _ in range(50):
        chances = np.exp(temperature * (logits - top))
        chances /= chances.sum(axis=0)
        expected = (chances * logits).sum(axis=0)
        slope = rows.weights @ expected - observed
        curvature = rows.weights @ (chances * (logits - expected) ** 2).sum(axis=0)
        if not curvature > 0 or slope**2 < 1e-9 * curvature * rows.weights.sum():
            break
        low, high = (temperature, high) if slope < 0 else (low, temperature)
        if high == 0:
            break
        newton = temperature - slope / curvature
        temperature = newton if low < newton < high else (low + high) / 2
    # Outputs that rank the held-out rows backwards still decide the class, with no confidence.
    least = 1e-3 / (np.abs(logits).max() or 1)
    return Calibration(np.eye(outputs), np.zeros(outputs), float(max(temperature, least)))


def _blended(rows: HeldOut, ridge: float, start: Calibration) -> Calibration:
    """Multinomial regression on the outputs. The ridge pulls it towards a multiple of them."""
    n, classes = rows.outputs.shape
    centre = rows.outputs.mean(axis=0)
    size = float(np.std(rows.outputs - centre)) or 1.0
    design = np.column_stack([(rows.outputs - centre) / size, np.ones(n)])
    own, identity = rows.outputs / size, np.eye(classes)
    targets, weights = identity[rows.target], (rows.weights / rows.weights.sum())[:, None]
    ridges = np.append(RIDGES[1], np.full(classes * (classes + 1), ridge)) / n

    def objective(x: Array) -> tuple[float, Array]:
        mixing = x[1:].reshape(classes + 1, classes)
        logs = _log_softmax(x[0] * own + design @ mixing)
        errors = weights * (np.exp(logs) - targets)
        value = ridges @ x**2 / 2 - np.sum(weights * targets * logs)
        return float(value), np.append(np.sum(errors * own), design.T @ errors) + ridges * x

    first = np.zeros(len(ridges))
    first[0] = start.temperature * size * np.trace(start.blend) / classes
    x = minimize(objective, first, jac=True, method="L-BFGS-B", options={"ftol": 1e-5}).x
    mixing = x[1:].reshape(classes + 1, classes)
    return Calibration(
        (x[0] * identity + mixing[:-1]) / size, mixing[-1] - centre @ mixing[:-1] / size, 1.0
    )
