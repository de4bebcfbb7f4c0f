"""The columns of a rectangle of cells, with those of plain numbers converted all at once."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mklbench.core.arrays import Array
from mklbench.data.levels import MISSING
from mklbench.data.readers.layout.bits import FEWEST_BITS
from mklbench.data.readers.layout.lines import SAMPLE, Lines
from mklbench.data.readers.stored import Stored, WrittenNumbers

_MISSING = pa.array(sorted(MISSING))
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def columns_of(lines: Lines, decimal: str) -> list[Stored]:
    """Each column of equally wide lines, as `WrittenNumbers` if it can be, and else as strings."""
    everything = list(range(lines.widths.max(initial=0)))
    # The first lines rule out most columns of text, which are slow to fail.
    numbers = _plain_columns(lines[:SAMPLE], everything, decimal)
    if len(lines) > SAMPLE:
        numbers = _plain_columns(lines, list(numbers), decimal)
    others = [j for j in everything if j not in numbers]
    strings = dict(zip(others, lines.columns(others)))
    return [
        WrittenNumbers(numbers[j], partial(lines.column, j)) if j in numbers else strings[j]
        for j in everything
    ]


def _plain_columns(lines: Lines, positions: list[int], decimal: str) -> dict[int, Array]:
    """The values of those of these columns that hold only plain numbers and missing cells."""
    values = np.empty((len(positions), len(lines)))
    is_plain = np.ones(len(positions), bool)
    for rows, cells in lines.parts(positions):
        part = _values(cells, decimal).reshape(-1, len(positions))
        is_plain &= ~np.isinf(part).any(axis=0)
        values[:, rows] = part.T
    return {j: column for j, column, plain in zip(positions, values, is_plain) if plain}


def _values(cells: Any, decimal: str) -> Array:
    """Each cell's value: NaN if it is missing, and infinity if it is no plain, finite number."""
    is_missing = pc.is_in(cells, _MISSING)
    may_be_bits = pc.and_(
        pc.greater_equal(pc.binary_length(cells), FEWEST_BITS), pc.ascii_is_decimal(cells)
    )
    if decimal != ".":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), decimal, ".")
    cells = pc.if_else(pc.or_(is_missing, may_be_bits), None, cells)
    try:
        floats = cells.cast(pa.float64())
    except pa.ArrowInvalid:  # it takes all or nothing
        floats = pc.if_else(pc.match_substring_regex(cells, _PLAIN), cells, None).cast(pa.float64())
    values = floats.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values) | np.asarray(is_missing), values, np.inf)
