"""The target, from a column of the training file and of any test file."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.levels import MISSING, code, levels_of
from mklbench.data.option_style import OptionStyle
from mklbench.data.readers.table import RawTable
from mklbench.data.source import Source
from mklbench.data.summary import spelling_notes
from mklbench.data.target_column import (
    FEW_CLASSES,
    CodedTarget,
    choose_task,
    classes_target,
    numbers_target,
    require_few_classes,
)

Parts = Sequence[tuple[RawTable, int]]  # one column, in the training table and any test table


def unlabelled(table: RawTable, j: int, declared: bool) -> Array:
    """Mark the rows that have no target. A mark such as NA that may be a class is an error."""
    if table.has_more_numbers(j, 0):
        return table.gaps(j)
    labels = table.labels(j, declared)
    doubtful = MISSING.intersection(labels) - {""}
    if doubtful and not declared and not table.is_declared(j):
        mark = min(doubtful)
        raise InputError(
            f"{table.where(labels.index(mark), j)}: {mark!r} may be a class or no "
            f"value; give --categorical {table.names[j]} or --missing {mark}"
        )
    return np.asarray(np.array(labels, object) == "")


def read_target(parts: Parts, declared: bool, source: Source) -> CodedTarget:
    """Read the target as amounts or classes. The training rows alone decide which."""
    table, j = parts[0]
    names_classes = declared or table.is_declared(j) or bool(source.positive)
    is_amount = not names_classes and bool(table.time(j) or table.is_numeric(j))
    asked = source.task or ("regression" if source.exposure else None)
    if is_amount and asked != "classification" and table.has_more_numbers(j, 2):
        return _numbers(parts, guessed=asked is None)

    labels = list(chain.from_iterable(part.labels(k, declared) for part, k in parts))
    declared = declared or table.is_declared(j)
    in_training = levels_of(labels[: len(table)], declared)
    if len(in_training) == 1:
        raise InputError(
            f"{_owner(parts)} is {in_training[0]!r} in every row; choose another with --target"
        )
    if source.task == "regression" and source.positive:
        raise InputError("--positive makes two classes, so it cannot go with --task regression")
    if choose_task(asked, is_amount, len(in_training)) == "regression":
        return _numbers(parts, guessed=asked is None)
    if not source.positive:
        require_few_classes(in_training, len(table), _owner(parts), "check --target and --task")
    return _classes(parts, labels, declared, source.positive)


def _numbers(parts: Parts, guessed: bool) -> CodedTarget:
    """The target of a regression."""
    table, j = parts[0]
    return numbers_target(
        amounts(parts, "if the target holds classes, give --task classification"),
        table.names[j],
        OptionStyle.COMMAND_LINE,
        in_days=bool(table.time(j)),
        guessed=guessed,
    )


def _owner(parts: Parts) -> str:
    """What a message calls the target."""
    table, j = parts[0]
    return f"{table.path}: the target {table.names[j]!r}"


def amounts(parts: Parts, advice: str) -> Array:
    """The target as numbers, or as days. `advice` ends the error for any other cell."""
    training, j = parts[0]
    time = training.time(j)
    if not time:
        remedy = f"correct it; {advice}"
        return np.concatenate([table.numbers(k, remedy) for table, k in parts])
    order = training.days(j, time).order
    return np.concatenate([table.days(k, time, order).values for table, k in parts])


def _classes(
    parts: Parts, labels: list[str], declared: bool, positive: tuple[str, ...]
) -> CodedTarget:
    """Code the labels as classes, or as the `positive` ones against the rest."""
    training, j = parts[0]
    levels = levels_of(labels, declared)
    unmerged = code(labels, levels, declared).astype(int)
    values, classes = unmerged, levels
    if positive:
        chosen = _positive_levels(positive, levels, declared, _owner(parts))
        values = np.isin(unmerged, chosen).astype(int)
        classes = _merged_names(levels, chosen)
    unseen = np.setdiff1d(values, values[: len(training)]).tolist()
    if unseen:
        raise InputError(
            f"{parts[-1][0].path} has the classes {some(classes[k] for k in unseen)}, which "
            f"{training.path} lacks; correct them, or merge classes with --positive"
        )
    name = training.names[j]
    notes = spelling_notes(labels, levels, name, OptionStyle.COMMAND_LINE)
    return classes_target(values, classes, name, notes, unmerged)


def _positive_levels(
    positive: tuple[str, ...], levels: tuple[str, ...], declared: bool, owner: str
) -> Array:
    """The positions among the levels of the classes that --positive names."""
    chosen = code(positive, levels, declared)
    unknown = [label for label, k in zip(positive, chosen) if np.isnan(k) or k < 0]
    if unknown:
        raise InputError(
            f"{owner} has no class {some(unknown)} for --positive; "
            f"it has {some(levels, FEW_CLASSES)}"
        )
    if len(set(chosen)) == len(levels):
        raise InputError(f"{owner} has no class left over: --positive names them all")
    return chosen


def _merged_names(levels: tuple[str, ...], chosen: Array) -> tuple[str, str]:
    """Name the negative and the positive class after the levels in them."""
    inside = [level for k, level in enumerate(levels) if k in chosen]
    outside = [level for k, level in enumerate(levels) if k not in chosen]
    negative = "/".join(outside) if len(outside) <= FEW_CLASSES else "other"
    return negative, "/".join(inside)
