"""From what scikit-learn passes to an estimator, to samples."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.data.dataset import Column, Samples, Schema


def training_samples(estimator: Any, X: Any) -> tuple[Samples, Schema]:
    if estimator.precomputed:
        grams = _grams(X)
        if grams.shape[0] != grams.shape[1]:
            raise InputError(f"precomputed kernels must have shape (n, n, M), not {grams.shape}")
        n, _, count = grams.shape
        estimator.n_features_in_ = n
        names = tuple(f"K{m}" for m in range(count))
        return Samples(np.empty((n, 0)), grams, np.arange(n)), Schema(grams=names)
    levels = {}
    if isinstance(X, pd.DataFrame):
        levels = {j: _levels(X.iloc[:, j]) for j in range(X.shape[1]) if _is_text(X.iloc[:, j])}
    table = _table(estimator, X, levels, reset=True)
    names = tuple(getattr(estimator, "feature_names_in_", (f"x{j}" for j in range(table.shape[1]))))

    def positions(columns: Any) -> tuple[int, ...]:
        for column in columns:
            if column not in names and column not in range(len(names)):
                raise unknown("column", str(column), names[:20])
        return tuple(names.index(c) if isinstance(c, str) else int(c) for c in columns)

    return Samples(table), Schema(
        tuple(Column(name, levels.get(j, ())) for j, name in enumerate(names)),
        {name: positions(columns) for name, columns in (estimator.groups or {}).items()},
        positions(() if estimator.covariates is None else estimator.covariates),
    )


def new_samples(estimator: Any, X: Any, schema: Schema) -> Samples:
    if not estimator.precomputed:
        levels = {j: column.levels for j, column in enumerate(schema.columns) if column.levels}
        return Samples(_table(estimator, X, levels, reset=False))
    grams, wanted = _grams(X), (estimator.n_features_in_, len(schema.grams))
    if grams.shape[1:] != wanted:
        raise InputError(
            f"precomputed kernels must have shape (rows, *{wanted}), not {grams.shape}"
        )
    if not np.isfinite(grams).all():
        raise InputError("the precomputed kernels hold NaN or infinity")
    return Samples(np.empty((len(grams), 0)), grams)


def _grams(X: Any) -> Array:
    grams = check_array(X, dtype=float, allow_nd=True, ensure_all_finite=False, order="C")
    return np.atleast_3d(grams)


def _is_text(column: Any) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(column):
        return False
    present = column.dropna()
    words = pd.to_numeric(present.astype(str), errors="coerce").isna()
    if 0 < words.mean() < 0.5:
        raise InputError(
            f"column {column.name!r} is numeric but holds {present[words].iloc[0]!r}; "
            "mend it, or give the column the dtype 'category'"
        )
    return bool(words.any())


def _levels(column: Any) -> tuple[str, ...]:
    return tuple(sorted(set(_labels(column).dropna())))


def _labels(column: Any) -> Any:
    """As text, with 1 and 1.0 alike: a missing value turns a column of integers into floats."""
    return column.astype(object).map(
        lambda value: str(value).removesuffix(".0"), na_action="ignore"
    )


def coded(frame: pd.DataFrame, levels: dict[int, tuple[str, ...]]) -> pd.DataFrame:
    """With each categorical column as positions among its levels, and -1 for an unseen one."""
    frame = frame.copy()
    for j, known in levels.items():
        labels = _labels(frame.iloc[:, j])
        frame.isetitem(j, np.where(labels.isna(), np.nan, pd.Index(known).get_indexer(labels)))
    return frame


def _table(estimator: Any, X: Any, levels: dict[int, tuple[str, ...]], reset: bool) -> Array:
    if levels:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        X = coded(pd.DataFrame(X), levels)
    table: Array = validate_data(
        estimator, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"
    )
    return table
