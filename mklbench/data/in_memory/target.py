"""The target, from a vector of Python."""

from typing import Any, get_args

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype

from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.core.wording import some
from mklbench.data import levels, times
from mklbench.data.option_style import OptionStyle
from mklbench.data.target_column import (
    CodedTarget,
    choose_task,
    classes_target,
    numbers_target,
    require_few_classes,
)
from mklbench.data.targets import Task


def task_of(y: Any, asked: Task | None = None) -> Task:
    """The task of a Series. By default, text, two values or few integers are classes."""
    is_amount = is_numeric_dtype(y) or bool(times.kind_in(y))
    return choose_task(asked, is_amount, y.nunique(), few_are_classes=is_integer_dtype(y))


def coded_target(y: Any, task: Task | None) -> CodedTarget:
    """Turn a Series with no missing value into amounts or classes."""
    if task not in (None, *get_args(Task)):
        raise unknown("task", str(task), get_args(Task))
    if y.nunique() < 2:
        raise InputError("the target has only one value")
    name = y.name if isinstance(y.name, str) else "y"
    if task_of(y, task) == "regression":
        return _amounts(y, name, guessed=task is None)
    return _classes(y, name, guessed=task is None)


def _amounts(y: Any, name: str, guessed: bool) -> CodedTarget:
    """The target as finite numbers, or as days."""
    in_days = bool(times.kind_in(y))
    if in_days:
        values = times.numeric_target(y)
    else:
        cells = y if is_numeric_dtype(y) else y.astype(object)
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float, copy=True)
        faulty = y[~np.isfinite(values)]
        if len(faulty):
            raise InputError(f"regression needs finite numbers, but y holds {some(faulty, 1)}")
    return numbers_target(values, name, OptionStyle.PYTHON, in_days=in_days, guessed=guessed)


def _classes(y: Any, name: str, guessed: bool) -> CodedTarget:
    """The target as classes, which are sorted, or in the order of a category's levels."""
    codes, distinct = pd.factorize(y, sort=True)
    classes = tuple(map(levels.label, distinct))
    require_few_classes(classes, len(y), "y", "check `task`")
    notes = []
    if guessed and is_integer_dtype(y) and len(classes) > 2:
        notes.append("task='regression' takes them as numbers")
    return classes_target(codes, classes, name, notes)
