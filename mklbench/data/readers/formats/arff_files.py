"""Weka's ARFF files, dense or sparse."""

import re
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.data.dataset import DateOrder
from mklbench.data.readers.formats.conversion import strings
from mklbench.data.readers.formats.files import OPENING
from mklbench.data.readers.table import RawTable

_RELATION = re.compile(r"^[ \t]*@relation\s", re.I | re.M)
# Text in single or double quotes, within which a backslash escapes the next character.
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""


class _Attribute(NamedTuple):
    """A column, as the file declares it."""

    token: str  # its name, perhaps in quotes
    kind: str

    @property
    def is_real(self) -> bool:
        return bool(re.match("(?i)num|real|int", self.kind))

    @property
    def levels(self) -> list[str] | None:
        """The values that a nominal attribute lists in braces, or None for any other attribute."""
        if not self.kind.startswith("{"):
            return None
        listed = self.kind[1 : self.kind.rindex("}")]
        return list(map(_unquoted, re.findall(rf"{_QUOTED}|[^,\s][^,]*", listed)))


def is_arff(text: str) -> bool:
    """Whether the text opens as an ARFF file does."""
    return bool(_RELATION.search(text[:OPENING]))


def read_arff(text: str, path: str) -> RawTable:
    """Read an ARFF file. In a sparse one, the numbers and the columns of 0 and 1 stay sparse."""
    head, body = re.split(r"(?im)^[ \t]*@data\b.*$", text, maxsplit=1)
    name_and_kind = rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)"
    declarations = re.findall(name_and_kind, head)
    attributes = [_Attribute(*declaration) for declaration in declarations]
    is_sparse = bool(re.search(r"(?m)^[ \t]*\{", body))  # sparse rows are written in braces
    records = _records(attributes, body, is_sparse)

    columns: list[Array | None] = []
    nominal, dates = set(), {}
    for j, attribute in enumerate(attributes):
        levels = attribute.levels
        if is_sparse and (attribute.is_real or levels == ["0", "1"]):
            columns.append(None)
            continue
        columns.append(_dense_column(records, j, attribute, is_sparse))
        if levels is not None:
            nominal.add(j)
        elif attribute.kind.lower().startswith("date"):
            dates[j] = _date_order(attribute.kind[len("date") :])
    names = [_unquoted(attribute.token) for attribute in attributes]
    block = _sparse_block(records, columns)
    return RawTable(path, names, columns, block=block, nominal=frozenset(nominal), dates=dates)


def _records(attributes: list[_Attribute], body: str, is_sparse: bool) -> list[Any]:
    """Parse the rows: as lists or, in a sparse file, as dicts by column."""
    import arff

    # The library reads the rows alone. Given the real header, it would cut an integer attribute's
    # decimals, and refuse tabs and dates.
    kinds = ["real" if attribute.is_real else "string" for attribute in attributes]
    plain = "".join(f"@attribute a{j} {kind}\n" for j, kind in enumerate(kinds))
    form = arff.LOD if is_sparse else arff.DENSE
    return list(arff.loads(f"@relation r\n{plain}@data\n{body}", return_type=form)["data"])


def _dense_column(records: list[Any], j: int, attribute: _Attribute, is_sparse: bool) -> Array:
    """One attribute's values. A nominal one may hold only the levels that it lists."""
    levels = attribute.levels
    if is_sparse:
        left_out = "" if levels is None else levels[0]  # what a row that omits the column holds
        values = [record.get(j, left_out) for record in records]
    else:
        values = [record[j] for record in records]
    if levels is not None:
        unlisted = set(values) - {None, *levels}
        if unlisted:
            raise ValueError(f"{min(unlisted)!r} is not a value of {attribute.token}")
    return np.array(values, float) if attribute.is_real else strings(values)


def _sparse_block(records: list[Any], columns: list[Array | None]) -> Any:
    """Gather the sparse columns, which are None in `columns`, as a csc_array.

    Returns None if no column is sparse.
    """
    in_block = [j for j, column in enumerate(columns) if column is None]
    if not in_block:
        return None
    stored = [
        (i, j, value)
        for i, record in enumerate(records)
        for j, value in record.items()
        if columns[j] is None
    ]
    rows, positions, values = zip(*stored)
    shape = (len(records), len(columns))
    return sparse.csc_array((np.array(values, float), (rows, positions)), shape)[:, in_block]


def _unquoted(token: str) -> str:
    """A name or value without its quotes and escapes."""
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "'\"" else token.strip()


def _date_order(pattern: str) -> DateOrder:
    """The order of day, month and year in a Java date pattern, such as "dd/MM/yyyy"."""
    orders: dict[str, DateOrder] = {"d": "day-first", "m": "month-first"}
    return orders.get(pattern.strip("\"' \t")[:1].lower(), "year-first")
