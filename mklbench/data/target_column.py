"""Which kind of target a column is, and what is said about it, for files and Python alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.option_style import OptionStyle
from mklbench.data.targets import Task

FEW_CLASSES = 10  # so many distinct values may be meant as classes, however few the rows are
MANY_CLASSES = 30  # nobody means more distinct integers than this as classes


class CodedTarget(NamedTuple):
    """A target column as numbers, with the words that say how it was read."""

    values: Array  # (n,) amounts, or positions in `classes`
    classes: tuple[str, ...]
    unmerged: Array  # (n,) the values before any classes were merged
    summary: str = ""


def choose_task(
    asked: Task | None, is_amount: bool, distinct: int, few_are_classes: bool = False
) -> Task:
    """The task that was asked for, or else the one that the column suggests.

    Amounts are numbers, dates and durations. They make a regression, unless there are only two
    distinct ones. Python sets `few_are_classes` for a column of integer type, since scikit-learn
    codes classes so. A text file has no types, and there a few integers are as often a rating.
    """
    if asked:
        return asked
    most_classes = FEW_CLASSES if few_are_classes else 2
    return "regression" if is_amount and distinct > most_classes else "classification"


def numbers_target(
    values: Array, name: str, style: OptionStyle, *, in_days: bool, guessed: bool
) -> CodedTarget:
    """The target of a regression. If that task was `guessed`, the summary may offer classes."""
    summary = f"regression on {name!r}"
    if in_days:
        summary += " in days"
    elif guessed and not (values % 1).any():
        distinct = len(np.unique(values))
        if distinct <= min(MANY_CLASSES, _most_classes(len(values))):
            option = style.with_word("task", "classification")
            summary += f" ({distinct} distinct integers: {option} makes classes)"
    return CodedTarget(values, (), values, summary)


def classes_target(
    values: Array,
    classes: tuple[str, ...],
    name: str,
    notes: Sequence[str] = (),
    unmerged: Array | None = None,
) -> CodedTarget:
    """A target of classes, whose summary gives their sizes and then the `notes`."""
    sizes = np.bincount(values, minlength=len(classes))
    listed = ", ".join(f"{label}: {size}" for label, size in zip(classes[:FEW_CLASSES], sizes))
    if len(classes) > FEW_CLASSES:
        listed += ", ..."
    summary = f"classification of {name!r} into {len(classes)} classes ({listed})"
    if unmerged is None:
        unmerged = values
    return CodedTarget(values, classes, unmerged, "; ".join([summary, *notes]))


def require_few_classes(classes: Sequence[str], n_rows: int, owner: str, remedy: str) -> None:
    """Refuse a column that has nearly a class for each row, as an id or a measurement has."""
    if len(classes) > _most_classes(n_rows):
        raise InputError(
            f"{owner} has {len(classes)} classes in {n_rows} rows, such as {some(classes, 3)}; "
            f"{remedy}"
        )


def _most_classes(n_rows: int) -> float:
    """The most classes that a target of this many rows can plausibly have."""
    return max(FEW_CLASSES, n_rows / 2)
