"""Dates and durations as numbers of days, for files, DataFrames and saved models alike.

A date counts from 1970-01-01 in UTC. A moment has one value, whatever form it comes in.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Column, DateOrder, Time
from mklbench.data.levels import MISSING, label

SAMPLE = 9  # a column in which none of this many cells is a time is not looked at further
FEW = 5  # no more times than this, beside other words, are levels
SECONDS_A_DAY = 86_400
DOUBTFUL_YEARS = range(40, 69)  # programs differ on the century of these two-digit years

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = r"(?P<clock>(?:T|,? +)\d\d?:\d\d[\w:.,+ -]*)?"
_HOURS = r"\d+:[0-5]\d:[0-5]\d(?:\.\d+)?"


def _pattern(*forms: str) -> re.Pattern[str]:
    return re.compile("|".join(forms), re.IGNORECASE)


# The second date of a range, as pandas writes a week, is ignored.
_YEAR_FIRST = _pattern(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?)(?:/\d{{4}}-\d\d-\d\d)?{_CLOCK}")
# 01/02/2024 or 01-02-24, but not what looks like a version or a code, such as 1.2.10.
_IN_ANY_ORDER = _pattern(rf"(?!\d[-.]\d+[-.]\d\d$)(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d){_CLOCK}")
# 31-Jan-24
_SHORT_YEAR = _pattern(rf"(\d\d?[-/ ]?{_MONTH})[-/ ]?(\d\d){_CLOCK}")
_QUARTER = _pattern(r"(\d{4})[- ]?Q([1-4])")
# The forms that pandas reads without guessing: 2024-01, 31 Jan 2024 or Wed, January 31st, 2024.
_PLAIN = _pattern(
    r"\d{4}-(?:0[1-9]|1[0-2])",
    rf"{_WEEKDAY}(?:{_DAY}[-/ ]?{_MONTH}|{_MONTH}(?:[-/ ]{_DAY})?),?[-/ ]?\d{{4}}{_CLOCK}",
)
_DATES = (_YEAR_FIRST, _IN_ANY_ORDER, _SHORT_YEAR, _QUARTER, _PLAIN)
# In order: 3 days 01:00:00, 13:45:00, 13:45, and ISO 8601's P3DT4H and P3D.
_DURATION = _pattern(
    rf"-?\d+(?:\.\d+)? days?(?:,? \+?{_HOURS})?",
    rf"-?{_HOURS}",
    r"\d\d:[0-5]\d",
    r"P(?=.*\d[DHMS])(?:-?\d+D)?T(?:\d+H)?(?:\d+M)?(?:\d+(?:\.\d+)?S)?",
    r"P\d+D",
)
# These may be numbers, ratios or labels, unless the column is known to hold times.
_DIGITS = _pattern(r"(?:19|20)\d\d(?:\d{4})?")
_NO_SECONDS = _pattern(r"\d+:[0-5]\d")
_ONE_UNIT = _pattern(r"-?\d+(?:\.\d+)? ?(?:h|hours?|min|minutes?|s|seconds?)")

# What programs write, and NumPy reads all at once. An empty cell fits too.
_ISO = re.compile(r"((19|20)\d\d-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?)?", re.ASCII)

_EXAMPLES = {"date": "2024-01-31 or 2024-01-31 13:45", "duration": "3 days or 13:45:00"}


class Advice(NamedTuple):
    """What an error tells the user to do, which depends on how the data came in."""

    for_order: str  # if the order of day and month is open
    for_gap: str  # if a word stands for no value


class Days(NamedTuple):
    """A column of times as days, and the order of day and month in which it was read."""

    values: Array  # NaN where a cell is missing
    order: DateOrder  # empty if it made no difference


def text_of(cell: Any) -> str:
    """Any cell as text, which is empty if the cell is missing."""
    if isinstance(cell, pd.Period):
        cell = cell.start_time
    elif isinstance(cell, np.timedelta64):
        cell = pd.Timedelta(cell)
    text = label(cell).strip()
    return "" if text in MISSING or text == "NaT" else text


def kind_of(cells: Array) -> Time:
    """The kind of time that a column's filled cells are meant as, or "" if they are no times.

    A minority of cells that are no times does not change the answer.
    """
    sample = cells[:: len(cells) // SAMPLE + 1]
    if not any(map(_kind, set(map(text_of, sample)))):
        return ""
    if _are_iso_dates(cells):
        return "date"
    distinct = set(map(text_of, set(cells))) - {""}
    kinds = list(map(_kind, distinct))
    commonest: Time = "date" if kinds.count("date") >= kinds.count("duration") else "duration"
    fitting = kinds.count(commonest)
    if fitting == len(distinct) or fitting > max(FEW, len(distinct) / 2):
        return commonest
    return ""


def _are_iso_dates(cells: Array) -> bool:
    """Whether each cell is empty, or is text like 2024-01-31 or 2024-01-31 13:45:00."""
    return set(map(type, cells)) == {str} and all(map(_ISO.fullmatch, cells))


def _days_of_moments(moments: Array) -> Array:
    """The days since 1970 of NumPy's dates, with NaN for NaT."""
    seconds = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.asarray(seconds / SECONDS_A_DAY)


def _kind(text: str) -> Time:
    """The kind of time whose form one cell has, or "" if it has neither."""
    if any(pattern.fullmatch(text) for pattern in _DATES):
        return "date"
    return "duration" if _DURATION.fullmatch(text) else ""


def days(
    cells: Iterable[Any], kind: Time, order: DateOrder, where: Callable[[int], str], advice: Advice
) -> Days:
    """Convert the cells to days, working out the order of day and month from the values.

    If several orders fit and give different days, `order` decides, and without it that is an error.
    `where` names a row in an error.
    """
    cells = np.fromiter(cells, object)
    if kind == "date" and _are_iso_dates(cells):
        with suppress(ValueError):  # a day that no calendar has is named below
            return Days(_days_of_moments(cells.astype("datetime64[us]")), "")
    codes, distinct = pd.factorize(np.array(list(map(text_of, cells)), object))

    def fault(k: int, message: str) -> InputError:
        return InputError(f"{where(int(np.argmax(codes == k)))}: {distinct[k][:40]!r} {message}")

    # Read the cells in every order of day and month, and keep the orders that fit them all.
    readings: dict[DateOrder, Array]
    readings = _date_readings(distinct) if kind == "date" else {"": _durations(distinct)}
    failed = {key: np.isnan(values) & (distinct != "") for key, values in readings.items()}
    possible: list[DateOrder] = [key for key in readings if not failed[key].any()]
    if not possible:
        fewest_failures = min(failed.values(), key=np.count_nonzero)
        message = f"cannot be read as a {kind} of this column; write it like {_EXAMPLES[kind]}"
        raise fault(
            int(fewest_failures.argmax()), f"{message}, or {advice.for_gap} if it means no value"
        )
    if order in possible:
        possible = [order]
    chosen, *rivals = possible
    for rival in rivals:
        differs = np.abs(readings[rival] - readings[chosen]) > 0
        if differs.any():
            raise fault(int(differs.argmax()), f"may be {chosen} or {rival}; {advice.for_order}")
    return Days(readings[chosen][codes], "" if rivals else chosen)


def kind_in(values: Any) -> Time:
    """The kind of time that a Series or a vector holds, or "" if it holds no times."""
    if pd.api.types.is_numeric_dtype(values) or isinstance(values.dtype, pd.CategoricalDtype):
        return ""
    present = pd.Series(values).dropna()
    if is_datetime64_any_dtype(present) and len(present):
        return "date"
    present = present.astype(object)
    return kind_of(present[~present.isin(MISSING)].to_numpy())


def are_usual(moments: Any) -> bool:
    """Whether a Series' dates lie from 1900 to 2100. Others may be slips, such as the year -9."""
    return bool(moments.dropna().between("1900", "2100").all())


def column_days(values: Any, column: Column) -> Days:
    """Convert a Series or a vector from Python to days, as the times of `column`."""

    def where(i: int) -> str:
        return f"column {column.full_name!r}, row {i + 1}"

    cells = pd.Series(values)
    if column.time == "date" and is_datetime64_any_dtype(cells):
        in_utc = pd.to_datetime(cells, utc=True).dt.tz_convert(None)
        if are_usual(in_utc):
            return Days(_days_of_moments(in_utc.dt.round("us").dt.as_unit("us").to_numpy()), "")
    if isinstance(cells.dtype, pd.StringDtype):
        cells = cells.fillna("")
    advice = Advice("convert the column with pd.to_datetime(..., format=...)", "empty it")
    return days(cells.tolist(), column.time, column.date_order, where, advice)


def numeric_target(y: Any) -> Any:
    """Convert a target of dates or durations to days. Any other target is returned as it is."""
    values = np.asarray(y)
    time = kind_in(values.ravel())
    if not time:
        return y
    return column_days(values.ravel(), Column("y", time=time)).values.reshape(values.shape)


def _date_readings(texts: Sequence[str]) -> dict[DateOrder, Array]:
    """The days under each order of day, month and year, with NaN for what is no date."""
    orders: list[DateOrder] = [""]
    if any(map(_IN_ANY_ORDER.fullmatch, texts)):
        orders = ["day-first", "month-first", "year-first"]
    return {
        order: np.array([_date(_unambiguous(text, order)) for text in texts]) for order in orders
    }


def _date(text: str) -> float:
    """The days since 1970 of an unambiguous date, or NaN."""
    try:
        return float(pd.Timestamp(text).timestamp() / SECONDS_A_DAY)
    except ValueError:
        return np.nan


def _unambiguous(text: str, order: DateOrder) -> str:
    """Rewrite a date so that pandas has nothing to guess. What is no date becomes empty."""
    if _PLAIN.fullmatch(text) or _DIGITS.fullmatch(text):
        return text
    quarter = _QUARTER.fullmatch(text)
    if quarter:
        first_month = 3 * int(quarter[2]) - 2
        return f"{quarter[1]}-{first_month:02}"
    with_month_name = _SHORT_YEAR.fullmatch(text)
    if with_month_name:
        day_and_month, year, clock = with_month_name.group(1, 2, "clock")
        year = _full_year(year)
        return f"{day_and_month} {year}{clock or ''}" if year else ""
    parts = _YEAR_FIRST.fullmatch(text) or _IN_ANY_ORDER.fullmatch(text)
    if not parts:
        return ""
    if parts.re is _YEAR_FIRST or order == "year-first":
        year, month, day = parts.group(1, 2, 3)
    elif order == "day-first":
        day, month, year = parts.group(1, 2, 3)
    else:
        month, day, year = parts.group(1, 2, 3)
    year = _full_year(year)
    if not year or int(month) > 12 or int(day) > 31:
        return ""
    return f"{year}-{month:0>2}-{day:0>2}{parts['clock'] or ''}"


def _full_year(year: str) -> str:
    """A year in four digits, or no text if its century is in doubt."""
    if len(year) == 4:
        return year
    if len(year) == 1 or int(year) in DOUBTFUL_YEARS:
        return ""
    return f"20{year}" if int(year) < DOUBTFUL_YEARS.start else f"19{year}"


def _durations(texts: Sequence[str]) -> Array:
    """The durations in days, with NaN for what is none."""
    # Beside 1:02:03, 59:30 may as well be minutes and seconds.
    has_seconds = any(re.fullmatch(_HOURS, text) for text in texts)
    plain = []
    for text in texts:
        if _NO_SECONDS.fullmatch(text):
            plain.append("" if has_seconds else f"{text}:00")
        else:
            # pandas would take a bare number for nanoseconds.
            plain.append(text if _DURATION.fullmatch(text) or _ONE_UNIT.fullmatch(text) else "")
    durations = pd.to_timedelta(pd.Series(plain, dtype=str), errors="coerce")
    return np.asarray(durations / pd.Timedelta(days=1), float)
