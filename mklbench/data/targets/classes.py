"""A target that is one of several classes."""

from dataclasses import dataclass

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.targets.base import TargetType


@dataclass(frozen=True)
class Classes(TargetType):
    """The values are positions in `classes`.

    Two classes have one output, which is positive for the second. Three or more have one each,
    which sets that class against the rest. One against one would need a fit for every pair, and
    does badly on small classes.
    """

    task = "classification"
    default_loss = "logistic"
    # Accuracy cannot tell a good model from a constant if a class is rare. AUC can, and unlike the
    # log loss or Brier's score it needs no probabilities, which not every method has.
    main_score = "auc"
    row_score = "accuracy"
    explained_score = "auc"
    summary_scores = ("accuracy", "auc")
    brief_scores = ("auc", "accuracy", "balanced_accuracy")
    brief_scores_with_truth = ("accuracy",)
    has_units = False
    certainty = "a class"

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.classes if len(self.classes) > 2 else ("",)

    @property
    def description(self) -> str:
        return f"{len(self.classes)} classes"

    @property
    def favoured(self) -> str:
        return self.classes[1] if len(self.classes) == 2 else ""

    def loss_targets(self, values: Array) -> Array:
        positives = [1] if len(self.classes) == 2 else range(len(self.classes))
        return np.array([np.where(values == positive, 1.0, -1.0) for positive in positives])

    def sides(self, y: Array) -> Array:
        return y

    def contrary(self, y: Array) -> Array:
        return -y

    def predicted(self, scores: Array) -> Array:
        return predicted_class(scores)

    def labels(self, values: Array) -> Array:
        return np.asarray(np.array(self.classes)[values])

    def strata(self, values: Array) -> Array:
        return values


def predicted_class(scores: Array) -> Array:
    """(n,) The position of the class that (n, outputs) scores favour."""
    if scores.shape[1] == 1:
        return np.asarray(scores[:, 0] > 0, dtype=int)
    return np.asarray(scores.argmax(axis=1), dtype=int)
