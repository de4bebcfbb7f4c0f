"""The column to predict: its task, its classes and its values."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.levels import MISSING, code, levels_of, whole
from mklbench.data.readers.table import RawTable
from mklbench.data.source import Source

FEW = 10  # a regression target with no more distinct integers may be meant as classes


class Target(NamedTuple):
    values: Array
    classes: tuple[str, ...]
    original: Array  # before classes were merged
    summary: str


def unlabelled(table: RawTable, j: int, declared: bool) -> Array:
    """Which rows have no target."""
    labels = table.labels(j, declared)
    if not declared and j not in table.nominal and (marks := MISSING.intersection(labels) - {""}):
        raise InputError(
            f"{table.where(labels.index(mark := min(marks)), j)}: {mark!r} may be a class or no "
            f"value; give --categorical {table.names[j]} or --missing {mark}"
        )
    return np.array([not label for label in labels])


def read_target(parts: Sequence[tuple[RawTable, int]], declared: bool, source: Source) -> Target:
    """`parts` are its column in the training rows and, if there are any, in the test rows."""
    table, j = parts[0]
    name, n = f"{table.path}: the target {table.names[j]!r}", len(table)
    labels = [label for part, k in parts for label in part.labels(k, declared)]
    declared |= j in table.nominal
    levels, seen = levels_of(labels, declared), levels_of(labels[:n], declared)
    if len(seen) == 1:
        raise InputError(f"{name} is {seen[0]!r} in every row; choose another with --target")
    if source.task == "regression" and source.positive:
        raise InputError("--positive makes two classes, so it cannot go with --task regression")

    wants_classes = source.task == "classification" or bool(source.positive) or declared
    is_amount = len(seen) > 2 and bool(table.time(j) or table.is_numeric(j))
    if source.task == "regression" or (is_amount and not wants_classes):
        values = _amounts(parts, source)
        summary = f"regression on {table.names[j]!r}"
        if table.time(j):
            summary += " in days"
        if source.task is None and len(levels) <= FEW and not (values % 1).any():
            summary += f" ({len(levels)} distinct integers: --task classification makes classes)"
        return Target(values, (), values, summary)

    if len(seen) > max(FEW, n / 2) and not source.positive:
        raise InputError(
            f"{name} has {len(seen)} classes in {n} rows, such as {some(seen, 3)}; "
            "check --target and --task"
        )
    original = code(labels, levels, declared).astype(int)
    values, classes = original, levels
    if source.positive:
        chosen = code(source.positive, levels, declared)
        values, classes = np.isin(original, chosen) * 1, _merged(levels, chosen, source, name)
    if unseen := sorted(set(values) - set(values[:n])):
        raise InputError(
            f"{parts[-1][0].path} has the classes {some(classes[k] for k in unseen)}, which "
            f"{table.path} lacks; correct them, or merge classes with --positive"
        )
    sizes = Counter(values.tolist())
    listed = ", ".join(f"{label}: {sizes[k]}" for k, label in enumerate(classes[:FEW]))
    listed += ", ..." if len(classes) > FEW else ""
    summary = f"classification of {table.names[j]!r} into {len(classes)} classes ({listed})"
    return Target(
        values, classes, original, "; ".join([summary, *respelt(labels, levels, table.names[j])])
    )


def _amounts(parts: Sequence[tuple[RawTable, int]], source: Source) -> Array:
    training, j = parts[0]
    time = training.time(j)
    if not time:
        remedy = "correct it; if the target holds classes, give --task classification"
        return np.concatenate([table.numbers(k, remedy) for table, k in parts])
    order = source.date_order or training.days(j, time, None).order
    return np.concatenate([table.days(k, time, order).values for table, k in parts])


def respelt(labels: Sequence[str], levels: tuple[str, ...], name: str) -> list[str]:
    """A note on the labels that were taken as one of the levels."""
    if others := sorted(set(map(whole, set(labels) - set(levels))) - {"", *levels}):
        return [f"took {some(others)} in {name!r} as other spellings (--categorical keeps them)"]
    return []


def _merged(levels: tuple[str, ...], chosen: Array, source: Source, name: str) -> tuple[str, str]:
    if unknown := [label for label, k in zip(source.positive, chosen) if not k >= 0]:
        raise InputError(
            f"{name} has no class {some(unknown)} for --positive; it has {some(levels, FEW)}"
        )
    if len(set(chosen)) == len(levels):
        raise InputError(f"{name} has no class left over: --positive names them all")
    inside = [level for k, level in enumerate(levels) if k in chosen]
    outside = [level for k, level in enumerate(levels) if k not in chosen]
    return "/".join(outside) if len(outside) <= FEW else "other", "/".join(inside)
