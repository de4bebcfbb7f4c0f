"""Fingerprints that are written as one string of bits, as RDKit writes them."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mklbench.core.errors import InputError
from mklbench.data.levels import MISSING
from mklbench.data.readers.stored import Stored
from mklbench.data.readers.table import RawTable

FEWEST_BITS = 24  # longer than any amount
_BITS = re.compile(f"[01]{{{FEWEST_BITS},}}")


def with_bits_apart(table: RawTable, left_whole: Iterable[str]) -> RawTable:
    """Split each column of bit strings, such as `fp`, into the columns `fp 1`, `fp 2`, and so on.

    The first bit takes the column's place and the others come last, so no other column moves.
    `left_whole` names the columns that the user has given another role.
    """
    whole = {table.find(spec.rpartition(":")[2]) for spec in left_whole}
    for j in range(len(table.columns)):
        if j not in whole and _holds_bits(table.columns[j]):
            table = _split(table, j)
    return table


def _holds_bits(column: Stored | None) -> bool:
    """Whether all the filled cells of a column are long strings of 0 and 1."""
    if not isinstance(column, np.ndarray) or column.dtype != object:
        return False
    are_bits = all(cell in MISSING or _BITS.fullmatch(cell) for cell in column)
    return are_bits and not MISSING.issuperset(column)


def _split(table: RawTable, j: int) -> RawTable:
    """The table with a column for each bit of column j."""
    if not table.header:
        raise InputError(f"{table.where(0, j)} holds a string of bits; give the file a header")
    strings = table.text(j)
    length = max(map(len, strings))
    bits = np.full((len(strings), length), np.nan)
    for i, string in enumerate(strings):
        if string in MISSING:
            continue
        if len(string) < length:
            raise InputError(
                f"{table.where(i, j)} has {len(string)} bits where others have {length}; "
                "were its leading zeros lost?"
            )
        bits[i] = np.frombuffer(string.encode(), "S1") == b"1"
    names = [f"{table.names[j]} {k + 1}" for k in range(length)]
    header, columns = [*table.header, *names[1:]], [*table.columns, *bits.T[1:]]
    header[j], columns[j] = names[0], bits[:, 0]
    return replace(
        table,
        header=header,
        columns=columns,
        nominal=table.nominal - {j},
        n_added=table.n_added + length - 1,
        notes=(*table.notes, f"took {table.names[j]!r} as {length} bits"),
    )
