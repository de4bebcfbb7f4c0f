"""A target that is a measured number."""

from dataclasses import dataclass

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.targets.base import TargetType

EXPOSED_LOSS = "poisson"  # the default where the numbers have an exposure


@dataclass(frozen=True)
class Numbers(TargetType):
    """The target of a regression, which one function predicts."""

    task = "regression"
    default_loss = "squared"
    main_score = "rmse"
    row_score = "mse"
    explained_score = "r2"
    summary_scores = ("r2", "rmse")
    brief_scores = brief_scores_with_truth = ("r2",)
    has_units = True

    def loss_targets(self, values: Array) -> Array:
        return values[None].astype(float)

    def predicted(self, scores: Array) -> Array:
        return scores[:, 0]

    def labels(self, values: Array) -> Array:
        return np.asarray(values, dtype=float)
