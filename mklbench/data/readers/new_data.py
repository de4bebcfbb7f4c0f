"""New samples for a fitted model, in the form that its training data had."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data.cells import counts_up
from mklbench.data.dataset import Samples, Schema, without_unused_marks
from mklbench.data.guards.ids import id_columns, ids_of, is_row_number
from mklbench.data.readers.columns.matching import join_like, match, names_by_view
from mklbench.data.readers.grams.arranging import arrange, cut, real_labels
from mklbench.data.readers.grams.matrix import LabelledMatrix
from mklbench.data.readers.grams.members import members_in
from mklbench.data.readers.grams.reading import read_matrices
from mklbench.data.readers.joining.id_matching import id_matches
from mklbench.data.readers.joining.joined import Joined
from mklbench.data.readers.loading import read_tables
from mklbench.data.readers.table import Tables
from mklbench.data.source import Source
from mklbench.data.summary import contents


@dataclass(frozen=True, eq=False)
class NewData:
    """Samples to predict, with their ids and a line on what was read."""

    samples: Samples
    ids: tuple[str, ...]  # in the first file's own order; row numbers from 1 if it has none
    description: str


def read_samples(
    source: Source,
    schema: Schema,
    columns: Collection[int] | None = None,
    anchors: Iterable[tuple[int, Array]] | None = None,
) -> NewData:
    """Read new samples for a model that was trained on data with this schema.

    The files need hold only what the model uses, which by default is everything: the `columns` of
    the schema, and the `anchors`, which pair a Gram matrix's position with some of its columns.
    """
    if columns is None:
        columns = range(len(schema.columns))
    needed = {*columns, *schema.covariates}
    gram_columns = _gram_columns(schema, anchors)
    names = {view: list(positions) for view, positions in names_by_view(schema).items()}
    views = {view: path for view, path in source.view.items() if view in names}
    source = replace(source, text=tuple(schema.columns[j].name for j in schema.texts))
    tables = read_tables(source.data, views, source)
    matrices = _matrices(source, tables, schema)
    unknown_views = sorted({*source.view, *matrices, *tables} - {"", *names, *schema.grams})
    tables = {view: table for view, table in tables.items() if not view or view in names}
    matrices = {name: matrices[name] for name in schema.grams if name in matrices}
    used = {schema.columns[j].view for j in needed} | gram_columns.keys()
    if used & schema.members.keys():
        used.add("")  # which names each sample's members
    _check_given(schema, used, {*tables, *matrices}, unknown_views)

    joined = join_like(tables, names, source) if tables else _samples_of(list(matrices.values()))
    samples, notes = match(joined, schema, source, needed)
    notes = [*joined.notes, *notes]
    if schema.grams:
        grams, absent, gram_notes = _grams(matrices, gram_columns, joined, schema, source)
        samples = replace(samples, grams=grams, absent=samples.absent | absent)
        notes += gram_notes
    samples = without_unused_marks(samples)
    if unknown_views:
        notes.append(f"ignored {some(unknown_views)} (not in the model)")
    ids = joined.ids or _repeating_ids(joined, source)
    if not ids:
        ids = list(map(str, range(1, len(joined) + 1)))
        notes.append("no ids, so the rows are numbered from 1")
    headline = f"{count(len(joined), 'row')}, {contents(schema, samples, used)}"
    return NewData(samples, tuple(ids), "; ".join([headline, *notes]))


def _matrices(source: Source, tables: Tables, schema: Schema) -> dict[str, LabelledMatrix]:
    """Read the matrices that are given or inside --data. Each must be of its kind in training."""
    inside = {
        name: tables[name] for name in schema.grams if name in tables.keys() - source.matrices
    }
    paths = {name: table.path for name, table in inside.items()}
    matrices = read_matrices(
        replace(source, gram=paths | source.gram), inside, len(schema.gram_ids)
    )
    for name, matrix in matrices.items():
        if name in schema.grams and matrix.is_distance != (name in schema.distances):
            raise InputError(f"{name!r} came by {_option(name, schema)} in training; give it so")
    return matrices


def _option(name: str, schema: Schema) -> str:
    """The option by which one of the model's matrices is given."""
    return "--distance" if name in schema.distances else "--gram"


def _gram_columns(
    schema: Schema, anchors: Iterable[tuple[int, Array]] | None
) -> dict[str, list[int]]:
    """By name, the columns that the model uses of each Gram matrix that it uses."""
    if anchors is None:
        return {name: list(range(len(schema.gram_ids))) for name in schema.grams}
    columns: dict[str, list[int]] = {}
    for m, used in anchors:
        columns.setdefault(schema.grams[m], []).extend(used)
    return columns


def _repeating_ids(joined: Joined, source: Source) -> list[str] | None:
    """The ids in the first id column of any table, or None if there is none.

    This is for a column whose ids repeat, so that it is no key but still says whose each row is.
    """
    if not source.find_ids:
        return None
    for table in joined.tables.values():
        for j in id_columns(table):
            if not is_row_number(table, j):
                return ids_of(table, j)
    return None


def _check_given(schema: Schema, used: set[str], given: set[str], unknown_views: list[str]) -> None:
    """Refuse files that lack too much of what the model uses.

    `used` and `given` hold the names of views and Gram matrices, with "" for the table of --data.
    Some views may be lacking, but not all of them, and not that table. None may be lacking beside
    `unknown_views`, which suggest a misspelt name.
    """
    lacking = sorted(used - given)
    if not lacking and not given:
        lacking = [*names_by_view(schema), *schema.grams]
    may_do_without = not unknown_views and "" not in lacking and bool(used & given)
    if not lacking or may_do_without:
        return
    name = lacking[0]
    if name in schema.grams:
        option = f"{_option(name, schema)} {name}=FILE"
        if name not in schema.members:
            option += ", with new samples in rows and training ones in columns"
    elif name:
        option = f"--view {name}=FILE"
    else:
        option = "--data FILE"
    unknown = f"the model has no view {some(unknown_views)}; " if unknown_views else ""
    wanted = some(lacking) if name else "a table"
    raise InputError(f"{unknown}the model needs {wanted}: give {option}")


def _samples_of(matrices: list[LabelledMatrix]) -> Joined:
    """The samples that are in any of the matrices, where there is no table to name them."""
    labelled = [matrix.row_ids for matrix in matrices if matrix.row_ids]
    if not labelled:
        return Joined({}, ids=None, positions=np.arange(len(matrices[0].values)))
    ids = labelled[0]
    for matrix_ids in labelled[1:]:
        exact, loose = id_matches(ids, matrix_ids)
        known = exact.union(pair.own for pair in loose)
        if known:
            ids = ids + [sample for sample in matrix_ids if sample not in known]
    return Joined({}, ids, positions=np.arange(len(ids)))


def _grams(
    matrices: dict[str, LabelledMatrix],
    gram_columns: dict[str, list[int]],
    joined: Joined,
    schema: Schema,
    source: Source,
) -> tuple[Array, dict[str, Array], list[str]]:
    """Stack the model's Gram matrices. Returns them, the rows that lack each, and notes."""
    values = np.zeros((len(joined), len(schema.gram_ids), len(schema.grams)))
    absent = dict.fromkeys(schema.grams, np.ones(len(joined), bool))
    notes = []
    for m, name in enumerate(schema.grams):
        if name in matrices and name in gram_columns:
            values[..., m], absent[name], matrix_notes = _similarities(
                matrices[name], name, gram_columns[name], joined, schema, source
            )
            notes += matrix_notes
    return values, absent, notes


def _labelled_both_ways(matrix: LabelledMatrix) -> LabelledMatrix:
    """A matrix among members with labels on both sides. A symmetric one needs them only on one."""
    if matrix.row_ids and matrix.column_ids:
        return matrix
    ids, values = matrix.row_ids or matrix.column_ids, matrix.values
    if (
        not ids
        or values.shape != values.T.shape
        or not np.allclose(values, values.T, equal_nan=True)
    ):
        raise InputError(f"{matrix.name} needs labels on its rows and on its columns")
    return matrix._replace(row_ids=ids, column_ids=ids)


def _similarities(
    matrix: LabelledMatrix,
    name: str,
    needed: list[int],
    joined: Joined,
    schema: Schema,
    source: Source,
) -> tuple[Array, Array, list[str]]:
    """Put one matrix in the model's order. Returns it, the rows that it lacks, and notes."""
    new_ids, training_ids = joined.ids, schema.gram_ids
    if name in schema.members:
        new_ids = members_in([joined], source.join.get(name, schema.members[name].column))
        training_ids = schema.members[name].ids
        matrix = _labelled_both_ways(matrix)
    else:
        matrix = matrix._replace(
            row_ids=real_labels(matrix, matrix.row_ids, new_ids, source),
            column_ids=real_labels(matrix, matrix.column_ids, training_ids, source),
        )
    if matrix.column_ids is None and name in schema.reordered_grams:
        raise InputError(
            f"{matrix.name} has no labels, but the training matrix was matched by id, so the order "
            f"of its columns is in doubt; label them with the ids {some(training_ids, 3)}"
        )
    rows, notes = arrange(matrix, "rows", new_ids, len(joined), source)
    if name in schema.members:
        notes = []  # the training members are no left-over rows
    columns, _ = arrange(matrix, "columns", training_ids, len(training_ids), source)
    values, empty_rows, empty_columns = cut(matrix, rows, columns)
    lacking = dict.fromkeys(training_ids[k] for k in needed if empty_columns[k])
    if lacking:
        raise InputError(f"{matrix.name} has no column for the ids {some(lacking)}")
    if matrix.column_ids is None and not counts_up(training_ids):
        notes.append(f"took the columns of {matrix.name} to be {some(training_ids, 3)}")
    return values, empty_rows, [*matrix.notes, *notes]
