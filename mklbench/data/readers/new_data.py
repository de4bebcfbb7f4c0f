"""New samples for a fitted model, in the form that its training data had."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data.cells import counts_up
from mklbench.data.dataset import Samples, Schema
from mklbench.data.readers import grams
from mklbench.data.readers.columns.matching import join_like, match, names_by_view
from mklbench.data.readers.joining.join import Joined
from mklbench.data.readers.joining.keys import id_columns, ids_of, is_row_number
from mklbench.data.readers.joining.linking import links
from mklbench.data.readers.loading import read_tables
from mklbench.data.source import Source
from mklbench.data.summary import contents


@dataclass(frozen=True, eq=False)
class NewData:
    samples: Samples
    ids: tuple[str, ...]  # in the first file's own order; row numbers from 1 if it has none
    description: str


def read_samples(
    source: Source,
    schema: Schema,
    columns: Collection[int] | None = None,
    anchors: Iterable[tuple[int, Array]] | None = None,
) -> NewData:
    """A model uses some `columns` of the schema and, of some Gram matrices, the columns `anchors`.

    By default it uses them all.
    """
    needed = {*(range(len(schema.columns)) if columns is None else columns), *schema.covariates}
    if anchors is None:
        anchors = [(m, np.arange(len(schema.gram_ids))) for m in range(len(schema.grams))]
    bases: dict[str, list[int]] = {}
    for m, samples_used in anchors:
        bases.setdefault(schema.grams[m], []).extend(samples_used)
    names = {view: list(own) for view, own in names_by_view(schema).items()}
    views = {view: path for view, path in source.view.items() if view in names}
    tables = read_tables(source.data, views, source)
    strangers = sorted({*source.view, *source.gram, *tables} - {"", *names, *schema.grams})
    tables = {view: table for view, table in tables.items() if not view or view in names}
    matrices = {
        name: grams.read_matrix(name, source.gram[name], source)
        for name in schema.grams
        if name in source.gram
    }
    used = {schema.columns[j].view for j in needed} | bases.keys()
    _check_given(schema, used, {*tables, *matrices}, strangers)

    joined = join_like(tables, names, source) if tables else _rows_of(list(matrices.values()))
    samples, notes = match(joined, schema, source, needed)
    notes = [*joined.notes, *notes]
    if schema.grams:
        values = np.zeros((len(joined), len(schema.gram_ids), len(schema.grams)))
        absent = dict.fromkeys(schema.grams, np.ones(len(joined), bool))
        for m, name in enumerate(schema.grams):
            if name in matrices and name in bases:
                found = _similarities(matrices[name], name, bases[name], joined, schema, source)
                values[..., m], absent[name], said = found
                notes += said
        samples = replace(samples, grams=values, absent=samples.absent | absent)
    samples = replace(samples, absent={k: rows for k, rows in samples.absent.items() if rows.any()})
    if strangers:
        notes.append(f"ignored {some(strangers)} (not in the model)")
    if not (ids := joined.ids or _subjects(joined, source)):
        notes.append("no ids, so the rows are numbered from 1")
    return NewData(
        samples,
        tuple(ids or (str(i + 1) for i in range(len(joined)))),
        "; ".join([f"{count(len(joined), 'row')}, {contents(schema, samples, used)}", *notes]),
    )


def _subjects(joined: Joined, source: Source) -> list[str] | None:
    """An id column that joins nothing, since it repeats, still says whose each prediction is."""
    for table in joined.tables.values() if source.id != "none" else ():
        if found := [j for j in id_columns(table) if not is_row_number(table, j)]:
            return ids_of(table, found[0])
    return None


def _check_given(schema: Schema, used: set[str], given: set[str], strangers: list[str]) -> None:
    """A view may be left out, but not all of them, nor by a slip in its name."""
    lacking = sorted(used - given) or ([] if given else [*names_by_view(schema), *schema.grams])
    if lacking and (strangers or "" in lacking or not used & given):
        name = lacking[0]
        option = f"--view {name}=FILE" if name else "--data FILE"
        if name in schema.grams:
            option = f"--gram {name}=FILE, with new samples in rows and training ones in columns"
        unknown = f"the model has no view {some(strangers)}; " if strangers else ""
        raise InputError(
            f"{unknown}the model needs {some(lacking) if name else 'a table'}: give {option}"
        )


def _rows_of(matrices: list[grams.Matrix]) -> Joined:
    """The samples of any matrix, where there is no table to name them."""
    ids, *others = [matrix.rows for matrix in matrices if matrix.rows] or [[]]
    for rows in others:
        if known := {link.own for link in links(ids, rows)}:
            ids = ids + [sample for sample in rows if sample not in known]
    return Joined(
        {}, frozenset(), ids or None, np.arange(len(ids or matrices[0].values)), {}, False, ()
    )


def _similarities(
    matrix: grams.Matrix,
    name: str,
    anchors: list[int],
    joined: Joined,
    schema: Schema,
    source: Source,
) -> tuple[Array, Array, list[str]]:
    """The matrix with its columns in the model's order, the rows that it lacks, and notes."""
    known = schema.gram_ids
    matrix = matrix._replace(
        rows=grams.real_labels(matrix, matrix.rows, joined.ids, source),
        columns=grams.real_labels(matrix, matrix.columns, known, source),
    )
    if matrix.columns is None and name in schema.reordered_grams:
        raise InputError(
            f"{matrix.name} has no labels, but the training matrix was matched by id, so the order "
            f"of its columns is in doubt; label them with the ids {some(known, 3)}"
        )
    rows, notes = grams.arrange(matrix, 0, joined.ids, len(joined), source)
    columns, _ = grams.arrange(matrix, 1, known, len(known), source)
    values, absent, empty = grams.cut(matrix, rows, columns)
    if lacking := [known[k] for k in anchors if empty[k]]:
        raise InputError(f"{matrix.name} has no column for the ids {some(lacking)}")
    if matrix.columns is None and not counts_up(known):
        notes.append(f"took the columns of {matrix.name} to be {some(known, 3)}")
    return values, absent, [*matrix.notes, *notes]
