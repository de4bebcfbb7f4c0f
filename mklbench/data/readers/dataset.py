"""The training data, and a fixed test set if there is one, from all of a source's files."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data import cells
from mklbench.data.dataset import Dataset, Samples, Schema
from mklbench.data.readers import grams
from mklbench.data.readers.columns import clusters
from mklbench.data.readers.columns.features import Choices, read_features
from mklbench.data.readers.columns.groups import read_groups
from mklbench.data.readers.columns.matching import join_like, match
from mklbench.data.readers.columns.target import read_target, unlabelled
from mklbench.data.readers.joining.join import Joined, column_in, join
from mklbench.data.readers.joining.keys import date_features, id_columns
from mklbench.data.readers.loading import read_tables
from mklbench.data.readers.table import Place, Tables, select
from mklbench.data.source import Source
from mklbench.data.summary import contents


def read_dataset(source: Source) -> Dataset:
    tables = _read_training(source)
    choices = Choices.of(tables, source)
    train, column = _join_training(tables, choices, source)
    roles, declared = _roles(train, column, source), column in choices.categorical[""]
    sets = [train, _join_test(train, source)] if source.test else [train]
    sets, stack = _with_grams(sets, source)
    everyone, outcome = sum(map(len, sets)), ("", column)
    sets = [
        part.without(unlabelled(*own, declared), "no target")
        for part, own in zip(sets, column_in(sets, outcome))
    ]
    while True:  # leaving out samples may change which columns are features
        target = read_target(column_in(sets[:1], outcome), declared, source)
        subject = clusters.subject_role(sets[0], target, roles, choices, source)
        features = read_features(sets[0], source, choices, target, roles | subject)
        schema = Schema(features.columns, covariates=features.covariates, missing=source.missing)
        if not (bare := _bare(features.samples, schema)).any():
            break
        sets[0] = sets[0].without(bare, "none of the views")
    if not schema.features and not stack:
        why = "".join(f"; {note}" for note in [*features.notes, *sets[0].notes])
        raise InputError(f"{source.data} has no features{why}; add some, or give --view or --gram")

    samples, notes = features.samples, features.notes
    if source.groups:
        groups, said = read_groups(source.groups, tables, features)
        schema, notes = replace(schema, groups=groups), said + notes
    if source.test:
        sets[1], samples, said = _with_test(samples, sets, schema, source)
        target, notes = read_target(column_in(sets, outcome), declared, source), notes + said
    samples = replace(samples, absent={k: rows for k, rows in samples.absent.items() if rows.any()})
    positions = np.concatenate([part.positions for part in sets])
    if stack:
        values = stack.values if len(positions) == everyone else stack.values[positions]
        samples = replace(samples, grams=values, positions=positions, clip=bool(source.repair))
        names, notes = tuple(source.gram), notes + stack.notes
        schema = replace(schema, grams=names, gram_ids=stack.ids, reordered_grams=stack.reordered)

    together, said = clusters.find(sets, roles | subject, choices, source)
    rows = " and ".join(count(len(part), noun) for part, noun in zip(sets, ("row", "test row")))
    headline = f"{source.data}: {rows}, {contents(schema, samples)}, {target.summary}"
    notes = [headline, *said, *notes, *(note for part in sets for note in part.notes)]
    named = len(positions) < everyone or any(part.ids for part in sets)
    data = Dataset(
        samples,
        schema,
        target.values,
        target.classes,
        clusters=together,
        is_test=np.arange(len(samples)) >= len(sets[0]) if source.test else None,
        description="; ".join(dict.fromkeys(notes)),
        ids=tuple(i for part in sets for i in part.ids or map(str, part.positions) if named),
    )
    if not source.split_by and source.id != "none":
        training = data.take(np.arange(len(sets[0]))) if source.test else data
        clusters.refuse_subjects(training, sets[0], features, choices)
    return data


def _read_training(source: Source) -> Tables:
    if not source.data:
        raise InputError("give --data FILE: it holds the target, even beside --view or --gram")
    if source.test_view and not source.test:
        raise InputError("--test-view needs --test FILE, which holds the test rows' target")
    tables = read_tables(source.data, source.view, source)
    if "" not in tables:
        raise InputError(f"{source.data} holds no vector of labels; give its matrices to --view")
    if unknown := source.test_view.keys() - tables.keys():
        raise InputError(f"--test-view {some(sorted(unknown))} has no --view of the same name")
    if twice := source.gram.keys() & tables.keys():
        raise InputError(f"{some(sorted(twice))} names both a view and a Gram matrix; rename one")
    if grams.is_precomputed(tables[""]) and not source.gram:
        raise InputError(
            f"{source.data} holds a precomputed kernel, not features; "
            f"give it as --gram kernel={source.data} as well"
        )
    return tables


def _join_training(tables: Tables, choices: Choices, source: Source) -> tuple[Joined, int]:
    """The joined tables, and the target's column."""
    data = tables[""]
    column = data.require(source.target, "--target") if source.target else data.target
    reserved = {view: choices.asked(view) for view in tables}
    reserved[""] |= set() if column is None else {column}
    for view, columns in date_features(tables, reserved, source).items():
        reserved[view] |= columns
    joined = join(tables, reserved, source)
    if column is None:
        named = id_columns(data) if source.id != "none" else []
        rest = [
            j for j in range(len(data.columns)) if ("", j) not in joined.keys and j not in named
        ]
        if len(rest) != 1:
            raise InputError(
                f"{data.path}: which column is the target? Give --target a name, a number from 1 "
                f"or `last`; the columns are {some(data.names, 8)}"
            )
        column = rest[0]
    if ("", column) in joined.keys:
        raise InputError(f"{data.path}: {data.names[column]!r} cannot be both --target and --id")
    return joined, column


def _join_test(train: Joined, source: Source) -> Joined:
    tables = read_tables(source.test, source.test_view, source)
    if "" not in tables:
        raise InputError(f"{source.test} holds no vector of labels")
    names = {
        view: [name for j, name in enumerate(table.names) if (view, j) not in train.keys]
        for view, table in train.tables.items()
    }
    test = join_like({view: tables[view] for view in tables if view in names}, names, source)
    return replace(test, positions=test.positions + len(train))


def _with_grams(sets: list[Joined], source: Source) -> tuple[list[Joined], grams.Stack | None]:
    """The samples in their final order, and the Gram matrices in the same."""
    matrices = {}
    for name, path in source.gram.items():
        matrix = grams.square(grams.read_matrix(name, path, source), source)
        matrices[name] = matrix._replace(
            rows=grams.real_labels(matrix, matrix.rows, _ids(sets), source)
        )
    if all(matrix.rows for matrix in matrices.values()):  # any other follows the rows of --data
        sets = [part.sorted() for part in sets]
    if not matrices:
        return sets, None
    stack = grams.stack(matrices, _ids(sets), sum(map(len, sets)), source)
    lacking = [{name: rows[part.positions] for name, rows in stack.absent.items()} for part in sets]
    return [replace(part, absent=part.absent | own) for part, own in zip(sets, lacking)], stack


def _ids(sets: list[Joined]) -> list[str] | None:
    return [i for part in sets for i in part.ids or ()] if all(part.ids for part in sets) else None


def _roles(train: Joined, column: int, source: Source) -> dict[Place, str]:
    roles = dict.fromkeys(train.keys, "id")
    name = train.tables[""].names[column]
    for view, table in train.tables.items():
        if table.header and cells.is_word(name) and name in table.header:
            roles[view, table.names.index(name)] = "the target's name"
    if source.split_by:
        chosen = select(train.tables, [source.split_by], "--split-by")
        places = [(view, j) for view, columns in chosen.items() for j in columns]
        # A number or `last` means one column, while a name means the same thing in every file.
        named = [p for p in places if train.tables[p[0]].named(source.split_by) is not None]
        roles |= dict.fromkeys(named or places[:1], "--split-by")
    if roles.get(("", column)) == "--split-by":
        raise InputError(f"{source.data}: {name!r} cannot be both --target and --split-by")
    return roles | {("", column): ""}


def _bare(samples: Samples, schema: Schema) -> Array:
    """The samples about which no view or Gram matrix says anything."""
    if not samples.absent or any(not schema.columns[j].view for j in schema.features):
        return np.zeros(len(samples), bool)
    return np.asarray(np.all(list(samples.absent.values()), axis=0))


def _with_test(
    train: Samples, sets: list[Joined], schema: Schema, source: Source
) -> tuple[Joined, Samples, list[str]]:
    """The test rows that are kept, all samples, and notes."""
    new, notes = match(sets[1], schema, source, range(len(schema.columns)))
    if (bare := _bare(new, schema)).all():
        option = f"--test-view {next(iter(schema.views), 'NAME')}=FILE"
        raise InputError(f"no view or Gram matrix has the samples of {source.test}; give {option}")
    test, new = sets[1].without(bare, "none of the views"), new.take(np.flatnonzero(~bare))
    known = sets[0].ids or []
    if (both := sorted(set(known) & set(test.ids or ()))) and not cells.counts_up(known):
        notes.append(f"the ids {some(both)} are in both the training and the test set")
    tables: list[Any] = [train.table, new.table]
    if any(map(sparse.issparse, tables)):
        table = sparse.vstack(list(map(sparse.csr_array, tables)), "csr")
    else:
        table = np.vstack(tables)
    absent = {name: np.r_[rows, new.absent[name]] for name, rows in train.absent.items()}
    return test, Samples(table, absent=absent), notes
