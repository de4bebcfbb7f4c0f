"""Imputation, scaling and one-hot coding, learnt from training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.core.threads import row_blocks
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.kernels.fences import UNLIMITED, Fences, fences
from mklbench.kernels.functions import Scaling, unit_rows

# Coded columns stay sparse if there are this many, and no more than this share is non-zero.
SPARSE_WIDTH, SPARSE_SHARE = 1000, 0.05
STANDARDISED = ("standard", "common")
FORECAST_DAYS = 50 * 365  # a date that lies so far past the training dates is still a date
# How far a row with a gap lies from one at the mean, in standard deviations. If it were more, gaps
# that fall at random would blur the distances between rows.
MARK = 0.5


@dataclass(frozen=True, eq=False)
class Encoder:
    """What the training rows say of each column, and the coding of any rows by it.

    Most arrays have one entry for each column. The summaries are of tamed values (see `fences`).
    """

    mean: Array
    deviation: Array
    low: Array
    span: Array
    levels: Array  # their number, which is 0 for a numeric column, and 1 for text
    views: Array  # the name of each column's view
    inner: Array  # (2, columns) the fences, which are infinite for a categorical column
    outer: Array
    limits: Array
    has_gaps: Array  # whether a numeric column had missing or wild values in training
    is_text: Array
    typical_distances: Array  # (matrices,) of each matrix of distances, and NaN for a Gram matrix

    @classmethod
    def fit(cls, samples: Samples, schema: Schema) -> "Encoder":
        """Learn each column from the rows that have its view."""
        views = np.array([column.view for column in schema.columns], dtype=str)
        levels = np.array([len(column.levels) for column in schema.columns], dtype=int)
        is_text = np.array([bool(column.text) for column in schema.columns], dtype=bool)
        levels[is_text] = 1
        is_covariate = np.isin(np.arange(len(levels)), schema.covariates)
        summary = _summary(samples.table, schema.columns, is_covariate)
        for view, lacking in samples.absent.items():
            own = np.flatnonzero(views == view)
            present = samples.table[np.flatnonzero(~lacking)][:, own]
            summary[:, own] = _summary(present, [schema.columns[j] for j in own], is_covariate[own])
        (mean, deviation, low, high, gaps), inner, outer, limits = np.split(summary, [5, 7, 9])
        # A constant column teaches nothing, so an infinite scale makes it 0 in new rows too.
        constant = high == low
        mean[constant] = low[constant]
        deviation[constant] = np.inf
        span = np.where(constant, np.inf, high - low)
        has_gaps = (gaps > 0) & (levels == 0)
        typical = _typical_distances(samples, schema)
        bounds = inner, outer, limits
        return cls(mean, deviation, low, span, levels, views, *bounds, has_gaps, is_text, typical)

    def lacking(self, samples: Samples, columns: tuple[int, ...]) -> Array | None:
        """(n,) Mark the rows that have none of these columns' views. None if no row can."""
        if not samples.absent:
            return None
        views = set(self.views[list(columns)].tolist())
        if not views or not views <= samples.absent.keys():
            return None
        return np.asarray(np.all([samples.absent[view] for view in views], axis=0))

    def encode(
        self, samples: Samples, columns: tuple[int, ...], scaling: Scaling, mark_gaps: bool = False
    ) -> Array:
        """Code the columns as scaled numbers, then indicators of levels, then any marks of gaps.

        A missing number is the mean, and a missing level is none of the levels.
        """
        numeric, categorical = self._by_kind(columns)
        x = self._cells(samples, numeric) if scaling == "none" else self.values(samples, numeric)
        missing = np.isnan(x)
        if np.count_nonzero(missing):
            x = np.where(missing, self.mean[numeric], x)
        if scaling in STANDARDISED:
            x = (x - self.mean[numeric]) / self._scales(numeric, scaling)
        elif scaling == "range":
            x = np.minimum(np.maximum((x - self.low[numeric]) / self.span[numeric], 0), 1)
        if len(categorical):
            x = np.hstack([x, self._indicators(samples, categorical).toarray()])
        if mark_gaps and scaling in STANDARDISED and self.has_gaps[numeric].any():
            x = np.hstack([x, self._marks(samples, numeric).toarray()])
        if scaling == "root":
            x = unit_rows(_roots(x))
        return np.ascontiguousarray(x, float)

    def encode_sparse(
        self, samples: Samples, columns: tuple[int, ...], scaling: Scaling, mark_gaps: bool = False
    ) -> Any:
        """Code the columns as `encode` does, but sparse, and so without centring them."""
        numeric, categorical = self._by_kind(columns)
        x = sparse.csr_array(samples.table[:, numeric], dtype=float, copy=True)
        if scaling != "none":
            x = self._fences(numeric).tamed(x)
        x.data = np.where(np.isnan(x.data), self.mean[numeric][x.indices], x.data)
        if scaling in STANDARDISED:
            x.data /= self._scales(numeric, scaling)[x.indices]
        if len(categorical):
            x = sparse.hstack([x, self._indicators(samples, categorical)], format="csr")
        if mark_gaps and scaling in STANDARDISED and self.has_gaps[numeric].any():
            x = sparse.hstack([x, self._marks(samples, numeric)], format="csr")
        if scaling == "root":
            x.data = _roots(x.data)
            return unit_rows(x)
        return x

    def strings(self, samples: Samples, columns: tuple[int, ...]) -> Array:
        """(n, columns) The strings of text columns, which are empty where one is missing."""
        chosen = np.array(columns, dtype=int)
        if not self.is_text[chosen].all():
            raise UnsupportedError("a kernel on strings was put on a column that is not text")
        keys = self._cells(samples, chosen)
        filled = ~np.isnan(keys)
        strings = np.full(keys.shape, "", object)
        strings[filled] = np.array([samples.strings[key] for key in keys[filled].tolist()], object)
        return strings

    def values(self, samples: Samples, columns: Array) -> Array:
        """(n, columns) The tamed values, with NaN for any missing, wild or of an absent view."""
        return self._fences(columns).tamed(self._cells(samples, columns))

    def wild_cells(self, samples: Samples, columns: Array) -> tuple[Array, Array]:
        """The rows and the columns of the cells that are wild."""
        if sparse.issparse(samples.table):
            stored = sparse.coo_array(samples.table[:, columns])
            is_wild = self._fences(columns[stored.col]).are_wild(stored.data)
            rows, positions = stored.row[is_wild], stored.col[is_wild]
        else:
            own = self._fences(columns)
            wild = []  # the cells' positions, counted along the rows
            for block in row_blocks(len(samples)):
                is_wild = own.are_wild(samples.table[block, columns])
                wild.append(np.flatnonzero(is_wild) + block.start * len(columns))
            rows, positions = np.divmod(np.concatenate(wild), max(len(columns), 1))
        return self._in_present_views(samples, rows, columns[positions])

    def _fences(self, columns: Array) -> Fences:
        return Fences(self.inner, self.outer, self.limits).of(columns)

    def _in_present_views(
        self, samples: Samples, rows: Array, columns: Array
    ) -> tuple[Array, Array]:
        """Keep those of the cells whose row has their column's view."""
        present = np.ones(len(rows), dtype=bool)
        for view, lacking in samples.absent.items():
            present &= ~(lacking[rows] & (self.views[columns] == view))
        return rows[present], columns[present]

    def _marks(self, samples: Samples, numeric: Array) -> Any:
        """Mark the gaps of each column that had some in training, since they may tell the target.

        An absent view is no gap: who was measured often follows the class, and would leak it.
        """
        marked = np.sort(numeric[self.has_gaps[numeric]])
        rows, positions = np.nonzero(np.isnan(self.values(samples, marked)))
        rows, columns = self._in_present_views(samples, rows, marked[positions])
        cells = rows, np.searchsorted(marked, columns)
        return sparse.csr_array((np.full(len(rows), MARK), cells), (len(samples), len(marked)))

    def _by_kind(self, columns: tuple[int, ...]) -> tuple[Array, Array]:
        """Divide columns into the numeric and the categorical."""
        chosen = np.array(columns, dtype=int)
        levels = self.levels[chosen]
        if not np.count_nonzero(levels):
            return chosen, chosen[:0]
        if self.is_text[chosen].any():
            raise UnsupportedError("it takes numbers and categories, and the data has text")
        return chosen[levels == 0], chosen[levels > 0]

    def _cells(self, samples: Samples, columns: Array) -> Array:
        """(n, columns) The cells as a dense array, with NaN where their view is absent."""
        table: Any = samples.table
        cells: Array = (
            table[:, columns] if isinstance(table, np.ndarray) else table[:, columns].toarray()
        )
        for view, lacking in samples.absent.items():
            cells = np.where(lacking[:, None] & (self.views[columns] == view), np.nan, cells)
        return cells

    def _scales(self, numeric: Array, scaling: Scaling) -> Array:
        """What each column is divided by: its deviation, or their root mean square if common."""
        deviation = self.deviation[numeric]
        varies = np.isfinite(deviation)
        if scaling == "common" and varies.any():
            deviation[varies] = np.sqrt(np.sum(deviation[varies] ** 2) / len(deviation))
        return deviation

    def _indicators(self, samples: Samples, categorical: Array) -> Any:
        """Code categorical columns one-hot, as a sparse array."""
        codes = self._cells(samples, categorical)
        ends = np.cumsum(self.levels[categorical])
        starts = ends - self.levels[categorical]
        rows, positions = np.nonzero(codes >= 0)
        columns = codes[rows, positions].astype(int) + starts[positions]
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(codes), ends[-1]))


def coded_width(columns: tuple[int, ...], levels: Array) -> int:
    """The number of columns that these become when coded, given every column's number of levels."""
    return int(np.maximum(levels[list(columns)], 1).sum())


def is_sparse(samples: Samples, columns: tuple[int, ...], levels: Array) -> bool:
    """Tell whether these columns, once coded, are many and mostly zero.

    `levels` has the number of levels of every column. It goes by the values, so that a matrix gives
    one result however it is stored.
    """
    width = coded_width(columns, levels)
    if width < SPARSE_WIDTH:
        return False
    chosen = np.array(columns, dtype=int)
    numeric = chosen[levels[chosen] == 0]
    n_categorical = len(chosen) - len(numeric)
    filled_per_row = (samples.table[:, numeric] != 0).sum() / len(samples) + n_categorical
    return bool(filled_per_row <= SPARSE_SHARE * width)


def compact(samples: Samples) -> Samples:
    """Make a wide table that is mostly zeros sparse, so that each kernel and fold need not."""
    table = samples.table
    if sparse.issparse(table) or table.shape[1] < SPARSE_WIDTH:
        return samples
    mostly_zero = np.count_nonzero(table) <= SPARSE_SHARE * table.size
    return replace(samples, table=sparse.csr_array(table)) if mostly_zero else samples


def _typical_distances(samples: Samples, schema: Schema) -> Array:
    """(matrices,) The median distance above zero between these rows, or NaN for a Gram matrix."""
    typical = np.full(len(schema.grams), np.nan)
    for name in schema.distances:
        assert samples.grams is not None and samples.positions is not None
        m = schema.grams.index(name)
        distances = samples.grams[:, samples.positions, m]
        apart = distances[distances > 0]  # a row that lacks the matrix has zeros
        typical[m] = np.median(apart) if len(apart) else 1.0
    return typical


def _roots(x: Array) -> Array:
    """Take square roots that keep the sign."""
    return np.asarray(np.sign(x) * np.sqrt(np.abs(x)))


def _summary(table: Any, columns: Sequence[Column], is_covariate: Array) -> Array:
    """(11, columns) The five rows of `_moments`, and then the two of each kind of fence."""
    found = fences(table)
    is_category = np.array([bool(column.levels or column.text) for column in columns], dtype=bool)
    for bounds in found:
        bounds[:, is_category] = UNLIMITED
    # A covariate is a straight line by the user's word, and a forecast is of later dates.
    found.limits[:, is_covariate] = UNLIMITED
    is_date = np.array([column.time == "date" for column in columns], dtype=bool)
    found.limits[1, is_date] = np.inf
    found.outer[1, is_date] += FORECAST_DAYS
    return np.vstack([_moments(found.tamed(table)), *found])


def _moments(table: Any) -> Array:
    """(5, columns) The mean, deviation, least and greatest value, and the number of gaps.

    Each is zero where there is no value.
    """
    if not all(table.shape):
        return np.zeros((5, table.shape[1]))
    if sparse.issparse(table):
        mean, variance = mean_variance_axis(table, axis=0)
        ends = min_max_axis(table, axis=0, ignore_nan=True)
        gaps = np.bincount(table.indices[np.isnan(table.data)], minlength=table.shape[1])
        return np.asarray(np.nan_to_num(np.array([mean, np.sqrt(variance), *ends, gaps])))
    gaps = np.isnan(table).sum(axis=0)
    summaries: tuple[Any, ...] = np.mean, np.std, np.min, np.max
    if gaps.any():
        summaries = np.nanmean, np.nanstd, np.nanmin, np.nanmax
        table = np.where(gaps == len(table), 0.0, table)
    return np.array([*(summarise(table, axis=0) for summarise in summaries), gaps])
