"""Which kind of target a column is, and what is said about it, for files and Python alike."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data.dataset import Dataset, Samples, Schema
from mklbench.data.events import read_events
from mklbench.data.option_style import OptionStyle
from mklbench.data.targets import TargetType, Task, target_type_of
from mklbench.data.targets.classes import Classes
from mklbench.data.targets.numbers import Numbers
from mklbench.data.targets.several import Several
from mklbench.data.targets.survival import Survival

FEW_CLASSES = 10  # so many distinct values may be meant as classes, however few the rows are
MANY_CLASSES = 30  # nobody means more distinct integers than this as classes


class CodedTarget(NamedTuple):
    """A target as numbers, with the words that say how it was read."""

    values: Array  # as `Dataset.target`
    kind: TargetType
    unmerged: Array  # the values before any classes were merged
    summary: str = ""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.kind.classes

    @property
    def keys(self) -> Array:
        """(n,) Numbers that are equal where the targets are."""
        return self.kind.keys(self.values)

    def dataset(self, samples: Samples, schema: Schema, **others: Any) -> Dataset:
        """The dataset of these samples with this target. `others` are further fields."""
        kind = self.kind
        is_told_by_classes = target_type_of(kind.classes).task == kind.task
        task = "" if is_told_by_classes else kind.task
        return Dataset(
            samples,
            schema,
            self.values,
            kind.classes,
            declared_task=task,
            target_names=kind.names,
            **others,
        )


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
    return CodedTarget(values, Numbers(), values, summary)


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
    return CodedTarget(values, Classes(classes), unmerged, "; ".join([summary, *notes]))


def survival_target(
    times: Array,
    time_name: str,
    labels: Sequence[str],
    event_name: str,
    marked: Collection[str],
    style: OptionStyle,
) -> CodedTarget:
    """Times with their events, whose summary says how many were read, and from which labels."""
    if (times < 0).any():
        raise InputError(
            f"{time_name!r} is negative in {count((times < 0).sum(), 'row')}, such as "
            f"{times.min():g}; correct those times, or leave the rows out"
        )
    events, reading = read_events(labels, event_name, marked, style)
    values = np.column_stack([times, events])
    summary = f"survival over {time_name!r} ({reading})"
    return CodedTarget(values, Survival(), values, summary)


def several_target(values: Array, names: Sequence[str]) -> CodedTarget:
    """(n, targets) numbers that share their kernels, with NaN where a row lacks one."""
    if len(set(names)) < len(names):
        raise InputError("two of the targets have the same name")
    varies = np.fmin.reduce(values) < np.fmax.reduce(values)
    if not varies.all():
        raise InputError(f"the target {names[varies.argmin()]!r} has fewer than two values")
    summary = f"regression on {len(names)} targets ({some(names, 3)})"
    gaps = int(np.isnan(values).sum())
    if gaps:
        summary += f", which lack {count(gaps, 'value')}"
    return CodedTarget(values, Several(names=tuple(names)), values, summary)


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
