"""The phrases of a dataset's description, for files and Python alike."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.wording import count, some
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.data.levels import whole
from mklbench.data.option_style import OptionStyle

TEXT_WORDS = {"words": "words", "letters": "sequences", "dna": "DNA"}


def contents(schema: Schema, samples: Samples, used: Collection[str] | None = None) -> str:
    """Count the features, the Gram matrices, and the rows that lack a view.

    `used` are the views whose absence matters: all of them, by default.
    """
    parts = []
    if schema.columns:
        features = count(len(schema.columns), "feature")
        details = _feature_details(schema, samples)
        parts.append(f"{features} ({', '.join(details)})" if details else features)
    n_grams = len(schema.grams) - len(schema.distances)
    if n_grams:
        parts.append(count(n_grams, "Gram matrix", "Gram matrices"))
    if schema.distances:
        parts.append(count(len(schema.distances), "matrix", "matrices") + " of distances")
    for name, lacking in samples.absent.items():
        if used is None or name in used:
            parts.append(f"{count(lacking.sum(), 'row lacks', 'rows lack')} {name!r}")
    return ", ".join(parts)


def group_notes(schema: Schema) -> list[str]:
    """Say how many groups of features there are, and how many features are in none."""
    if not schema.groups:
        return []
    notes = [count(len(schema.groups), "group")]
    ungrouped = set(schema.features).difference(*schema.groups.values())
    if ungrouped:
        notes.append(f"{count(len(ungrouped), 'feature')} in no group")
    return notes


def spelling_notes(
    labels: Iterable[str], levels: tuple[str, ...], name: str, style: OptionStyle
) -> list[str]:
    """Name the labels of a column that were taken as other spellings of its levels."""
    others = set(map(whole, set(labels) - set(levels))) - {"", *levels}
    if not others:
        return []
    remedy = f"{style.option('categorical')} keeps them"
    return [f"took {some(sorted(others))} in {name!r} as other spellings ({remedy})"]


def date_order_notes(column: Column) -> list[str]:
    """Say which order of day and month a column's dates were read in, if it mattered."""
    if not column.date_order:
        return []
    return [f"read the dates in {column.name!r} as {column.date_order}"]


def _feature_details(schema: Schema, samples: Samples) -> list[str]:
    """Count the features by view and by kind, and their missing values."""
    views = Counter(column.view for column in schema.columns if column.view)
    details = [f"{size} in {view}" for view, size in views.items()]
    categorical = [column for column in schema.columns if column.levels]
    if categorical:
        details.append(f"{len(categorical)} categorical")
    texts = Counter(column.text for column in schema.columns if column.text)
    details += [f"{size} of {TEXT_WORDS[kind]}" for kind, size in sorted(texts.items())]
    times = Counter(column.time for column in schema.columns if column.time)
    details += [f"{count(size, kind)} in days" for kind, size in sorted(times.items())]
    if schema.covariates:
        details.append(count(len(schema.covariates), "covariate"))
    missing = _missing_values(schema, samples)
    if missing:
        details.append(count(missing, "missing value"))
    return details


def _missing_values(schema: Schema, samples: Samples) -> int:
    """Count the empty cells, without those of a view that the row lacks altogether."""
    table: Any = samples.table
    if sparse.issparse(table):
        table = table.tocoo()
        is_empty = np.isnan(table.data)
        rows, columns = table.row[is_empty], table.col[is_empty]
    else:
        rows, columns = np.nonzero(np.isnan(table))
    views = np.array([column.view for column in schema.columns])
    missing = len(rows)
    for view, lacking in samples.absent.items():
        missing -= int(np.count_nonzero(lacking[rows] & (views == view)[columns]))
    return missing
