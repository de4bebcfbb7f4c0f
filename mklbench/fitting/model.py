"""A fitted function, and all that predicting with it needs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, softmax

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples, Schema
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import Embedding


def free_rows(samples: Samples, schema: Schema, encoder: Encoder) -> Array:
    """(1 + covariates, n) The constant, and the coded covariates."""
    covariates = encoder.encode(samples.table, schema.covariates, "standard")
    return np.vstack([np.ones(len(samples)), covariates.T])


def probabilities(scores: Array) -> Array:
    """(n, classes) From logistic scores. Those of each class against the rest are normalised."""
    logits = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
    return np.asarray(softmax(log_expit(logits), axis=1))


@dataclass(frozen=True, eq=False)
class Model:
    """It has one output, or one for each class when there are three or more."""

    schema: Schema
    classes: tuple[str, ...]
    loss: str
    encoder: Encoder
    components: tuple[Embedding, ...]  # the selected kernels only
    free: Array  # (outputs, 1 + covariates)

    def scores(self, samples: Samples) -> Array:
        """(n, outputs)"""
        total = self.free @ free_rows(samples, self.schema, self.encoder)
        for component in self.components:
            total += component(samples, self.encoder)
        return np.asarray(total.T)
