"""Numbers that are written with a percent sign, a currency or a limit, as 12%, $5 and <0.5 are."""

import re
from collections.abc import Iterable

import numpy as np

from mklbench.data import cells
from mklbench.data.dataset import Limits

_UNIT = re.compile(rf"\s*({cells.UNITS})\s*")
_LIMIT = re.compile(r"([<>]=?|[≤≥])\s*(.+)")
_BELOW_UNKNOWN_LIMIT = re.compile(r"[<≤]\D*|BLQ|BDL|B?L?LO[DQ]", re.I)


def shared_unit(filled: Iterable[str]) -> str:
    """The percent sign or the currency that every cell has, or "" if they do not share one."""
    shared = ""
    for cell in filled:
        units = _UNIT.findall(cell)
        if len(units) != 1 or shared not in ("", units[0]):
            return ""
        shared = units[0]
    return shared


def amount(cell: str, unit: str, limits: Limits, decimal: str = ".") -> float:
    """The value of a cell in the `unit`, or NaN if it is not a number in that unit.

    With `limits`, a value below a limit is half of that, or the limit. One above is the limit.
    """
    if unit:
        if _UNIT.findall(cell) != [unit]:
            return np.nan
        # Accountants put a loss in brackets.
        cell = re.sub(r"^\((.+)\)$", r"-\1", _UNIT.sub("", cell))
        if cell.strip() == "-":  # and write zero as a dash
            return 0.0
    limited = _LIMIT.fullmatch(cell)
    if not (limits and limited):
        return cells.number(cell, decimal)
    sign, limit = limited[1], cells.number(limited[2], decimal)
    is_halved = limits == "half" and sign[0] in "<≤" and limit > 0
    return limit / 2 if is_halved else limit


def is_limit(cell: str) -> bool:
    """Whether a cell says only that the value is below or above a number."""
    limited = _LIMIT.fullmatch(_UNIT.sub("", cell))
    return bool(limited and cells.is_number(limited[2]))


def why_no_number(cell: str, unit: str, limits: Limits, decimal: str, remedy: str) -> str:
    """Say why a file's cell is not a number in the `unit`, and what to do."""
    if unit and unit not in cell:
        return f"{cell[:40]!r} is not in {unit!r}, as the column was in training; write it so"
    if cell.endswith("+") and cells.is_number(cell[:-1]):
        return (
            f"{cell[:40]!r} is not a number; if + marks a censored time, write the time "
            "without it, and give --event a column that is 0 there and 1 elsewhere"
        )
    if is_limit(cell) and not limits:
        remedy = "--limits half takes it as half its limit, and --limits limit as the limit"
    elif _BELOW_UNKNOWN_LIMIT.fullmatch(cell):
        remedy = "write the limit that it is below, as in <0.5, and give --limits"
    elif cells.is_number(cell.replace(unit, "").strip()):
        remedy = f"the decimal mark is {decimal!r}, unless --decimal sets it"
    elif shared_unit([cell]) and not unit:
        remedy = "write every cell of the column in the same unit, or none"
    else:
        remedy = f"give it to --missing if it means no value, or {remedy}"
    return f"{cell[:40]!r} is not a number; {remedy}"
