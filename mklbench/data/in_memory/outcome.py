"""Outcomes that take more than one column, from Python: times with events, and several targets."""

from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data import events, levels, times
from mklbench.data.option_style import OptionStyle
from mklbench.data.target_column import CodedTarget, several_target, survival_target

STYLE = OptionStyle.PYTHON
USUAL_FIELDS = ("cens", "censor", "censor_d")  # True for the event, in scikit-survival's datasets
SURVIVAL_FORM = (
    "a survival target is a structured array of (event, time), as in scikit-survival, or a "
    "DataFrame of those two columns"
)


def is_structured(y: Any) -> bool:
    """Whether y is an array with named fields, as scikit-survival's targets are."""
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def has_columns(y: Any) -> bool:
    """Whether y is a table of more than one column."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def times_and_events(y: Any) -> CodedTarget:
    """Read two fields or columns, in either order, as times and their events."""
    table = pd.DataFrame(y) if is_structured(y) or has_columns(y) else pd.DataFrame()
    if table.shape[1] != 2:
        raise InputError(SURVIVAL_FORM)
    first, second = (table.iloc[:, j].infer_objects() for j in range(2))
    are_events = [_may_hold_events(column) for column in (first, second)]
    if all(are_events):  # as when there are only two distinct times
        are_events = [column.dtype == bool for column in (first, second)]
    if sum(are_events) != 1:
        raise InputError(f"it is unclear which column of y holds the events; {SURVIVAL_FORM}")
    event, time = (first, second) if are_events[0] else (second, first)
    is_usual = is_structured(y) and event.dtype == bool and event.name in USUAL_FIELDS
    marked = ("True",) if is_usual and event.any() else ()
    return time_with_events(time, event, marked)


def time_with_events(time: Any, event: Any, marked: tuple[str, ...] = ()) -> CodedTarget:
    """Read a Series of times and one of events. `marked` are the events' values, if given."""
    gaps = int(np.sum(time.isna().to_numpy() | event.isna().to_numpy()))
    if gaps:
        raise InputError(f"y lacks the time or the event in {count(gaps, 'row')}; leave those out")
    if times.kind_in(time) == "date":
        raise InputError("the times are dates; give the time since each row's start")
    names = _name(time, "time"), _name(event, "event")
    return survival_target(
        _numbers(time, names[0]), names[0], _labels(event), names[1], marked, STYLE
    )


def several_columns(y: Any, may_be_censored: bool = True) -> CodedTarget:
    """Read each column of a table as a target. Two that look like a time and its event stop."""
    table = pd.DataFrame(y)
    columns = [table.iloc[:, j] for j in range(table.shape[1])]
    names = [_name(column, f"y{j + 1}") for j, column in enumerate(columns)]
    time_name = next(filter(events.is_time_name, names), None)
    if may_be_censored and time_name and event_beside(time_name, table):
        raise InputError(
            f"y looks like the survival time {time_name!r} and its event, and not like several "
            "targets; use MKLSurvival or task='survival', or else give y.to_numpy()"
        )
    values = np.column_stack([_numbers(column, name) for column, name in zip(columns, names)])
    return several_target(values, names)


def event_beside(time_name: str, table: Any) -> str | None:
    """The name of a DataFrame's column that looks like the events of a time, if one does."""
    for name, column in table.items():
        is_candidate = column.nunique() <= events.MOST_OUTCOMES
        if is_candidate and events.looks_like_events(
            str(name), _labels(column.dropna()), time_name
        ):
            return str(name)
    return None


def _may_hold_events(column: Any) -> bool:
    is_amount = pd.api.types.is_numeric_dtype(column) or bool(times.kind_in(column))
    return not is_amount or bool(column.dropna().isin([0, 1, 2]).all())


def _name(column: Any, otherwise: str) -> str:
    return column.name if isinstance(column.name, str) else otherwise


def _labels(column: Any) -> list[str]:
    return levels.labels_of(column)


def _numbers(column: Any, name: str) -> Any:
    """A Series as numbers or days, with NaN where it has no value."""
    if times.kind_in(column):
        return times.numeric_target(column)
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    faulty = column[~np.isfinite(values) & column.notna().to_numpy()]
    if len(faulty):
        raise InputError(f"{name!r} in y must hold finite numbers, but has {some(faulty, 1)}")
    return values
