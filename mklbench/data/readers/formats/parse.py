"""Each format of table, handed to the library that parses it. Slow imports wait until needed."""

import io
import re
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import cause
from mklbench.data.dataset import DateOrder
from mklbench.data.levels import label
from mklbench.data.readers.formats import arrays, delimited, plink
from mklbench.data.readers.formats.delimited import Row
from mklbench.data.readers.formats.files import File, choose, open_file, parsing
from mklbench.data.readers.layout.block import to_table
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.source import Source

_ARFF = re.compile(r"^[ \t]*@relation\s", re.I | re.M)
_LIBSVM = re.compile(r"^[-+\d.eE]+( +qid:\d+)?([ \t]+\d+:[-+\d.eE]+)+\s*(#.*)?$", re.M)
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""


class Grid(NamedTuple):
    """The cells of a text file or a sheet, before it is known which of them are labels."""

    rows: list[Row]
    separator: str = ""  # none in a sheet
    notes: tuple[str, ...] = ()
    empty_lines: tuple[int, ...] = ()  # those that have cells, but only empty ones


def tabulate(parts: Tables | Grid, path: str, header: str | None, source: Source) -> Tables:
    """A parsed file's table under "", and under their own names any views that it holds."""
    if isinstance(parts, Grid):
        decimal = source.decimal or (None if parts.separator else ".")
        table = to_table(parts.rows, path, header, decimal, parts.separator)
        table = plink.with_conventions(table)
        top = max([0] + [row.line for row in parts.rows[: len(parts.rows) - len(table)]])
        empty = tuple(line for line in parts.empty_lines if line > top)
        parts = {"": replace(table, notes=table.notes + parts.notes, empty_lines=empty)}
    if not parts or not all(table.columns and len(table) for table in parts.values()):
        raise InputError(f"{path} has no rows")
    return {name: replace(table, missing=source.missing) for name, table in parts.items()}


def only_view(parts: Tables, path: str) -> RawTable:
    return parts[choose(list(filter(None, parts)) or [""], "", path)]


def parse(path: str, source: Source) -> Tables | Grid:
    if path.startswith("openml:"):
        return {"": _openml(path)}
    file = open_file(path)
    if file.is_workbook:
        return _sheet(file, source)
    if (parts := arrays.read(file)) is not None:
        return (
            {"": parts[choose(list(filter(None, parts)), file.part, file.path)]}
            if file.part
            else parts
        )
    if file.part:
        raise InputError(f"{file.path} has no part {file.part!r}: it is one table")
    if file.content.startswith(b"PAR1"):
        with parsing(path, "Parquet"):
            return {"": arrays.from_frame(pd.read_parquet(io.BytesIO(file.content)), path)}
    text = file.text()
    if _ARFF.search(text[:100_000]):
        with parsing(path, "ARFF"):
            return {"": _arff(text, path)}
    if _LIBSVM.search(text[:100_000]) or _LIBSVM.match(text):
        return {"": _libsvm(text, path)}
    rows, separator = delimited.split(text, path, source.decimal)
    bare = re.compile(f'["{separator.strip(" ")}]+').fullmatch
    empty = tuple(i for i, line in enumerate(text.split("\n"), 1) if bare(line))
    return Grid(rows, separator, empty_lines=empty)


def _sheet(file: File, source: Source) -> Grid:
    import python_calamine as calamine

    def text(value: object) -> str:
        if isinstance(value, float):
            return label(value).replace(".", source.decimal or ".")
        return value.value if isinstance(value, calamine.CellError) else str(value).strip()

    def rows(name: str) -> list[Row]:
        cells: list[Any] = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            False, preserve_errors=True
        )
        every = (Row(i, list(map(text, row))) for i, row in enumerate(cells, 1))
        return [row for row in every if any(row.cells)]

    with parsing(file.path, "Excel"):
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        several, option = len(book.sheet_names) > 1, " with --sheet, or"
        if asked := file.part or (several and source.sheet):
            sheets = {asked: rows(choose(book.sheet_names, asked, file.path, option))}
        else:
            visible = calamine.SheetVisibleEnum.Visible
            sheets = {s.name: rows(s.name) for s in book.sheets_metadata if s.visible == visible}
    if not (filled := [name for name in sheets if sheets[name]]):
        raise InputError(f"{file.path} is empty")
    tables = [name for name in filled if _holds_table(sheets[name])]
    name = choose(tables or filled, "", file.path, option)
    lines = {row.line for row in sheets[name]}
    notes = (f"read sheet {name!r} of {file.path}",) if several else ()
    return Grid(sheets[name], "", notes, tuple(sorted(set(range(1, max(lines))) - lines)))


def _holds_table(rows: list[Row]) -> bool:
    """A sheet of notes has a few lines, with one cell in each."""
    return len(rows) >= 20 or sum(sum(map(bool, row.cells)) > 1 for row in rows) > 2


def _arff(text: str, path: str) -> RawTable:
    import arff

    def unquoted(token: str) -> str:
        return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "'\"" else token.strip()

    head, body = re.split(r"(?im)^[ \t]*@data\b.*$", text, maxsplit=1)
    declared = re.findall(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", head)
    levels = {
        j: list(map(unquoted, re.findall(rf"{_QUOTED}|[^,\s][^,]*", kind[1 : kind.rindex("}")])))
        for j, (_, kind) in enumerate(declared)
        if kind.startswith("{")
    }
    # The library reads the rows alone. Given the real header, it would cut an integer attribute's
    # decimals, and refuse tabs and dates.
    kinds = ["real" if re.match("(?i)num|real|int", kind) else "string" for _, kind in declared]
    plain = "".join(f"@attribute a{j} {kind}\n" for j, kind in enumerate(kinds))
    is_sparse = bool(re.search(r"(?m)^[ \t]*\{", body))
    form = arff.LOD if is_sparse else arff.DENSE
    rows = arff.loads(f"@relation r\n{plain}@data\n{body}", return_type=form)["data"]

    bulk = [j for j, kind in enumerate(kinds) if kind == "real" or levels.get(j) == ["0", "1"]]
    bulk, block = bulk if is_sparse else [], None
    columns: list[Array | None] = [None] * len(kinds)
    for j in set(range(len(kinds))).difference(bulk):
        first = levels.get(j, [""])[0]  # a sparse row leaves it out
        values = [row.get(j, first) if is_sparse else row[j] for row in rows]
        if j in levels and (strangers := set(values) - {None, *levels[j]}):
            raise ValueError(f"{min(strangers)!r} is not a value of {declared[j][0]}")
        columns[j] = np.array(values, float) if kinds[j] == "real" else arrays.strings(values)
    if bulk:
        cells = (
            (i, j, v) for i, row in enumerate(rows) for j, v in row.items() if columns[j] is None
        )
        i, j, values = zip(*cells)
        block = sparse.csc_array((np.array(values, float), (i, j)), (len(rows), len(kinds)))[
            :, bulk
        ]
    names = [unquoted(name) for name, _ in declared]
    nominal = frozenset(levels).difference(bulk)
    dates = {
        j: _date_order(kind[len("date") :])
        for j, (_, kind) in enumerate(declared)
        if kind.lower().startswith("date")
    }
    return RawTable(path, names, columns, block=block, nominal=nominal, dates=dates)


def _date_order(pattern: str) -> DateOrder:
    """That of a Java date pattern, such as "dd/MM/yyyy"."""
    orders: dict[str, DateOrder] = {"d": "day-first", "m": "month-first"}
    return orders.get(pattern.strip("\"' \t")[:1].lower(), "year-first")


def _libsvm(text: str, path: str) -> RawTable:
    from sklearn.datasets import load_svmlight_file

    with parsing(path, "libsvm"):
        # Keeping the file's own indices gives a feature the same name in every file.
        matrix, target = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    kept, notes = np.unique(matrix.indices), []
    if matrix.shape[1] <= max(matrix.nnz, 1000):
        kept = np.arange(0 if 0 in kept else 1, matrix.shape[1])
    else:  # a few bytes could otherwise ask for a billion columns
        notes.append(f"left out the features that {path} never mentions")
    stored = matrix.data, np.searchsorted(kept, matrix.indices), matrix.indptr
    return RawTable(
        path,
        ["label", *(f"feature {j}" for j in kept)],
        [target, *[None] * len(kept)],
        block=sparse.csr_array(stored, (len(target), len(kept))).tocsc(),
        target=0,
        libsvm=True,
        notes=tuple(notes),
    )


def _openml(path: str) -> RawTable:
    from sklearn.datasets import fetch_openml

    number = path.removeprefix("openml:")
    if not number.isdecimal():
        raise InputError(f"{path}: give the data set's number, as in openml:40")
    try:
        with warnings.catch_warnings(action="ignore"):
            bunch = fetch_openml(data_id=int(number), as_frame="auto", n_retries=1, delay=0.1)
    except OSError as error:
        raise InputError(
            f"cannot fetch {path} ({cause(error)}); if this machine is offline, "
            "download the file elsewhere and give it to --data"
        ) from error
    except ValueError as error:
        raise InputError(f"cannot fetch {path}: {cause(error)}") from error
    frame, targets = bunch.frame, bunch.target_names
    if frame is not None:
        table = arrays.from_frame(frame, path)
    else:
        # Sparse data comes as one matrix, which holds a category as its position.
        frame = pd.DataFrame(bunch.target, range(bunch.data.shape[0]), targets)
        frame = frame.astype("category") if np.asarray(bunch.target).dtype == object else frame
        coded = {name: found for name, found in (bunch.categories or {}).items() if len(found) > 2}
        names, matrix = pd.Index(bunch.feature_names), sparse.csc_array(bunch.data)
        for j in np.flatnonzero(names.isin(coded)):
            codes = np.nan_to_num(matrix[:, [j]].toarray()[:, 0], nan=-1).astype(int)
            frame[names[j]] = pd.Categorical.from_codes(codes, coded[names[j]])
        rest = ~names.isin(coded)
        table = arrays.with_matrix(arrays.from_frame(frame, path), matrix[:, rest], names[rest])
    return replace(table, target=table.named(targets[0]) if len(targets) == 1 else None)
