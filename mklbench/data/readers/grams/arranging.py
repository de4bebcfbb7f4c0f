"""Gram matrices, checked and brought into the order of the samples."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import cells
from mklbench.data.dataset import Members
from mklbench.data.readers.grams.matrix import LabelledMatrix
from mklbench.data.readers.joining.id_matching import left_over, locate
from mklbench.data.source import Source
from mklbench.data.validity import checked_spectrum, refuse_distances, require_distances

PARALLEL = 1 - 1e-10  # the squared cosine of two matrices that differ by scale and rounding


class GramStack(NamedTuple):
    """All of a source's Gram matrices, with rows and columns in the order of the samples."""

    values: Array  # (samples, samples, matrices)
    ids: tuple[str, ...]
    absent: dict[str, Array]  # by name, marks of the samples that the matrix lacks
    reordered: tuple[str, ...]  # the names of those whose files had another order
    notes: list[str]
    distances: tuple[str, ...]  # the names of those that hold distances
    members: dict[str, Members]  # for those that are joined on a column of their own


def real_labels(
    matrix: LabelledMatrix, labels: list[str] | None, ids: Sequence[str] | None, source: Source
) -> list[str] | None:
    """A matrix's labels if they are ids, or None if they only number its rows or columns.

    Labels such as 1, 2, ... or V1, V2, ... are what pandas and R write by default. They count as
    ids only if all the samples' `ids` are among them. It is an error if both readings fit and
    differ.
    """
    if labels is None or not cells.counts_up(re.sub("^[VX]", "", label) for label in labels):
        return labels
    if not ids or not source.find_ids or not set(ids) <= set(labels):
        return None
    is_reordering = len(ids) == len(labels) and list(ids) != labels
    if is_reordering and not source.id:
        raise InputError(
            f"{matrix.name} is labelled {labels[0]}, {labels[1]}, ..., which may be the samples' "
            "ids or only its own row numbers; give --id none if it follows the rows of --data, "
            "or --id COLUMN to match ids"
        )
    return labels


def arrange(
    matrix: LabelledMatrix,
    side: Literal["rows", "columns"],
    ids: Sequence[str] | None,
    n_samples: int,
    source: Source,
) -> tuple[Array, list[str]]:
    """Find each sample's row, or column, in the matrix: its position or -1, and notes.

    Without labels, they go in order.
    """
    if side == "rows":
        labels, length = matrix.row_ids, matrix.values.shape[0]
    else:
        labels, length = matrix.column_ids, matrix.values.shape[1]
    if labels is None:
        if length != n_samples:
            raise InputError(
                f"{matrix.name} has {length} {side} for {n_samples} samples, and no ids to match"
            )
        return np.arange(n_samples), []
    if ids is None:
        raise InputError(
            f"{matrix.name} is labelled with ids, such as {labels[0]!r}, but the samples have "
            "none; name their id column with --id, or the column of its own ids with --join"
        )
    positions, notes = locate(ids, labels, matrix.name, source.id_suffix)
    return positions, notes + left_over(labels, positions, matrix.name)


def cut(matrix: LabelledMatrix, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
    """Take rows and columns of the matrix, with zeros for the samples that it lacks.

    Returns the values, and marks of the rows and of the columns that it lacks.
    """
    values = matrix.values[np.ix_(rows, columns)]
    values[rows < 0] = np.nan
    values[:, columns < 0] = np.nan
    is_empty = np.isnan(values)
    values[is_empty] = 0
    return values, np.all(is_empty, axis=1), np.all(is_empty, axis=0)


def square(matrix: LabelledMatrix, source: Source) -> LabelledMatrix:
    """Check a training matrix, and make it symmetric with its columns in the order of its rows."""
    name, values, row_ids, column_ids, notes, is_distance = matrix
    if values.shape[0] != values.shape[1]:
        raise InputError(
            f"{name} is not square: it is {values.shape[0]} x {values.shape[1]}; "
            "if it holds features, give it to --view, and if it lists pairs, give it three columns"
        )
    if row_ids and column_ids and row_ids != column_ids:
        values = _columns_like_rows(matrix, row_ids, source)
    filled = np.nan_to_num(values)
    if not filled.any():
        raise InputError(f"{name} is zero")
    present = ~np.isnan(np.diag(values))
    if is_distance:
        require_distances(filled, name)
    else:
        refuse_distances(filled[np.ix_(present, present)], name)
    if not source.repair and not is_distance:
        checked_spectrum(
            filled, name, "--repair clip symmetrises it and zeroes negative eigenvalues"
        )
    ids = row_ids or column_ids
    return LabelledMatrix(name, (values + values.T) / 2, ids, ids, notes, is_distance)


def stack(
    matrices: dict[str, LabelledMatrix],
    ids: Sequence[str] | None,
    members: dict[str, Members],
    n_samples: int,
    source: Source,
) -> GramStack:
    """Stack square matrices, each in the order of the samples, or of their `members`."""
    grams, absent, reordered, notes = {}, {}, [], []
    for name, matrix in matrices.items():
        wanted = ids
        if name in members:
            wanted = members[name].ids
            notes.append(f"joined {name!r} on {members[name].column!r}")
        order, matching_notes = arrange(matrix, "rows", wanted, n_samples, source)
        grams[name], absent[name], _ = cut(matrix, order, order)
        notes += [*matrix.notes, *matching_notes]
        if not np.array_equal(order, np.arange(len(matrix.values))):
            reordered.append(name)
    for (name, one), (other_name, other) in combinations(grams.items(), 2):
        # By Cauchy and Schwarz, the two sides are equal only for multiples of one matrix.
        if np.vdot(one, other) ** 2 > PARALLEL * np.vdot(one, one) * np.vdot(other, other):
            notes.append(f"Gram matrices {name!r} and {other_name!r} are duplicates, up to scale")
    if source.repair:
        notes.append("symmetrised the Gram matrices, which each fit clips on its own training rows")
    ids = ids or [str(i + 1) for i in range(n_samples)]
    values = np.stack(list(grams.values()), axis=-1)
    distances = tuple(name for name, matrix in matrices.items() if matrix.is_distance)
    return GramStack(values, tuple(ids), absent, tuple(reordered), notes, distances, members)


def _columns_like_rows(matrix: LabelledMatrix, row_ids: list[str], source: Source) -> Array:
    """The values with the columns in the order of the rows, if the columns' labels are ids."""
    column_ids = real_labels(matrix, matrix.column_ids, row_ids, source)
    if not column_ids:
        return matrix.values
    order, _ = locate(row_ids, column_ids, matrix.name)
    if (order < 0).any():
        raise InputError(f"{matrix.name} has a row for {row_ids[order.argmin()]!r} but no column")
    return matrix.values[:, order]
