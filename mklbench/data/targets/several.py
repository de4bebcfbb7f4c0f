"""Several measured numbers, which share their kernels."""

from dataclasses import dataclass

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.targets.base import TargetType
from mklbench.data.targets.numbers import Numbers


@dataclass(frozen=True)
class Several(TargetType):
    """The values are (n, targets), with NaN where a row lacks a target. They make one problem."""

    task = Numbers.task
    default_loss = Numbers.default_loss
    # A mean of errors would be that of the target with the largest units.
    main_score = explained_score = "r2"
    row_score = "mse"
    summary_scores = ("r2", "pearson")
    brief_scores = brief_scores_with_truth = ("pearson",)
    has_units = False

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.names

    @property
    def description(self) -> str:
        return f"{len(self.names)} targets"

    def loss_targets(self, values: Array) -> Array:
        return values[None]

    def loss_outputs(self, outputs: Array) -> Array:
        return outputs[None]

    def posed(self, by_row: Array, units: Array | float) -> Array:
        return np.ascontiguousarray((by_row / units).T)

    def spreads(self, values: Array) -> tuple[float, ...]:
        unseen = np.flatnonzero(np.isnan(values).all(axis=0))
        if len(unseen):
            raise InputError(
                f"the target {self.names[unseen[0]]!r} has no value in some split's training "
                "rows; leave it out"
            )
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        return tuple(np.where(varies, np.nanstd(values, axis=0), 1.0).tolist())

    def numbers(self, values: Array) -> Array:
        spreads = self.spreads(values)
        return np.asarray(np.nan_to_num((values - np.nanmean(values, axis=0)) / spreads).T)

    def predicted(self, scores: Array) -> Array:
        return scores

    def truth_columns(self, values: Array) -> dict[str, Array]:
        return {f"truth_{name}": column for name, column in zip(self.names, values.T)}

    def prediction_columns(self, scores: Array, joint: str = "_") -> dict[str, Array]:
        return {f"prediction{joint}{name}": column for name, column in zip(self.names, scores.T)}
