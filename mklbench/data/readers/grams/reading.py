"""A Gram matrix as its file holds it, with any labels of its rows and columns."""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import cells
from mklbench.data.guards.ids import ids_of, is_id_name, is_row_label
from mklbench.data.levels import MISSING, whole
from mklbench.data.readers.formats.delimited import decimal_mark
from mklbench.data.readers.formats.parse import only_view, parse
from mklbench.data.readers.layout.lines import FileLine, Grid
from mklbench.data.readers.layout.rectangle import rectangle
from mklbench.data.readers.table import RawTable
from mklbench.data.source import Source
from mklbench.data.validity import distance_error, empty_triangle

MAX_CELLS = 10**9  # a sparse file is made dense here


class LabelledMatrix(NamedTuple):
    """The similarities in one file."""

    name: str  # for messages
    values: Array  # a sample that it lacks has a row, or a column, of NaN
    row_ids: list[str] | None = None
    column_ids: list[str] | None = None
    notes: tuple[str, ...] = ()


def read_matrix(name: str, path: str, source: Source) -> LabelledMatrix:
    """Read the file of --gram NAME=FILE, in any format."""
    name = f"Gram matrix {name!r} ({path})"
    parsed = parse(path, source)
    matrix = None
    if isinstance(parsed, Grid):
        matrix = _from_grid(name, parsed, source)
    elif parsed:
        matrix = _from_table(name, only_view(parsed, path))
    if matrix is None or np.isnan(matrix.values).all():
        raise InputError(f"{name} holds no matrix of numbers")
    matrix = _mirrored(matrix)
    _require_finite(matrix)
    return matrix


def is_precomputed(table: RawTable) -> bool:
    """Whether a table has LIBSVM's layout for a kernel, in which feature 0 numbers the rows."""
    if not table.libsvm or table.names[1:2] != ["feature 0"]:
        return False
    return len(table.columns) == len(table) + 2 and cells.numbers_rows(table.column(1))


def _require_finite(matrix: LabelledMatrix) -> None:
    """Refuse NaN and infinity, but for the rows and columns of samples that the matrix lacks."""
    is_empty = np.isnan(matrix.values)
    empty_rows = np.all(is_empty, axis=1)
    empty_columns = np.all(is_empty, axis=0)
    if len(empty_rows) == len(empty_columns):
        empty_columns &= empty_rows  # in a square matrix, a sample lacks both or neither
    excused = empty_rows[:, None] | empty_columns
    faults = np.argwhere(~np.isfinite(matrix.values) & ~excused)
    if len(faults):
        row, column = faults[0] + 1
        raise InputError(f"{matrix.name} holds NaN or infinity at row {row}, column {column}")


def _mirrored(matrix: LabelledMatrix) -> LabelledMatrix:
    """Fill in a symmetric matrix that was saved as one triangle."""
    values = matrix.values
    labels_differ = matrix.row_ids and matrix.column_ids and matrix.row_ids != matrix.column_ids
    if values.shape[0] != values.shape[1] or labels_differ:
        return matrix
    if np.isnan(np.diag(values)).all():
        raise distance_error(matrix.name, "has no diagonal")
    empty = empty_triangle(values)
    if empty is None:
        return matrix
    note = f"mirrored {matrix.name}, which has one triangle"
    return matrix._replace(values=np.where(empty, values.T, values), notes=(note,))


def _from_table(name: str, table: RawTable) -> LabelledMatrix:
    """The matrix in a file whose format says which cells are names."""
    if len(table) * len(table.columns) > MAX_CELLS:
        raise InputError(f"{name} has over {MAX_CELLS:,} cells; if it holds features, use --view")
    if is_precomputed(table) and not cells.counts_up(table.text(1)):
        raise InputError(f"{name} is out of order; sort its lines by their serial numbers")
    has_row_ids = bool(table.header) and (
        is_row_label(table, 0) or is_id_name(table.names[0]) or not table.is_numeric(0)
    )
    start = 1 if has_row_ids else 0
    if table.libsvm:
        start = 2 if "feature 0" in table.names else 1  # after the label and any serial number
    body = range(start, len(table.columns))
    values = np.array([table.numbers(j, "correct it") for j in body]).reshape(-1, len(table)).T
    row_ids = ids_of(table, 0) if has_row_ids else None
    has_column_ids = table.header and not table.libsvm
    column_ids = [whole(table.names[j]) for j in body] if has_column_ids else None
    return LabelledMatrix(name, values, row_ids, column_ids)


def _from_grid(name: str, grid: Grid, source: Source) -> LabelledMatrix:
    """The matrix in a text file or a sheet, whose first row and column may be labels."""
    lines, _ = rectangle(_padded(grid.lines), name)
    text = np.array([line.cells for line in lines], object)
    has_column_ids, has_row_ids = _labelled_margins(text)
    top = 1 if has_column_ids else 0
    left = 1 if has_row_ids else 0
    body = text[top:, left:]
    decimal = source.decimal or decimal_mark(lines[top:], name, grid.separator)
    values = np.array([cells.numbers(row, decimal) for row in body if len(row)])
    for i, j in np.argwhere(np.isnan(values)):
        if body[i, j] not in MISSING:
            raise InputError(
                f"{name}, line {lines[top + i].number}, column {left + j + 1}: "
                f"{body[i, j][:40]!r} is not a number"
            )
    row_ids = list(map(whole, text[top:, 0])) if has_row_ids else None
    column_ids = list(map(whole, text[0, left:])) if has_column_ids else None
    return LabelledMatrix(name, values, row_ids, column_ids)


def _padded(lines: list[FileLine]) -> list[FileLine]:
    """Add empty cells to the lines of a lower triangle that end at the diagonal."""
    lengths = [len(line.cells) for line in lines[1:]]
    grow_by_one = len(lengths) >= 2 and (np.diff(lengths) == 1).all()
    if not grow_by_one:
        return lines
    starts_triangle = len(lines[0].cells) == lengths[0] - 1
    start = 0 if starts_triangle else 1  # a header stays as it is
    width = lengths[-1]
    padded = [FileLine(number, row + [""] * (width - len(row))) for number, row in lines[start:]]
    return lines[:start] + padded


def _labelled_margins(text: Array) -> tuple[bool, bool]:
    """Whether the first row of a grid of cells, and its first column, are labels."""
    first_row = list(text[0])
    corner, *across = first_row
    is_blank_corner = not corner and any(across)
    is_named_corner = cells.is_word(corner) and set(across) == set(text[1:, 0])
    if is_blank_corner or is_named_corner or is_id_name(corner):
        return True, True
    # Distinct integers are labels if the rest is square without them.
    are_distinct = len(set(first_row)) == len(first_row)
    rest_is_square = len(first_row) == len(text) - 1
    are_integer_ids = all(map(str.isdecimal, first_row)) and are_distinct and rest_is_square
    counts_columns = len(first_row) > 2 and cells.counts_up(first_row)
    has_column_ids = all(map(cells.is_word, first_row)) or are_integer_ids or counts_columns
    first_column = text[1:, 0] if has_column_ids else text[:, 0]
    return has_column_ids, all(map(cells.is_word, first_column))
