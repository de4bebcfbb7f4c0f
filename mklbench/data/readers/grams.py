"""Gram matrices: read, checked, and brought into the order of the samples."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import cells
from mklbench.data.levels import MISSING, whole
from mklbench.data.readers.formats.delimited import Row, decimal_mark
from mklbench.data.readers.formats.parse import Grid, only_view, parse
from mklbench.data.readers.joining.keys import ids_of, is_id_name, is_row_label
from mklbench.data.readers.joining.linking import left_over, locate
from mklbench.data.readers.layout.block import block
from mklbench.data.readers.table import RawTable
from mklbench.data.source import Source
from mklbench.data.validity import (
    checked_spectrum,
    distance_error,
    empty_triangle,
    refuse_distances,
)

MAX_CELLS = 10**9  # a sparse file is made dense here


class Matrix(NamedTuple):
    name: str  # for messages
    values: Array  # a sample that it lacks has a row, or a column, of NaN
    rows: list[str] | None = None
    columns: list[str] | None = None
    notes: tuple[str, ...] = ()


def read_matrix(name: str, path: str, source: Source) -> Matrix:
    name, parts = f"Gram matrix {name!r} ({path})", parse(path, source)
    if isinstance(parts, Grid):
        matrix = _from_grid(name, parts, source)
    elif parts:
        matrix = _from_table(name, only_view(parts, path))
    if not parts or np.isnan(matrix.values).all():
        raise InputError(f"{name} holds no matrix of numbers")
    matrix = _mirrored(matrix)
    empty = np.isnan(matrix.values)
    rows, columns = np.all(empty, axis=1, keepdims=True), np.all(empty, axis=0)
    lacking = rows | (columns & (rows.T if len(rows) == len(columns) else True))
    if len(faults := np.argwhere(~np.isfinite(matrix.values) & ~lacking) + 1):
        raise InputError(
            f"{name} holds NaN or infinity at row {faults[0, 0]}, column {faults[0, 1]}"
        )
    return matrix


def _mirrored(matrix: Matrix) -> Matrix:
    """A symmetric matrix is often saved as one triangle."""
    values = matrix.values
    labelled_alike = not (matrix.rows and matrix.columns) or matrix.rows == matrix.columns
    if values.shape[0] != values.shape[1] or not labelled_alike:
        return matrix
    if np.isnan(np.diag(values)).all():
        raise distance_error(matrix.name, "has no diagonal")
    empty = empty_triangle(values)
    if empty is None:
        return matrix
    note = f"mirrored {matrix.name}, which has one triangle"
    return matrix._replace(values=np.where(empty, values.T, values), notes=(note,))


def is_precomputed(table: RawTable) -> bool:
    """Whether it is LIBSVM's layout for a kernel, in which feature 0 numbers the training rows."""
    if not table.libsvm or table.names[1:2] != ["feature 0"]:
        return False
    return len(table.columns) == len(table) + 2 and cells.numbers_rows(table.column(1))


def _from_table(name: str, table: RawTable) -> Matrix:
    if len(table) * len(table.columns) > MAX_CELLS:
        raise InputError(f"{name} has over {MAX_CELLS:,} cells; if it holds features, use --view")
    if is_precomputed(table) and not cells.counts_up(table.text(1)):
        raise InputError(f"{name} is out of order; sort its lines by their serial numbers")
    labelled = table.header and (
        is_row_label(table, 0) or is_id_name(table.names[0]) or not table.is_numeric(0)
    )
    first = 1 + ("feature 0" in table.names) if table.libsvm else int(bool(labelled))
    body = range(first, len(table.columns))
    values = np.array([table.numbers(j, "correct it") for j in body]).reshape(-1, len(table)).T
    columns = [whole(table.names[j]) for j in body] if table.header and not table.libsvm else None
    return Matrix(name, values, ids_of(table, 0) if labelled else None, columns)


def _from_grid(name: str, found: Grid, source: Source) -> Matrix:
    lines, _ = block(_padded(found.rows), name)
    grid = np.array([line.cells for line in lines], object)
    top, left = _margins(grid)
    body = grid[top:, left:]
    decimal = source.decimal or decimal_mark(lines[top:], name, found.separator)
    values = np.array([cells.numbers(row, decimal) for row in body if len(row)])
    for i, j in np.argwhere(np.isnan(values)) if values.size else ():
        if body[i, j] not in MISSING:
            raise InputError(
                f"{name}, line {lines[top + i].line}, column {left + j + 1}: "
                f"{body[i, j][:40]!r} is not a number"
            )
    rows, columns = list(map(whole, grid[top:, 0])), list(map(whole, grid[0, left:]))
    return Matrix(name, values, rows if left else None, columns if top else None)


def _padded(rows: list[Row]) -> list[Row]:
    """The lines of a lower triangle may end at the diagonal."""
    lengths = [len(row.cells) for row in rows[1:]]
    if len(lengths) < 2 or (np.diff(lengths) != 1).any():
        return rows
    is_header = len(rows[0].cells) != lengths[0] - 1
    short = rows[1:] if is_header else rows
    full = [Row(line, own + [""] * (lengths[-1] - len(own))) for line, own in short]
    return [rows[0], *full] if is_header else full


def _margins(grid: Array) -> tuple[int, int]:
    """Whether the first row, and the first column, are labels."""
    corner, across, down = grid[0, 0], list(grid[0, 1:]), list(grid[1:, 0])
    named = cells.is_word(corner) and set(across) == set(down)
    if (not corner and any(across)) or is_id_name(corner) or named:
        return 1, 1
    first = list(grid[0])
    integers = all(map(str.isdecimal, first)) and len(set(first)) == len(first) == len(grid) - 1
    counted = len(first) > 2 and cells.counts_up(first)
    top = all(map(cells.is_word, first)) or integers or counted
    return int(top), int(all(map(cells.is_word, grid[int(top) :, 0])))


def real_labels(
    matrix: Matrix, labels: list[str] | None, ids: Sequence[str] | None, source: Source
) -> list[str] | None:
    """The labels, unless they only number the rows, as pandas and R do by default."""
    if labels is None or not cells.counts_up(re.sub("^[VX]", "", label) for label in labels):
        return labels
    if not ids or source.id == "none" or not set(ids) <= set(labels):
        return None
    if not source.id and len(ids) == len(labels) and list(ids) != labels:
        raise InputError(
            f"{matrix.name} is labelled {labels[0]}, {labels[1]}, ..., which may be the samples' "
            "ids or only its own row numbers; give --id none if it follows the rows of --data, "
            "or --id COLUMN to match ids"
        )
    return labels


def arrange(
    matrix: Matrix, axis: int, ids: Sequence[str] | None, size: int, source: Source
) -> tuple[Array, list[str]]:
    """The row (axis 0) or column of each sample, or -1. Without labels, they go in order."""
    labels, length = (matrix.rows, matrix.columns)[axis], matrix.values.shape[axis]
    if labels is None:
        if length != size:
            what = ("rows", "columns")[axis]
            raise InputError(
                f"{matrix.name} has {length} {what} for {size} samples, and no ids to match"
            )
        return np.arange(size), []
    if ids is None:
        raise InputError(
            f"{matrix.name} is labelled with ids, such as {labels[0]!r}, but the samples have "
            "none; name their id column with --id"
        )
    found, notes = locate(ids, labels, matrix.name, source.id_suffix)
    return found, notes + left_over(labels, found, matrix.name)


def cut(matrix: Matrix, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
    """The values with zeros for the samples that it lacks, and which rows and columns those are."""
    values = matrix.values[np.ix_(rows, columns)]
    values[rows < 0], values[:, columns < 0] = np.nan, np.nan
    empty = np.isnan(values)
    values[empty] = 0
    return values, np.all(empty, axis=1), np.all(empty, axis=0)


def square(matrix: Matrix, source: Source) -> Matrix:
    """A checked training matrix, with its columns in the order of its rows."""
    name, values, rows, columns, notes = matrix
    if values.shape[0] != values.shape[1]:
        raise InputError(
            f"{name} is not square: it is {values.shape[0]} x {values.shape[1]}; "
            "if it holds features, give it to --view"
        )
    if rows and columns and rows != columns and real_labels(matrix, columns, rows, source):
        order, _ = locate(rows, columns, name)
        if (order < 0).any():
            raise InputError(f"{name} has a row for {rows[order.argmin()]!r} but no column")
        values = values[:, order]
    filled = np.nan_to_num(values)
    if not filled.any():
        raise InputError(f"{name} is zero")
    present = ~np.isnan(np.diag(values))
    refuse_distances(filled[np.ix_(present, present)], name)
    if not source.repair:
        checked_spectrum(
            filled, name, "--repair clip symmetrises it and zeroes negative eigenvalues"
        )
    return Matrix(name, (values + values.T) / 2, rows or columns, rows or columns, notes)


class Stack(NamedTuple):
    values: Array  # (samples, samples, matrices)
    ids: tuple[str, ...]
    absent: dict[str, Array]
    reordered: tuple[str, ...]
    notes: list[str]


def stack(
    matrices: dict[str, Matrix], ids: Sequence[str] | None, size: int, source: Source
) -> Stack:
    grams, absent, reordered, notes = {}, {}, [], []
    for name, matrix in matrices.items():
        order, said = arrange(matrix, 0, ids, size, source)
        grams[name], absent[name], _ = cut(matrix, order, order)
        notes += [*matrix.notes, *said]
        if not np.array_equal(order, np.arange(len(matrix.values))):
            reordered.append(name)
    for (name, one), (other_name, other) in combinations(grams.items(), 2):
        if np.vdot(one, other) ** 2 > (1 - 1e-10) * np.vdot(one, one) * np.vdot(other, other):
            notes.append(f"Gram matrices {name!r} and {other_name!r} are duplicates, up to scale")
    if source.repair:
        notes.append("symmetrised the Gram matrices, which each fit clips on its own training rows")
    names = tuple(ids or (str(i + 1) for i in range(size)))
    return Stack(np.stack(list(grams.values()), axis=-1), names, absent, tuple(reordered), notes)
