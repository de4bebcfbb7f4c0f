"""Gram matrices and distances as their files hold them: whole, as a triangle, or in a stack."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import squareform

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data import cells
from mklbench.data.guards.ids import ids_of, is_id_name, is_row_label
from mklbench.data.levels import MISSING, whole
from mklbench.data.readers.formats.delimited import decimal_mark
from mklbench.data.readers.formats.parse import only_view, parse
from mklbench.data.readers.grams.matrix import LabelledMatrix
from mklbench.data.readers.grams.pair_lists import (
    WIDTH,
    from_pairs,
    lists_pairs,
    refuse_other_lists,
)
from mklbench.data.readers.layout.columns import columns_of
from mklbench.data.readers.layout.lines import FileLine, Grid, Lines
from mklbench.data.readers.layout.rectangle import rectangle
from mklbench.data.readers.layout.tabulate import to_table
from mklbench.data.readers.stored import WrittenNumbers
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.source import Source
from mklbench.data.validity import ROUNDING, distance_error, empty_triangle, is_gram

MAX_CELLS = 10**9  # a sparse file is made dense here


def read_matrices(
    source: Source, inside: Tables, n_training: int | None = None
) -> dict[str, LabelledMatrix]:
    """Read the files of --gram and --distance, and the matrices `inside` the file of --data.

    A stack of matrices with the name K gives K1, K2, and so on. For new samples, the number of
    training samples tells which way a stack lies.
    """
    twice = sorted(source.gram.keys() & source.distance.keys())
    if twice:
        raise InputError(f"{some(twice)} names both a Gram matrix and distances; rename one")
    matrices = {}
    for given, path in source.matrices.items():
        parsed = {"": inside[given]} if given in inside else parse(path, source)
        for name, found in _named(parsed, given, path, n_training).items():
            if name in matrices:
                raise InputError(f"two matrices are called {name!r}; rename one")
            matrices[name] = _matrix(name, path, found, given in source.distance, source)
    return matrices


def _named(
    parsed: Tables | Grid, name: str, path: str, n_training: int | None
) -> dict[str, RawTable | Grid]:
    """The one matrix of a file under `name`, or those of its one stack under numbered names."""
    if isinstance(parsed, Grid):
        return {name: parsed}
    if not parsed:
        raise InputError(f"{path} holds no matrix of numbers")
    stacks = {table.stack for part, table in parsed.items() if part}
    if len(stacks) != 1 or "" in stacks:
        return {name: only_view(parsed, path)}
    layers = [table for part, table in parsed.items() if part]
    if layers[0].is_array and len(layers) == n_training != len(layers[0].columns):
        # It is (M, new, training), and was cut along its last axis.
        by_training_sample = np.array([layer.columns for layer in layers])
        layers = [replace(layers[0], columns=list(m.T)) for m in by_training_sample.T]
    return {f"{name}{k}": table for k, table in enumerate(layers, 1)}


def _matrix(
    name: str, path: str, found: RawTable | Grid, is_distance: bool, source: Source
) -> LabelledMatrix:
    """Make the whole matrix of a table or a grid, which may hold a triangle or a list of pairs."""
    name = f"{'distance' if is_distance else 'Gram'} matrix {name!r} ({path})"
    pairs = _table_of_pairs(found, path, source)
    if pairs:
        matrix = from_pairs(name, pairs, is_distance)
    elif isinstance(found, Grid):
        matrix = _from_grid(name, found, source)
    else:
        matrix = _from_table(name, found)
    if np.isnan(matrix.values).all():
        raise InputError(f"{name} holds no matrix of numbers")
    if is_distance and _is_condensed(matrix):
        matrix = LabelledMatrix(name, squareform(matrix.values[:, 0]))
    matrix = _mirrored(matrix._replace(is_distance=is_distance))
    _require_finite(matrix)
    if is_distance and np.nanmin(matrix.values) < -ROUNDING * np.nanmax(matrix.values):
        raise InputError(f"{name} has negative values; if it holds similarities, give it to --gram")
    return matrix._replace(values=np.abs(matrix.values)) if is_distance else matrix


def _is_condensed(matrix: LabelledMatrix) -> bool:
    """Whether it is one column with a value for each pair of some n samples, as SciPy's pdist."""
    length, width = matrix.values.shape
    n = math.isqrt(2 * length) + 1
    return width == 1 and not matrix.row_ids and length == math.comb(n, 2)


def _table_of_pairs(found: RawTable | Grid, path: str, source: Source) -> RawTable | None:
    """The table of a file that has one line for each pair, or None if it has another layout."""
    if isinstance(found, RawTable):
        if len(found.columns) != WIDTH or found.is_array:
            return None
        first, second = (np.array(found.text(j), object) for j in range(2))
        return found if lists_pairs(first, second) else None
    if not found.lines or any(line.n_filled != WIDTH for line in found.lines[-WIDTH:]):
        return None
    lines, _ = rectangle(found.lines, path)
    if lines.widths[0] != WIDTH or not lists_pairs(*lines.columns([0, 1])):
        return None
    header = str(lines[0].number) if cells.is_word(lines[0].cells[-1]) else "none"
    return to_table(found._replace(lines=lines), path, header, source.decimal)


def is_precomputed(table: RawTable) -> bool:
    """Whether a table has LIBSVM's layout for a kernel, in which feature 0 numbers the rows."""
    if not table.libsvm or table.names[1:2] != ["feature 0"]:
        return False
    return len(table.columns) == len(table) + 2 and cells.numbers_rows(table.column(1))


def lookalike_notes(tables: Tables) -> list[str]:
    """Point out each table of features that is, but for an id and a target, a Gram matrix."""
    notes = []
    for table in tables.values():
        n, width = len(table), len(table.columns)
        starts = range(width - n + 1) if n <= width <= n + 2 and table.block is None else ()
        blocks = (np.array([table.parsed(j) for j in range(start, start + n)]) for start in starts)
        if any(map(is_gram, blocks)):
            notes.append(
                f"{table.path} is symmetric and semidefinite, but is taken as features (--gram "
                "takes it as a kernel)"
            )
    return notes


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
        if not matrix.is_distance:
            raise distance_error(matrix.name, "has no diagonal")
        values = np.where(np.eye(len(values), dtype=bool), 0, values)
        matrix = matrix._replace(values=values)
    empty = empty_triangle(values)
    if empty is None:
        return matrix
    note = f"mirrored {matrix.name}, which has one triangle"
    return matrix._replace(values=np.where(empty, values.T, values), notes=(*matrix.notes, note))


def _from_table(name: str, table: RawTable) -> LabelledMatrix:
    """The matrix in a file whose format says which cells are names."""
    if len(table) * len(table.columns) > MAX_CELLS:
        raise InputError(f"{name} has over {MAX_CELLS:,} cells; if it holds features, use --view")
    if is_precomputed(table) and not cells.counts_up(table.text(1)):
        raise InputError(f"{name} is out of order; sort its lines by their serial numbers")
    may_have_ids = bool(table.header) and not table.has_no_ids
    has_row_ids = may_have_ids and (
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
    lines = _without_count(grid.lines)
    lines = _whole_triangle(lines, name) or rectangle(lines, name)[0]
    refuse_other_lists(lines, name)
    first_row, first_column = lines[0].cells, lines.column(0)
    has_column_ids, has_row_ids = _labelled_margins(first_row, first_column)
    top = 1 if has_column_ids else 0
    left = 1 if has_row_ids else 0
    decimal = source.decimal or decimal_mark(lines[top:], name, grid.separator)
    values = _values(lines[top:], left, decimal, name)
    row_ids = list(map(whole, first_column[top:])) if has_row_ids else None
    column_ids = list(map(whole, first_row[left:])) if has_column_ids else None
    return LabelledMatrix(name, values, row_ids, column_ids)


def _values(body: Lines, left: int, decimal: str, name: str) -> Array:
    """The numbers in the cells from position `left` on. Any word among them is an error."""
    columns = columns_of(body, decimal)[left:]
    values = np.empty((len(body), len(columns)))
    is_faulty = np.zeros(values.shape, bool)
    for j, column in enumerate(columns):
        if isinstance(column, WrittenNumbers):
            values[:, j] = column.values
        else:
            values[:, j] = cells.numbers(column, decimal)
            is_faulty[:, j] = np.isnan(values[:, j]) & [cell not in MISSING for cell in column]
    if is_faulty.any():
        i, j = np.argwhere(is_faulty)[0].tolist()
        raise InputError(
            f"{name}, line {body[i].number}, column {left + j + 1}: "
            f"{body[i].cells[left + j][:40]!r} is not a number"
        )
    return values


def _without_count(lines: Lines) -> Lines:
    """Skip the number of samples that PHYLIP and TASSEL write above rows that start with ids."""
    uncommented = lines.where(~lines.starting_like("^#"))
    rows = uncommented[1:]
    is_counted = bool(rows) and uncommented[0].cells == [str(len(rows))]
    return rows if is_counted and all(map(cells.is_word, rows.column(0))) else lines


def _whole_triangle(triangle: Lines, name: str) -> Lines | None:
    """Fill up the lines with empty cells if each is one longer, or one shorter, than the last."""
    steps = set(np.diff(triangle.widths[1:]).tolist())
    if steps not in ({1}, {-1}):
        return None
    lines = list(triangle)
    if not any(line.cells[-1] for line in lines[1:]):  # each ends in a separator
        lines = [FileLine(number, row if row[-1] else row[:-1]) for number, row in lines]
    first, second = lines[0].cells, lines[1].cells
    has_row_ids = all(cells.is_word(line.cells[0]) for line in lines[1:])
    is_in_step = len(second) - len(first) in steps
    is_header = not is_in_step or not first[0] or any(map(cells.is_word, first[1:]))
    header = lines[:1] if is_header else []
    body = lines[len(header) :]
    n_labels = 1 if has_row_ids else 0
    # With a line for each sample, a triangle without its diagonal is still this wide.
    width = max(n_labels + len(body), *(len(line.cells) for line in body))
    padded = []
    for number, row in body:
        gap = [""] * (width - len(row))
        is_lower = steps == {1}
        padded.append(
            FileLine(number, row + gap if is_lower else row[:n_labels] + gap + row[n_labels:])
        )
    # A header may lack its corner. Without one, an empty last column is no margin to cut.
    fits = all(len(line.cells) == width for line in header)
    filled = Lines.of(header + padded)
    return filled if fits else rectangle(filled, name)[0]


def _labelled_margins(first_row: list[str], first_column: Array) -> tuple[bool, bool]:
    """Whether the first row of a grid of cells, and its first column, are labels."""
    corner, *across = first_row
    is_blank_corner = not corner and any(across)
    is_named_corner = cells.is_word(corner) and set(across) == set(first_column[1:])
    if is_blank_corner or is_named_corner or is_id_name(corner):
        return True, True
    # Distinct integers are labels if the rest is square without them.
    are_distinct = len(set(first_row)) == len(first_row)
    rest_is_square = len(first_row) == len(first_column) - 1
    are_integer_ids = all(map(str.isdecimal, first_row)) and are_distinct and rest_is_square
    counts_columns = len(first_row) > 2 and cells.counts_up(first_row)
    has_column_ids = all(map(cells.is_word, first_row)) or are_integer_ids or counts_columns
    row_labels = first_column[1:] if has_column_ids else first_column
    return has_column_ids, all(map(cells.is_word, row_labels))
