"""A fitted function, and all that predicting with it needs."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, softmax

from mklbench.core.arrays import Array
from mklbench.core.errors import WildValueWarning
from mklbench.data.dataset import Samples, Schema
from mklbench.fitting.calibration import Calibration
from mklbench.fitting.wild import on_wild_cells
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import Embedding


def free_rows(samples: Samples, schema: Schema, encoder: Encoder) -> Array:
    """(1 + covariates, n) The constant, and the coded covariates."""
    covariates = encoder.encode(samples, schema.covariates, "standard", mark_gaps=True)
    return np.vstack([np.ones(len(samples)), covariates.T])


@dataclass(frozen=True, eq=False)
class Model:
    """It has one output, or one for each class when there are three or more."""

    schema: Schema
    classes: tuple[str, ...]
    loss: str
    log_odds: bool  # whether the loss gives probabilities
    encoder: Encoder
    components: tuple[Embedding, ...]  # the selected kernels only
    free: Array  # (outputs, 1 + covariates)
    calibration: Calibration | None = None  # of a tuned classifier

    def outputs(self, samples: Samples) -> Array:
        """(n, outputs) The functions that minimise the objective."""
        total = self.free @ free_rows(samples, self.schema, self.encoder)
        for component in self.components:
            total += component(samples, self.encoder)
        return np.asarray(total.T)

    def scores(self, samples: Samples) -> Array:
        """(n, outputs) The predicted values, or what decides the class."""
        kernels = [component.kernel for component in self.components]
        said = on_wild_cells(samples, self.schema, self.encoder, kernels)
        if said:
            warnings.warn(said, WildValueWarning, stacklevel=2)
        outputs = self.outputs(samples)
        return self.calibration.scores(outputs) if self.calibration else outputs

    def probabilities(self, scores: Array) -> Array:
        """(n, classes) Without a calibration, the scores are taken as log-odds against the rest."""
        if self.calibration:
            return np.asarray(np.exp(self.calibration.log_probabilities(scores)))
        logits = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
        return np.asarray(softmax(log_expit(logits), axis=1))
