"""The training data, and a fixed test set if there is one, from all of a source's files."""

from collections import Counter
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset, Samples, Schema
from mklbench.data.readers import cells, grams
from mklbench.data.readers.features import Place, read_features
from mklbench.data.readers.groups import read_groups
from mklbench.data.readers.ids import find_keys, numbers_rows
from mklbench.data.readers.join import Joined, Tables, join, read_tables, select
from mklbench.data.readers.matching import match
from mklbench.data.readers.table import Table
from mklbench.data.readers.target import Cells, read_target
from mklbench.data.readers.wording import count, some
from mklbench.data.source import Source


def read_dataset(source: Source) -> Dataset:
    _check_options(source)
    tables = read_tables(source.data, source.view, source)
    matrices, notes = {}, []
    for name, path in source.gram.items():
        matrices[name], repairs = grams.square(grams.read_matrix(name, path, source), source)
        notes += repairs

    train, column = _join_training(tables, source, matrices)
    parts = [Cells(tables[""], column, train.rows[""])]
    target = read_target(parts, source)
    roles = _roles(train, column, source)
    features = read_features(train, source, target, roles)
    notes = [*features.notes, *train.notes, *notes]
    schema = Schema(features.columns, covariates=features.covariates)
    if not schema.features and not matrices:
        why = "".join(f"; {note}" for note in features.notes)
        raise InputError(f"{source.data} has no features{why}; add some, or give --view or --gram")
    if source.groups:
        groups, group_notes = read_groups(source.groups, tables, features)
        schema, notes = replace(schema, groups=groups), group_notes + notes

    sets, values, is_test = [train], features.values, None
    if source.test:
        test, test_values = _read_test(train, schema, source, _may_sort(matrices, train))
        table = test.tables[""]
        parts.append(Cells(table, _counterpart(tables[""], column, table), test.rows[""]))
        target = read_target(parts, source)
        sets, values = [train, test], np.vstack([values, test_values])
        is_test = np.arange(len(values)) >= len(train)
        notes += test.notes

    samples = Samples(values)
    if matrices:
        ids = [i for part in sets for i in part.ids or ()] if all(p.ids for p in sets) else None
        stacked, gram_notes = grams.stack(matrices, ids, len(values))
        samples, notes = Samples(values, stacked, np.arange(len(values))), notes + gram_notes
        numbered = [str(i + 1) for i in range(len(values))]
        schema = replace(schema, grams=tuple(matrices), gram_ids=tuple(ids or numbered))

    rows = count(len(train), "row")
    rows += f" and {count(len(sets[1]), 'test row')}" if source.test else ""
    headline = f"{source.data}: {rows}, {_contents(schema, values)}, {target.summary}"
    description = "; ".join(dict.fromkeys([headline, *notes]))
    clusters = _clusters(sets, roles)
    data = Dataset(samples, schema, target.values, target.classes, clusters, is_test, description)
    named = all(part.ids for part in sets)
    return replace(data, ids=tuple(i for part in sets for i in part.ids or () if named))


def _check_options(source: Source) -> None:
    if not source.data:
        raise InputError("give --data FILE: it holds the target, even beside --view or --gram")
    if source.test_view and not source.test:
        raise InputError("--test-view needs --test FILE, which holds the test rows' target")
    if unknown := source.test_view.keys() - source.view.keys():
        raise InputError(f"--test-view {some(sorted(unknown))} has no --view of the same name")


def _join_training(
    tables: Tables, source: Source, matrices: dict[str, grams.Matrix]
) -> tuple[Joined, int]:
    """The joined tables, and the target's column."""
    data = tables[""]
    column = data.require(source.target, "--target") if source.target else data.target
    categorical = select(tables, source.categorical, "--categorical")
    covariates = select(tables, source.covariates, "--covariates")
    reserved = {view: categorical[view] | covariates[view] for view in tables}
    if column is not None:
        reserved[""].add(column)
    keys = find_keys(list(tables.values()), source.id, list(reserved.values()))
    if column is None:
        rest = [j for j in range(len(data.columns)) if j != keys[0]]
        if len(rest) != 1:
            raise InputError(
                f"{data.path}: which column is the target? Give --target a name, a number from 1 "
                f"or `last`; the columns are {some(data.names, 8)}"
            )
        column = rest[0]
    if column == keys[0]:
        raise InputError(f"{data.path}: {data.names[column]!r} cannot be both --target and --id")
    joined = join(tables, keys, sort=False)
    if _may_sort(matrices, joined):
        joined = join(tables, keys, sort=True)
    return joined, column


def _may_sort(matrices: dict[str, grams.Matrix], joined: Joined) -> bool:
    """An unlabelled matrix follows the rows of `data`, so their order has to stay."""
    return all(grams.usable(matrix.rows, joined.ids) for matrix in matrices.values())


def _roles(train: Joined, column: int, source: Source) -> dict[Place, str]:
    roles = {(view, j): "id" for view, j in train.keys.items() if j is not None}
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


def _read_test(train: Joined, schema: Schema, source: Source, sort: bool) -> tuple[Joined, Array]:
    tables = read_tables(source.test, source.test_view, source)
    known = [train.tables[view].names[j] for view, j in train.keys.items() if j is not None]
    test, values = match(
        tables, schema, source, sort=sort, options=("--test", "--test-view"), known_ids=known
    )
    numbered = train.ids and numbers_rows(cells.numbers(np.array(train.ids, object)))
    if not numbered and (both := sorted(set(train.ids or ()) & set(test.ids or ()))):
        test.notes.append(f"the ids {some(both)} are in both the training and the test set")
    return test, values


def _counterpart(training: Table, j: int, test: Table) -> int:
    """The test file's column for one of the training file's."""
    if (found := test.named(training.names[j])) is None:
        raise InputError(f"{test.path} lacks the column {training.names[j]!r} of {training.path}")
    return found


def _clusters(sets: list[Joined], roles: dict[Place, str]) -> Array | None:
    places = sorted(place for place, why in roles.items() if why == "--split-by")
    if not places:
        return None
    view, j = places[0]
    training, labels = sets[0].tables[view], []
    for part in sets:
        table = part.tables[view]
        column = Cells(table, _counterpart(training, j, table), part.rows[view])
        labels += column.labels("the value of --split-by")
    levels = cells.levels_of(labels)
    if len(levels) == 1:
        raise InputError(f"{training.path}: --split-by {training.names[j]!r} has only one value")
    return cells.code(labels, levels).astype(int)


def _contents(schema: Schema, values: Array) -> str:
    views = Counter(column.view for column in schema.columns if column.view)
    details = [f"{size} in {view}" for view, size in views.items()]
    if categorical := sum(bool(column.levels) for column in schema.columns):
        details.append(f"{categorical} categorical")
    if schema.covariates:
        details.append(count(len(schema.covariates), "covariate"))
    if missing := int(np.isnan(values).sum()):
        details.append(count(missing, "missing value"))
    parts = []
    if schema.columns:
        features = count(len(schema.columns), "feature")
        parts.append(f"{features} ({', '.join(details)})" if details else features)
    if schema.grams:
        parts.append(count(len(schema.grams), "Gram matrix", "Gram matrices"))
    return ", ".join(parts)
