"""From a classifier's outputs to probabilities, learnt on held-out rows.

The log loss that is left does not depend on the scale of the outputs, so tuning goes by it. The
raw loss would also pay for shrinkage, and prefer a constant or a fit that keeps every kernel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled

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

    def ranking_scores(self, outputs: Array) -> Array:
        """`scores` as a metric needs them, so that each class's rank the rows by its probability.

        Among three classes or more, a row's scores can all be raised at no change to those.
        """
        scores = self.scores(outputs)
        return scores if scores.shape[1] == 1 else self.log_probabilities(scores)

    def log_probabilities(self, scores: Array) -> Array:
        """(n, classes)"""
        return _log_softmax(self.temperature * _logits(scores))


class HeldOut(NamedTuple):
    outputs: Array  # (n, outputs) of a fit that never saw these rows
    target: Array  # (n,) class numbers
    weights: Array  # (n,)


def calibrate(folds: Sequence[HeldOut]) -> tuple[Callable[[], Calibration], list[Calibration]]:
    """What makes the calibration for the final fit, and the one by which to judge each fold."""
    rows = _pooled(folds)
    plain = _tempered(rows)
    judges, chosen = [plain] * len(folds), None
    if rows.outputs.shape[1] == 1 or len(folds) < 2:
        return lambda: plain, judges
    # A blend has many parameters, so each fold is judged by one that the other folds made.
    others = [_pooled([*folds[:k], *folds[k + 1 :]]) for k in range(len(folds))]
    for ridge in RIDGES:
        trials = [_blended(rest, ridge, judge) for rest, judge in zip(others, judges)]
        if _total(trials, folds) > (1 - WORTH_BLENDING) * _total(judges, folds):
            break
        judges, chosen = trials, ridge
    return lambda: plain if chosen is None else _blended(rows, chosen, judges[0]), judges


def log_losses(calibration: Calibration, rows: HeldOut) -> Array:
    """(n,)"""
    logs = calibration.log_probabilities(calibration.scores(rows.outputs))
    return np.asarray(-logs[np.arange(len(logs)), rows.target])


def _total(calibrations: Sequence[Calibration], folds: Sequence[HeldOut]) -> float:
    return float(sum(rows.weights @ log_losses(c, rows) for c, rows in zip(calibrations, folds)))


def _pooled(folds: Sequence[HeldOut]) -> HeldOut:
    return HeldOut(*map(np.concatenate, zip(*folds)))


def _logits(scores: Array) -> Array:
    return np.concatenate([np.zeros(scores.shape), scores], 1) if scores.shape[1] == 1 else scores


def _log_softmax(logits: Array) -> Array:
    """With the classes first, since reductions over a short last axis are slow."""
    shifted = np.array(logits.T, order="C")
    shifted -= shifted.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted.T


def _observed(logits: Array, rows: HeldOut) -> float:
    """The weighted sum of the true classes' logits, under Platt's softened targets. They keep the
    fit finite when no row is misclassified.
    """
    n, classes = logits.shape
    doubt = (1 / (np.bincount(rows.target) + 2) / (classes - 1) ** 2)[rows.target]
    own = logits[np.arange(n), rows.target]
    return float(rows.weights.dot(own + doubt * (logits.dot(np.ones(classes)) - classes * own)))


@compiled
def _temperature(logits: Array, weights: Array, observed: float) -> float:
    """At which the expected logit is the observed one, by Newton's method within a bracket."""
    temperature, low, high = 0.0, 0.0, np.inf
    for _ in range(50):
        slope, curvature, count = -observed, 0.0, 0.0
        for i in range(len(logits)):
            top, total, first, second = -np.inf, 0.0, 0.0, 0.0
            for logit in logits[i]:
                top = max(top, logit)
            for logit in logits[i]:
                chance, below = np.exp(temperature * (logit - top)), logit - top
                total, first, second = (
                    total + chance,
                    first + chance * below,
                    second + chance * below**2,
                )
            slope += weights[i] * (top + first / total)
            curvature += weights[i] * (second / total - (first / total) ** 2)
            count += weights[i]
        if not curvature > 0 or slope**2 < 1e-9 * curvature * count:
            break
        low, high = (temperature, high) if slope < 0 else (low, temperature)
        if high == 0:
            break
        newton = temperature - slope / curvature
        temperature = newton if low < newton < high else (low + high) / 2
    return temperature


def _tempered(rows: HeldOut) -> Calibration:
    """No intercept is fitted, so the predicted classes stay those of the outputs."""
    logits, outputs = _logits(rows.outputs), rows.outputs.shape[1]
    temperature = _temperature(np.ascontiguousarray(logits), rows.weights, _observed(logits, rows))
    # Outputs that rank the held-out rows backwards still decide the class, with no confidence.
    least = 1e-3 / (np.abs(logits).max() or 1)
    return Calibration(np.eye(outputs), np.zeros(outputs), float(max(temperature, least)))


def _blended(rows: HeldOut, ridge: float, start: Calibration) -> Calibration:
    """Multinomial regression on the outputs. The ridge pulls it towards a multiple of them."""
    n, classes = rows.outputs.shape
    centre = rows.outputs.mean(axis=0)
    size = float(np.std(rows.outputs - centre)) or 1.0
    design = np.column_stack([(rows.outputs - centre) / size, np.ones(n)])
    # Reductions over a short last axis are slow, so the classes come first.
    own, identity = np.ascontiguousarray(rows.outputs.T) / size, np.eye(classes)
    weights = rows.weights / rows.weights.sum()
    observed = identity[:, rows.target] * weights
    ridges = np.append(RIDGES[1], np.full(classes * (classes + 1), ridge)) / n

    def objective(x: Array) -> tuple[float, Array]:
        logits = x[0] * own + (design @ x[1:].reshape(classes + 1, classes)).T
        logits -= logits.max(axis=0)
        totals = (chances := np.exp(logits)).sum(axis=0)
        errors, gradient = chances * (weights / totals) - observed, ridges * x
        value = gradient @ x / 2 + weights @ np.log(totals) - np.vdot(observed, logits)
        gradient[0] += np.vdot(errors, own)
        gradient[1:] += (design.T @ errors.T).ravel()
        return float(value), gradient

    first = np.zeros(len(ridges))
    first[0] = start.temperature * size * np.trace(start.blend) / classes
    x = minimize(objective, first, jac=True, method="L-BFGS-B", options={"ftol": 1e-5}).x
    mixing = x[1:].reshape(classes + 1, classes)
    return Calibration(
        (x[0] * identity + mixing[:-1]) / size, mixing[-1] - centre @ mixing[:-1] / size, 1.0
    )
