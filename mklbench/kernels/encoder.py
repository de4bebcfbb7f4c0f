"""Imputation, scaling and one-hot coding, learnt from training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples, Schema
from mklbench.kernels.functions import Scaling, unit_rows

# Coded columns stay sparse if there are this many, and no more than this share is non-zero.
SPARSE_WIDTH, SPARSE_SHARE = 1000, 0.05


@dataclass(frozen=True, eq=False)
class Encoder:
    """One entry for each column of the table."""

    mean: Array
    deviation: Array
    low: Array
    span: Array
    levels: Array  # 0 for a numeric column
    views: Array

    @classmethod
    def fit(cls, samples: Samples, schema: Schema) -> "Encoder":
        views = np.array([column.view for column in schema.columns], dtype=str)
        mean, deviation, low, high = summary = _summary(samples.table)
        for view, lacking in samples.absent.items():
            own = np.flatnonzero(views == view)
            summary[:, own] = _summary(samples.table[np.flatnonzero(~lacking)][:, own])
        # A constant column teaches nothing, so an infinite scale makes it 0 in new rows too.
        span, constant = high - low, high == low
        mean[constant], deviation[constant], span[constant] = low[constant], np.inf, np.inf
        levels = np.array([len(column.levels) for column in schema.columns], dtype=int)
        return cls(mean, deviation, low, span, levels, views)

    def lacking(self, samples: Samples, columns: tuple[int, ...]) -> Array | None:
        """(n,) The rows that have none of these columns' views, if they could be any."""
        views = set(self.views[list(columns)].tolist()) if samples.absent else set()
        if not views or not views <= samples.absent.keys():
            return None
        return np.asarray(np.all([samples.absent[view] for view in views], axis=0))

    def is_sparse(self, samples: Samples, columns: tuple[int, ...]) -> bool:
        """Judged by the values, so that a matrix gives one result however it is stored."""
        chosen = np.array(columns, dtype=int)
        width, numeric = np.maximum(self.levels[chosen], 1).sum(), self.levels[chosen] == 0
        if width < SPARSE_WIDTH:
            return False
        filled = (samples.table[:, chosen[numeric]] != 0).sum() / len(samples) + (~numeric).sum()
        return bool(filled <= SPARSE_SHARE * width)

    def encode(self, samples: Samples, columns: tuple[int, ...], scaling: Scaling) -> Array:
        """Numeric columns, then indicators. A missing number is the mean, a missing level none."""
        numeric, categorical = self._divide(columns)
        x = self._cells(samples, numeric)
        if np.count_nonzero(missing := np.isnan(x)):
            x = np.where(missing, self.mean[numeric], x)
        if scaling in ("standard", "common"):
            x = (x - self.mean[numeric]) / self._scales(numeric, scaling)
        elif scaling == "range":
            x = np.minimum(np.maximum((x - self.low[numeric]) / self.span[numeric], 0), 1)
        if len(categorical):
            x = np.hstack([x, self._indicators(samples, categorical).toarray()])
        return np.ascontiguousarray(unit_rows(_roots(x)) if scaling == "root" else x, float)

    def encode_sparse(self, samples: Samples, columns: tuple[int, ...], scaling: Scaling) -> Any:
        """The same but for centring, which would fill in the zeros."""
        numeric, categorical = self._divide(columns)
        x = sparse.csr_array(samples.table[:, numeric], dtype=float, copy=True)
        x.data = np.where(np.isnan(x.data), self.mean[numeric][x.indices], x.data)
        if scaling in ("standard", "common"):
            x.data /= self._scales(numeric, scaling)[x.indices]
        if len(categorical):
            x = sparse.hstack([x, self._indicators(samples, categorical)], format="csr")
        if scaling == "root":
            x.data = _roots(x.data)
            return unit_rows(x)
        return x

    def _divide(self, columns: tuple[int, ...]) -> tuple[Array, Array]:
        chosen = np.array(columns, dtype=int)
        if not np.count_nonzero(levels := self.levels[chosen]):
            return chosen, chosen[:0]
        return chosen[levels == 0], chosen[levels > 0]

    def _cells(self, samples: Samples, columns: Array) -> Array:
        table: Any = samples.table
        cells: Array = (
            table[:, columns] if isinstance(table, np.ndarray) else table[:, columns].toarray()
        )
        for view, lacking in samples.absent.items():
            cells = np.where(lacking[:, None] & (self.views[columns] == view), np.nan, cells)
        return cells

    def _scales(self, numeric: Array, scaling: Scaling) -> Array:
        deviation = self.deviation[numeric]
        varies = np.isfinite(deviation)
        if scaling == "common" and varies.any():
            deviation[varies] = np.sqrt(np.sum(deviation[varies] ** 2) / len(deviation))
        return deviation

    def _indicators(self, samples: Samples, categorical: Array) -> Any:
        codes, ends = self._cells(samples, categorical), np.cumsum(self.levels[categorical])
        rows, places = np.nonzero(codes >= 0)
        columns = codes[rows, places].astype(int) + (ends - self.levels[categorical])[places]
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(codes), ends[-1]))


def compact(samples: Samples) -> Samples:
    """A wide table that is mostly zeros is made sparse once, and not by each kernel and fold."""
    table = samples.table
    if sparse.issparse(table) or table.shape[1] < SPARSE_WIDTH:
        return samples
    mostly_zero = np.count_nonzero(table) <= SPARSE_SHARE * table.size
    return replace(samples, table=sparse.csr_array(table)) if mostly_zero else samples


def _roots(x: Array) -> Array:
    return np.asarray(np.sign(x) * np.sqrt(np.abs(x)))


def _summary(table: Any) -> Array:
    """(4, columns) The mean, deviation, least and greatest value; zero where there is none."""
    if not all(table.shape):
        return np.zeros((4, table.shape[1]))
    if sparse.issparse(table):
        mean, variance = mean_variance_axis(table, axis=0)
        ends = min_max_axis(table, axis=0, ignore_nan=True)
        return np.asarray(np.nan_to_num(np.array([mean, np.sqrt(variance), *ends])))
    if not (missing := np.isnan(table)).any():
        return np.array([f(table, axis=0) for f in (np.mean, np.std, np.min, np.max)])
    table = np.where(missing.all(axis=0), 0.0, table)
    return np.array([f(table, axis=0) for f in (np.nanmean, np.nanstd, np.nanmin, np.nanmax)])
