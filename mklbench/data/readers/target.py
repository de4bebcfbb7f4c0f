"""The column to predict: its task, its classes and its values."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.readers import cells
from mklbench.data.readers.table import Table
from mklbench.data.readers.wording import count, some
from mklbench.data.source import Source

FEW = 10  # a regression target with no more distinct integers may be meant as classes


class Cells(NamedTuple):
    """A column of a table, in the order of the samples."""

    table: Table
    column: int
    rows: Array

    def labels(self, role: str) -> list[str]:
        labels = self.table.labels(self.column)
        if gaps := sorted(i for i in self.rows if not labels[i]):
            raise InputError(
                f"{self.table.where(gaps[0], self.column)}: {role} is missing "
                f"({count(len(gaps), 'row')} in all); fill in or remove such rows"
            )
        return [labels[i] for i in self.rows]


class Target(NamedTuple):
    values: Array
    classes: tuple[str, ...]
    original: Array  # before classes were merged
    summary: str


def read_target(parts: Sequence[Cells], source: Source) -> Target:
    """`parts` are the training rows and, if there are any, the test rows."""
    table, j, train = parts[0]
    name = f"{table.path}: the target {table.names[j]!r}"
    labels = [label for part in parts for label in part.labels("the target")]
    levels = cells.levels_of(labels)
    seen = cells.levels_of(labels[: len(train)])
    if len(seen) == 1:
        raise InputError(f"{name} is {seen[0]!r} in every row; choose another with --target")
    if source.task == "regression" and source.positive:
        raise InputError("--positive makes two classes, so it cannot go with --task regression")

    wants_classes = source.task == "classification" or bool(source.positive)
    if source.task == "regression" or (not wants_classes and len(seen) > 2 and table.is_numeric(j)):
        remedy = "correct it, or give --task classification"
        values = np.concatenate([t.numbers(k, remedy)[rows] for t, k, rows in parts])
        summary = f"regression on {table.names[j]!r}"
        if source.task is None and len(levels) <= FEW and not (values % 1).any():
            summary += f" ({len(levels)} distinct integers: --task classification makes classes)"
        return Target(values, (), values, summary)

    if len(seen) > max(FEW, len(train) / 2) and not source.positive:
        raise InputError(
            f"{name} has {len(seen)} classes in {len(train)} rows, such as {some(seen, 3)}; "
            "check --target and --task"
        )
    original = cells.code(labels, levels).astype(int)
    values, classes = original, levels
    if source.positive:
        values, classes = _merge(original, levels, source.positive, name)
    if unseen := sorted(set(values) - set(values[: len(train)])):
        raise InputError(
            f"{parts[-1].table.path} has the classes {some(classes[k] for k in unseen)}, which "
            f"{table.path} lacks; correct them, or merge classes with --positive"
        )
    sizes = Counter(values.tolist())
    listed = ", ".join(f"{label}: {sizes[k]}" for k, label in enumerate(classes[:FEW]))
    listed += ", ..." if len(classes) > FEW else ""
    summary = f"classification of {table.names[j]!r} into {len(classes)} classes ({listed})"
    if respelt := sorted(set(labels) - set(levels)):
        summary += f", taking {some(respelt)} as other spellings"
    return Target(values, classes, original, summary)


def _merge(
    codes: Array, levels: tuple[str, ...], positive: Sequence[str], name: str
) -> tuple[Array, tuple[str, ...]]:
    spelt = [cells.spell(cells.number(label)) or label for label in positive]
    chosen = cells.code(spelt, levels)
    if unknown := [label for label, k in zip(positive, chosen) if not k >= 0]:
        raise InputError(
            f"{name} has no class {some(unknown)} for --positive; it has {some(levels, FEW)}"
        )
    if len(set(chosen)) == len(levels):
        raise InputError(f"{name} has no class left over: --positive names them all")
    inside = [level for k, level in enumerate(levels) if k in chosen]
    outside = [level for k, level in enumerate(levels) if k not in chosen]
    classes = "/".join(outside) if len(outside) <= FEW else "other", "/".join(inside)
    return np.isin(codes, chosen).astype(int), classes


def copies(features: Array, target: Target) -> Array:
    """Which columns of the training rows are the target again, relabelled or rescaled."""
    n = len(features)
    found = np.zeros(features.shape[1], bool)
    for values in (target.original[:n], target.values[:n]):
        _, first, codes = np.unique(values, return_index=True, return_inverse=True)
        # With nearly a class for each row, any column at all would be a relabelling.
        if len(first) <= n / 2:
            same = (features == features[first[codes]]) | np.isnan(features)
            for j in np.flatnonzero(same.all(axis=0)):
                found[j] |= len(set(features[first, j][~np.isnan(features[first, j])])) == len(
                    first
                )
    if not target.classes and n > 2:
        x, y = features - features.mean(axis=0), target.values[:n] - target.values[:n].mean()
        found |= (y @ x) ** 2 > (1 - 1e-10) * (y @ y) * (x * x).sum(axis=0)
    return found
