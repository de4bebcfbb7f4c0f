"""From a model's log hazards to survival curves, by the baseline hazard of its training rows."""

from dataclasses import replace

import numpy as np

from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.metrics import Curves
from mklbench.fitting.model import Model
from mklbench.fitting.training import Training
from mklbench.objective.risk_sets import RiskSets

POINTS = 50  # in time, at which curves are scored
HORIZON = 0.8  # scoring ends at this quantile of the training times, since few rows last longer


def with_hazard(model: Model, training: Training) -> Model:
    """Give Breslow's baseline hazard to a model whose outputs are log hazards."""
    rows = np.flatnonzero(training.weights)
    log_hazards = model.outputs(training.data.samples)[rows, 0]
    risk_sets = RiskSets(training.data.target[rows], training.weights[rows])
    return replace(model, hazard=risk_sets.baseline_hazard(log_hazards))


def curves_to_score(model: Model, training_rows: Dataset, samples: Samples) -> Curves | None:
    """The model's curves for these samples, or None if it gives none."""
    if not model.has_curves:
        return None
    times = np.linspace(0, np.quantile(training_rows.target[:, 0], HORIZON), POINTS)
    return Curves(times, model.survival(samples, model.outputs(samples), times))
