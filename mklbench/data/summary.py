"""What some samples hold, in words."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.wording import count
from mklbench.data.dataset import Samples, Schema


def contents(schema: Schema, samples: Samples, used: Collection[str] | None = None) -> str:
    """`used` are the views whose absence matters: all of them, by default."""
    views = Counter(column.view for column in schema.columns if column.view)
    details = [f"{size} in {view}" for view, size in views.items()]
    if categorical := sum(bool(column.levels) for column in schema.columns):
        details.append(f"{categorical} categorical")
    details += time_columns(schema)
    if schema.covariates:
        details.append(count(len(schema.covariates), "covariate"))
    if missing := _missing_values(schema, samples):
        details.append(count(missing, "missing value"))
    parts = []
    if schema.columns:
        features = count(len(schema.columns), "feature")
        parts.append(f"{features} ({', '.join(details)})" if details else features)
    if schema.grams:
        parts.append(count(len(schema.grams), "Gram matrix", "Gram matrices"))
    for name, lacking in samples.absent.items():
        if used is None or name in used:
            parts.append(f"{count(lacking.sum(), 'row lacks', 'rows lack')} {name!r}")
    return ", ".join(parts)


def time_columns(schema: Schema) -> list[str]:
    """How many columns are dates, and how many durations."""
    kinds = Counter(column.time for column in schema.columns if column.time)
    return [f"{count(size, kind)} in days" for kind, size in sorted(kinds.items())]


def _missing_values(schema: Schema, samples: Samples) -> int:
    """Outside absent views."""
    table: Any = samples.table
    if sparse.issparse(table):
        table = table.tocoo()
        rows, columns = (at[np.isnan(table.data)] for at in table.coords)
    else:
        rows, columns = np.nonzero(np.isnan(table))
    views = np.array([column.view for column in schema.columns])
    hidden = (lacking[rows] & (views == view)[columns] for view, lacking in samples.absent.items())
    return len(rows) - sum(int(cells.sum()) for cells in hidden if len(rows))
