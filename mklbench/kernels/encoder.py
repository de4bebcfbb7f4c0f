"""Imputation, scaling and one-hot coding, learnt from training rows."""

from dataclasses import dataclass

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Schema
from mklbench.kernels.functions import Scaling


@dataclass(frozen=True, eq=False)
class Encoder:
    """One entry for each column of the table."""

    mean: Array
    deviation: Array
    low: Array
    span: Array
    levels: Array  # 0 for a numeric column

    @classmethod
    def fit(cls, table: Array, schema: Schema) -> "Encoder":
        table = np.where(np.isnan(table).all(axis=0), 0.0, table)
        low = np.nanmin(table, axis=0)
        span = np.nanmax(table, axis=0) - low
        mean, deviation = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
        # A constant column teaches nothing, so an infinite scale makes it 0 in new rows too.
        constant = span == 0
        mean[constant], deviation[constant], span[constant] = low[constant], np.inf, np.inf
        levels = np.array([len(column.levels) for column in schema.columns], dtype=int)
        return cls(mean, deviation, low, span, levels)

    def encode(self, table: Array, columns: tuple[int, ...], scaling: Scaling) -> Array:
        """Numeric columns, then indicators. A missing number is the mean, a missing level none."""
        chosen = np.array(columns, dtype=int)
        numeric = chosen[self.levels[chosen] == 0]
        x = table[:, numeric]
        x = np.where(np.isnan(x), self.mean[numeric], x)
        if scaling == "standard":
            x = (x - self.mean[numeric]) / self.deviation[numeric]
        elif scaling == "range":
            x = np.clip((x - self.low[numeric]) / self.span[numeric], 0, 1)
        if len(numeric) == len(chosen):
            return np.ascontiguousarray(x)
        indicators = [table[:, [j]] == np.arange(self.levels[j]) for j in columns if self.levels[j]]
        return np.hstack([x, *indicators])
