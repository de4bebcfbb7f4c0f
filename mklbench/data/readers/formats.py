"""Each file format, handed to the library that parses it. Slow imports wait until needed."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.readers import delimited
from mklbench.data.readers.cells import MISSING
from mklbench.data.readers.delimited import Row
from mklbench.data.readers.layout import to_table
from mklbench.data.readers.table import Table
from mklbench.data.readers.wording import cause
from mklbench.data.source import Source

# A sparse file is made dense, so a small one can ask for any amount of memory.
MAX_CELLS = 100_000_000
MAX_COLUMNS = 1_000_000

# A table has too few letters to choose among all code pages: good UTF-8 then passes for Korean.
# Nor is it prose, so no threshold of oddness rules one of these out.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]

_ARFF = re.compile(r"^[ \t]*@relation\s", re.I | re.M)
_LIBSVM = re.compile(r"^[-+\d.eE]+( +qid:\d+)?([ \t]+\d+:[-+\d.eE]+)+\s*(#.*)?$", re.M)


def read_table(path: str, source: Source) -> Table:
    table = _parse(path, source)
    if not table.columns or not len(table):
        raise InputError(f"{path} has no rows")
    return table


def _parse(path: str, source: Source) -> Table:
    if path.startswith("openml:"):
        return _openml(path)
    content = read_bytes(path)
    if content.startswith(b"PAR1"):
        return _parquet(content, path)
    if _is_workbook(content):
        rows, notes = _sheet(content, path, source.decimal or ".")
        table = to_table(rows, path, source.header, source.decimal or ".")
        table.notes += notes
        return table
    text = _decode(content, path)
    if _ARFF.search(text[:100_000]):
        return _arff(text, path)
    if _LIBSVM.search(text[:100_000]) or _LIBSVM.match(text):
        return _libsvm(text, path)
    rows, separator = delimited.split(text, path, source.decimal)
    return to_table(rows, path, source.header, source.decimal, separator)


def read_rows(path: str, decimal: str | None = None) -> tuple[list[Row], str]:
    """The cells and separator of a text file or a sheet that is not a table of samples."""
    content = read_bytes(path)
    if _is_workbook(content):
        return _sheet(content, path, decimal or ".")[0], ""
    return delimited.split(_decode(content, path), path, decimal)


def read_text(path: str) -> str:
    return _decode(read_bytes(path), path)


def read_bytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def parsing(path: str, kind: str) -> Iterator[None]:
    """Parsers raise all sorts of errors on a damaged file."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{path} is not a readable {kind} file: {cause(error)}") from error


def _decode(content: bytes, path: str) -> str:
    text = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0).best()
    if text is None:
        raise InputError(f"{path} is not text, xlsx or Parquet; save it as CSV in UTF-8")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def _is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def _sheet(content: bytes, path: str, decimal: str) -> tuple[list[Row], list[str]]:
    """The fullest sheet, since the others tend to hold notes."""
    import openpyxl

    def text(value: object) -> str:
        if isinstance(value, float):
            return str(value).replace(".", decimal)
        return "" if value is None else str(value).strip()

    with parsing(path, "xlsx"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    sheets = {}
    for sheet in book.worksheets:
        rows = (Row(i, list(map(text, row))) for i, row in enumerate(sheet.values, 1))
        if filled := [row for row in rows if any(row.cells)]:
            sheets[sheet.title] = filled
    if not sheets:
        raise InputError(f"{path} is empty")
    title = max(sheets, key=lambda title: len(sheets[title]) * len(sheets[title][0].cells))
    return sheets[title], [f"read sheet {title!r} of {path}"] if len(sheets) > 1 else []


def _parquet(content: bytes, path: str) -> Table:
    import pandas as pd

    with parsing(path, "Parquet"):
        frame = pd.read_parquet(io.BytesIO(content))
    if frame.index.name or not isinstance(frame.index, pd.RangeIndex):
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    return _from_frame(frame, path)


def _arff(text: str, path: str) -> Table:
    # SciPy's parser refuses string attributes, sparse rows and accents. This is liac-arff.
    from sklearn.externals import _arff

    with parsing(path, "ARFF"):
        content = _arff.load(io.StringIO(text))
    attributes = content["attributes"]
    columns = [
        np.array(values, float) if kind in ("NUMERIC", "REAL", "INTEGER") else _strings(values)
        for (_, kind), values in zip(attributes, zip(*content["data"]))
    ]
    nominal = frozenset(j for j, (_, kind) in enumerate(attributes) if isinstance(kind, list))
    return Table(path, [name for name, _ in attributes], columns, nominal=nominal)


def _libsvm(text: str, path: str) -> Table:
    from sklearn.datasets import load_svmlight_file

    with parsing(path, "libsvm"):
        # Keeping the file's own indices gives a feature the same name in every file.
        features, target = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    rows, width = features.shape
    if rows * width > MAX_CELLS or width > MAX_COLUMNS:
        raise InputError(
            f"{path} has {rows:,} rows and {width - 1:,} features, past the limit of "
            f"{MAX_CELLS:,} cells or {MAX_COLUMNS:,} features; give its kernel with --gram instead"
        )
    first = 0 if 0 in features.indices else 1
    header = ["label", *(f"feature {j}" for j in range(first, width))]
    return Table(path, header, [target, *features.toarray().T[first:]], target=0, sparse=True)


def _openml(path: str) -> Table:
    from sklearn.datasets import fetch_openml

    number = path.removeprefix("openml:")
    if not number.isdecimal():
        raise InputError(f"{path}: give the data set's number, as in openml:40")
    try:
        with warnings.catch_warnings(action="ignore"):
            bunch = fetch_openml(data_id=int(number), as_frame=True, n_retries=1, delay=0.1)
    except OSError as error:
        raise InputError(
            f"cannot fetch {path} ({cause(error)}); if this machine is offline, "
            "download the file elsewhere and give it to --data"
        ) from error
    except ValueError as error:
        raise InputError(f"cannot fetch {path}: {cause(error)}") from error
    table = _from_frame(bunch.frame, path)
    if len(bunch.target_names) == 1:
        table.target = table.named(bunch.target_names[0])
    return table


def _from_frame(frame: Any, path: str) -> Table:
    columns = []
    for _, series in frame.items():
        if series.dtype.kind in "iu" and not series.hasnans:
            columns.append(series.to_numpy())  # long ids do not survive as floats
        elif series.dtype.kind in "iuf":
            columns.append(series.to_numpy(float, na_value=np.nan))
        else:
            columns.append(_strings(series.astype(object).where(series.notna(), None)))
    nominal = frozenset(j for j, kind in enumerate(frame.dtypes) if kind.name == "category")
    return Table(path, [str(name).strip() for name in frame.columns], columns, nominal=nominal)


def _strings(values: Any) -> Array:
    cells = ("" if value is None else str(value).strip() for value in values)
    return np.array(["" if cell in MISSING else cell for cell in cells], object)
