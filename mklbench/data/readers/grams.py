"""Gram matrices: read, checked, and brought into the order of the samples."""

import io
import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.readers import cells
from mklbench.data.readers.delimited import decimal_mark
from mklbench.data.readers.formats import parsing, read_bytes, read_rows
from mklbench.data.readers.ids import is_id_name, locate, repeated, tidy
from mklbench.data.readers.layout import block
from mklbench.data.readers.wording import some
from mklbench.data.source import Source
from mklbench.data.validity import checked_spectrum


class Matrix(NamedTuple):
    name: str  # for messages
    values: Array
    rows: list[str] | None = None
    columns: list[str] | None = None


def read_matrix(name: str, path: str, source: Source) -> Matrix:
    name = f"Gram matrix {name!r} ({path})"
    matrix = _npy(name, path) if path.lower().endswith(".npy") else _text(name, path, source)
    if not np.isfinite(matrix.values).all():
        row, column = np.argwhere(~np.isfinite(matrix.values))[0] + 1
        raise InputError(f"{name} holds NaN or infinity at row {row}, column {column}")
    return matrix


def _npy(name: str, path: str) -> Matrix:
    content = read_bytes(path)
    with parsing(path, ".npy"):
        values = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if values.ndim != 2 or values.dtype.kind not in "biuf" or not values.size:
        raise InputError(
            f"{name} is not a matrix of real numbers: it has shape {values.shape} "
            f"and type {values.dtype}"
        )
    return Matrix(name, values.astype(float))


def _text(name: str, path: str, source: Source) -> Matrix:
    lines, separator = read_rows(path, source.decimal)
    lines, _ = block(lines, path)
    grid = np.array([line.cells for line in lines], object)
    top, left = _margins(grid)
    body = grid[top:, left:]
    if not body.size:
        raise InputError(f"{name} holds no numbers")
    decimal = source.decimal or decimal_mark(lines[top:], path, separator)
    values = np.array([cells.numbers(row, decimal) for row in body])
    for i, j in np.argwhere(np.isnan(values)):
        if body[i, j] not in cells.MISSING:
            raise InputError(
                f"{name}, line {lines[top + i].line}, column {left + j + 1}: "
                f"{body[i, j][:40]!r} is not a number"
            )
    return Matrix(
        name,
        values,
        [tidy(label) for label in grid[top:, 0]] if left else None,
        [tidy(label) for label in grid[0, left:]] if top else None,
    )


def _margins(grid: Array) -> tuple[int, int]:
    """Whether the first row, and the first column, are labels."""
    corner, across, down = grid[0, 0], list(grid[0, 1:]), list(grid[1:, 0])
    if not corner or is_id_name(corner) or (cells.is_word(corner) and set(across) == set(down)):
        return 1, 1
    first = list(grid[0])
    whole = all(map(str.isdecimal, first)) and len(set(first)) == len(first) == len(grid) - 1
    counted = len(first) > 2 and cells.counts_up(first)
    top = all(map(cells.is_word, first)) or whole or counted
    return int(top), int(all(map(cells.is_word, grid[int(top) :, 0])))


def usable(labels: list[str] | None, ids: Sequence[str] | None) -> list[str] | None:
    """The labels, unless they only number the rows, as pandas and R do by default."""
    if labels is None or not cells.counts_up(re.sub("^[VX]", "", label) for label in labels):
        return labels
    return labels if ids and set(ids) <= set(labels) else None


def arrange(
    matrix: Matrix, labels: list[str] | None, ids: Sequence[str] | None, size: int, axis: int
) -> Array:
    """The row (axis 0) or column of each sample: by id if the matrix has labels, else in order."""
    what, length = ("row", "column")[axis], matrix.values.shape[axis]
    if (labels := usable(labels, ids)) is None:
        if length != size:
            raise InputError(
                f"{matrix.name} has {length} {what}s for {size} samples, and no ids to match"
            )
        return np.arange(size)
    if ids is None:
        raise InputError(
            f"{matrix.name} is labelled with ids, such as {labels[0]!r}, but the samples have "
            "none; name their id column with --id"
        )
    if twice := repeated(ids):
        raise InputError(f"{matrix.name} cannot tell apart samples with the same id: {some(twice)}")
    return locate(ids, labels, matrix.name, what)


def square(matrix: Matrix, source: Source) -> tuple[Matrix, list[str]]:
    """A checked training matrix, with its columns in the order of its rows."""
    name, values, rows, columns = matrix
    if values.shape[0] != values.shape[1]:
        raise InputError(f"{name} is not square: it is {values.shape[0]} x {values.shape[1]}")
    # R turns the label 1-a into X1.a when it is a column's name.
    mangled = [re.sub(r"\W", ".", re.sub(r"^(?=\d)", "X", row)) for row in rows or ()]
    if rows and columns and columns not in (rows, mangled):
        values = values[:, arrange(matrix, columns, rows, len(rows), axis=1)]
    notes = []
    if source.repair == "clip":
        spectrum, vectors = np.linalg.eigh((values + values.T) / 2)
        repaired = (vectors * spectrum.clip(0)) @ vectors.T
        change = np.linalg.norm(repaired - values) / (np.linalg.norm(values) or 1)
        values = (repaired + repaired.T) / 2
        notes.append(f"symmetrised and clipped {name}, which changed it by {change:.2%}")
    if not values.any():
        raise InputError(f"{name} is zero or has no positive eigenvalue")
    checked_spectrum(values, name, "--repair clip symmetrises it and zeroes negative eigenvalues")
    return Matrix(name, (values + values.T) / 2, rows or columns, rows or columns), notes


def stack(
    matrices: dict[str, Matrix], ids: Sequence[str] | None, size: int
) -> tuple[Array, list[str]]:
    """Square matrices as one (samples, samples, matrices) array."""
    grams, notes = {}, []
    for name, matrix in matrices.items():
        order = arrange(matrix, matrix.rows, ids, size, axis=0)
        grams[name] = matrix.values[np.ix_(order, order)]
        if matrix.rows and (extra := np.delete(matrix.rows, order).tolist()):
            notes.append(f"left out the ids {some(sorted(extra))} of {matrix.name} (no target)")
    for (name, one), (other_name, other) in combinations(grams.items(), 2):
        if np.vdot(one, other) ** 2 > (1 - 1e-10) * np.vdot(one, one) * np.vdot(other, other):
            notes.append(f"Gram matrices {name!r} and {other_name!r} are duplicates, up to scale")
    return np.stack(list(grams.values()), axis=-1), notes
