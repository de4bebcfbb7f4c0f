"""From a classifier's outputs to probabilities, learnt on held-out rows.

The log loss that is left does not depend on the scale of the outputs, so tuning goes by it. The
raw loss would also pay for shrinkage, and prefer a constant or a fit that keeps every kernel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled

# Ridges on the blend of the classes' outputs. Each is tried if the one before it helped.
RIDGES = (3.0, 0.1, 0.003)
WORTH_BLENDING = 0.03  # the share of the log loss that a looser blend must save
MULTIPLE_RIDGE = 0.1  # on the multiple of the outputs that a blend is pulled towards
BLEND_TOL = 1e-5  # a blend is found when its loss falls by less than this share in a step
NEWTON_STEPS, NEWTON_TOL = 50, 1e-9  # for the temperature; the tolerance is on the fall in loss
BLEND_ROWS = 500  # that a lone fold needs for a blend
LEAST_LOG_ODDS = 1e-3  # the temperature leaves the most confident row at least these


@dataclass(frozen=True, eq=False)
class Calibration:
    """A map from a classifier's outputs to probabilities.

    The scores are outputs @ blend + offset, and the log-odds are `temperature` times those.

    Each class is fitted against the rest, so a class that lies between two others has a weak
    output. Blending lets it draw on theirs. With two classes the blend is the identity.
    """

    blend: Array  # (outputs, outputs)
    offset: Array  # (outputs,)
    temperature: float

    def scores(self, outputs: Array) -> Array:
        """(n, outputs) The blended outputs."""
        return np.asarray(outputs @ self.blend + self.offset)

    def ranking_scores(self, outputs: Array) -> Array:
        """The scores for a metric, whose columns rank the rows by each class's probability.

        Among three classes or more, a row's scores can all be raised at no change to those.
        """
        scores = self.scores(outputs)
        return scores if scores.shape[1] == 1 else self.log_probabilities(scores)

    def log_probabilities(self, scores: Array) -> Array:
        """(n, classes) The logarithm of each class's probability."""
        return _log_softmax(self.temperature * _logits(scores))


class HeldOut(NamedTuple):
    """A fit's outputs on the held-out rows of a fold, with those rows' classes and weights."""

    outputs: Array  # (n, outputs) of a fit that never saw these rows
    target: Array  # (n,) class numbers
    weights: Array  # (n,)


def calibrate(folds: Sequence[HeldOut]) -> tuple[Callable[[], Calibration], list[Calibration]]:
    """Learn calibrations from the folds' held-out outputs.

    Returns a function that makes the one for the final fit, and the one to judge each fold by.
    """
    pooled = _pooled(folds)
    plain = _tempered(pooled)
    judges = [plain] * len(folds)
    is_lone = len(folds) == 1
    if pooled.outputs.shape[1] == 1 or (is_lone and len(pooled.target) < BLEND_ROWS):
        return (lambda: plain), judges
    if is_lone:
        # Its halves choose how far to blend. So many rows hardly flatter the blend that they make.
        halves = [HeldOut(*(values[first::2] for values in pooled)) for first in (0, 1)]
        make, _ = calibrate(halves)
        blend = make()
        return (lambda: blend), [blend]
    # A blend has many parameters, so each fold is judged by one that the other folds made.
    others = [_pooled([*folds[:k], *folds[k + 1 :]]) for k in range(len(folds))]
    chosen_ridge = None
    for ridge in RIDGES:
        trials = [_blended(rest, ridge, judge) for rest, judge in zip(others, judges)]
        if _total(trials, folds) > (1 - WORTH_BLENDING) * _total(judges, folds):
            break
        judges = trials
        chosen_ridge = ridge
    if chosen_ridge is None:
        return (lambda: plain), judges
    return partial(_blended, pooled, chosen_ridge, judges[0]), judges


def log_losses(calibration: Calibration, held_out: HeldOut) -> Array:
    """(n,) The log loss of each held-out row."""
    logs = calibration.log_probabilities(calibration.scores(held_out.outputs))
    return np.asarray(-logs[np.arange(len(logs)), held_out.target])


def _total(calibrations: Sequence[Calibration], folds: Sequence[HeldOut]) -> float:
    """Add up the weighted log losses of the folds, each under its own calibration."""
    return float(
        sum(held_out.weights @ log_losses(c, held_out) for c, held_out in zip(calibrations, folds))
    )


def _pooled(folds: Sequence[HeldOut]) -> HeldOut:
    return HeldOut(*map(np.concatenate, zip(*folds)))


def _logits(scores: Array) -> Array:
    """(n, classes) Give each class a column. A lone score is the second class's against 0."""
    return np.concatenate([np.zeros(scores.shape), scores], 1) if scores.shape[1] == 1 else scores


def _log_softmax(logits: Array) -> Array:
    """(n, classes) Turn logits into logarithms of probabilities."""
    # Reductions over a short last axis are slow, so the classes come first.
    shifted = np.array(logits.T, order="C")
    shifted -= shifted.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted.T


def _observed(logits: Array, held_out: HeldOut) -> float:
    """The weighted sum of the true classes' logits, under Platt's softened targets.

    Those keep the fit finite when no row is misclassified.
    """
    n, classes = logits.shape
    doubt = (1 / (np.bincount(held_out.target) + 2) / (classes - 1) ** 2)[held_out.target]
    own = logits[np.arange(n), held_out.target]
    others_less_own = logits.dot(np.ones(classes)) - classes * own
    return float(held_out.weights.dot(own + doubt * others_less_own))


@compiled
def _temperature(logits: Array, weights: Array, observed: float) -> float:
    """Find the temperature at which the expected logit is the observed one.

    That minimises the log loss. It uses Newton's method within a bracket.
    """
    temperature = 0.0
    low, high = 0.0, np.inf
    for _ in range(NEWTON_STEPS):
        slope = -observed
        curvature = count = 0.0
        for i in range(len(logits)):
            top = -np.inf
            for logit in logits[i]:
                top = max(top, logit)
            # The moments of the row's logits, measured from the top one so that none overflows.
            total = first = second = 0.0
            for logit in logits[i]:
                below = logit - top
                chance = np.exp(temperature * below)
                total += chance
                first += chance * below
                second += chance * below**2
            slope += weights[i] * (top + first / total)
            curvature += weights[i] * (second / total - (first / total) ** 2)
            count += weights[i]
        if not curvature > 0 or slope**2 < NEWTON_TOL * curvature * count:
            break
        if slope < 0:
            low = temperature
        else:
            high = temperature
        if high == 0:
            break
        newton = temperature - slope / curvature
        temperature = newton if low < newton < high else (low + high) / 2
    return temperature


def _tempered(held_out: HeldOut) -> Calibration:
    """Fit only a temperature. With no intercept, the predicted classes stay the outputs' own."""
    logits = _logits(held_out.outputs)
    outputs = held_out.outputs.shape[1]
    temperature = _temperature(
        np.ascontiguousarray(logits), held_out.weights, _observed(logits, held_out)
    )
    # Outputs that rank the held-out rows backwards still decide the class, with no confidence.
    least = LEAST_LOG_ODDS / (np.abs(logits).max() or 1)
    return Calibration(np.eye(outputs), np.zeros(outputs), float(max(temperature, least)))


def _blended(held_out: HeldOut, ridge: float, start: Calibration) -> Calibration:
    """Fit a multinomial regression on the outputs, with a ridge towards a multiple of them."""
    n, classes = held_out.outputs.shape
    centre = held_out.outputs.mean(axis=0)
    size = float(np.std(held_out.outputs - centre)) or 1.0
    design = np.column_stack([(held_out.outputs - centre) / size, np.ones(n)])
    # Reductions over a short last axis are slow, so the classes come first.
    own = np.ascontiguousarray(held_out.outputs.T) / size
    identity = np.eye(classes)
    weights = held_out.weights / held_out.weights.sum()
    observed = identity[:, held_out.target] * weights
    # x[0] is the multiple of the outputs, and the rest of x the coefficients of the design.
    ridges = np.append(MULTIPLE_RIDGE, np.full(classes * (classes + 1), ridge)) / n

    def objective(x: Array) -> tuple[float, Array]:
        logits = x[0] * own + (design @ x[1:].reshape(classes + 1, classes)).T
        logits -= logits.max(axis=0)
        chances = np.exp(logits)
        totals = chances.sum(axis=0)
        errors = chances * (weights / totals) - observed
        gradient = ridges * x
        value = gradient @ x / 2 + weights @ np.log(totals) - np.vdot(observed, logits)
        gradient[0] += np.vdot(errors, own)
        gradient[1:] += (design.T @ errors.T).ravel()
        return float(value), gradient

    first = np.zeros(len(ridges))
    first[0] = start.temperature * size * np.trace(start.blend) / classes
    x = minimize(objective, first, jac=True, method="L-BFGS-B", options={"ftol": BLEND_TOL}).x
    mixing = x[1:].reshape(classes + 1, classes)
    blend = (x[0] * identity + mixing[:-1]) / size
    offset = mixing[-1] - centre @ mixing[:-1] / size
    return Calibration(blend, offset, temperature=1.0)
