"""The training data, and a fixed test set if there is one, from all of a source's files.

`sets` is always a list of the training samples and then, if there are any, the test samples.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data import cells
from mklbench.data.dataset import Dataset, Members, Samples, Schema, without_unused_marks
from mklbench.data.exposure import with_exposure
from mklbench.data.guards.choices import Choices, Reason
from mklbench.data.guards.clusters import refuse_subjects, subject_role
from mklbench.data.guards.ids import id_columns
from mklbench.data.guards.table import ColumnRef
from mklbench.data.option_style import OptionStyle
from mklbench.data.readers.columns.clusters import read_clusters, read_pairs, split_columns
from mklbench.data.readers.columns.features import TrainingFeatures, read_features
from mklbench.data.readers.columns.groups import read_groups
from mklbench.data.readers.columns.matching import join_like, match
from mklbench.data.readers.columns.outcome import Outcome
from mklbench.data.readers.grams.arranging import GramStack, real_labels, square, stack
from mklbench.data.readers.grams.members import member_columns, members_in, sharing_notes
from mklbench.data.readers.grams.reading import is_precomputed, lookalike_notes, read_matrices
from mklbench.data.readers.joining.join import join
from mklbench.data.readers.joining.joined import Joined
from mklbench.data.readers.joining.keys import views_led_by_times
from mklbench.data.readers.loading import read_tables
from mklbench.data.readers.naming import columns_named, option_columns
from mklbench.data.readers.table import Tables
from mklbench.data.source import Source
from mklbench.data.splits import LEAST_CLASS_SIZE
from mklbench.data.summary import contents, group_notes
from mklbench.data.target_column import CodedTarget


def read_dataset(source: Source) -> Dataset:
    """Read a dataset from files, as the command line does.

    Ids, row numbers, free text, empty columns and copies of the target are left out, and rows that
    share an id or a subject stay on one side of every split. The dataset's `description` says what
    was done.

    Parameters
    ----------
    source : Source
        The files, and how to read them.

    Returns
    -------
    Dataset
        The training rows, and after them those of any fixed test set. Rows with distinct ids are
        sorted by id.

    Raises
    ------
    InputError
        If a file cannot be read, or is ambiguous. The message names the option that settles it.
    """
    tables, inside = _read_training(source)
    source = replace(
        source, gram={name: table.path for name, table in inside.items()} | source.gram
    )
    choices = _choices(tables, source)
    train, outcome = _join_training(tables, choices, source)
    roles = _roles(train, outcome, source)
    sets = [train, _join_test(train, source)] if source.test else [train]
    n_in_files = sum(map(len, sets))
    sets, grams = _with_grams(sets, inside, source)
    if grams:
        source = replace(source, join={name: of.column for name, of in grams.members.items()})
    sets = _without_rare_classes(outcome.labelled(sets), outcome, source)

    sets[0], target, roles, features = _screened(sets[0], outcome, roles, choices, source)
    samples, schema, notes = features.samples, features.schema, features.notes
    if not schema.features and not grams:
        why = "".join(f"; {note}" for note in [*notes, *sets[0].notes])
        raise InputError(f"{source.data} has no features{why}; add some, or give --view or --gram")
    if source.groups:
        groups, ignored = read_groups(source.groups, tables, features)
        schema = replace(schema, groups=groups)
        notes = [*group_notes(schema), *ignored, *notes]
    if source.test:
        sets[1], samples, test_notes = _with_test(samples, sets, schema, source)
        target = outcome.read(sets, source)
        notes = notes + test_notes
    samples = without_unused_marks(samples)
    if grams:
        samples, schema = _attach_grams(samples, schema, grams, sets, source)
        notes = notes + grams.notes

    clusters, cluster_notes = read_clusters(sets, roles, choices)
    rows = count(len(sets[0]), "row")
    if source.test:
        rows += f" and {count(len(sets[1]), 'test row')}"
    headline = f"{source.data}: {rows}, {contents(schema, samples)}, {target.summary}"
    file_notes = [note for part in sets for note in part.notes]
    if inside:
        notes = [*notes, f"took {some(inside)} as Gram matrices (--view takes one as features)"]
    notes = [*notes, *lookalike_notes(tables), *file_notes]
    pairs, pair_notes = read_pairs(sets, source)
    data = target.dataset(
        samples,
        schema,
        clusters=clusters,
        is_test=np.arange(len(samples)) >= len(sets[0]) if source.test else None,
        ids=_row_names(sets, n_in_files),
        members=pairs,
    )
    if source.exposure:
        data = with_exposure(data, _exposure(tables, features, source.exposure))
        headline += f" per unit of {source.exposure!r}"
    split_notes = [*(pair_notes or cluster_notes), *sharing_notes(data, sets, source.join.values())]
    data = replace(data, description="; ".join(dict.fromkeys([headline, *split_notes, *notes])))
    if _seeks_subjects(source):
        training = data.take(np.arange(len(sets[0]))) if source.test else data
        refuse_subjects(training, sets[0].tables, features.screening, choices, choices.keep)
    return data


def _read_training(source: Source) -> tuple[Tables, Tables]:
    """Read the files of --data and --view, and check that the options fit them.

    Returns the tables, and apart from them the Gram matrices inside the file of --data.
    """
    if not source.data:
        raise InputError("give --data FILE: it holds the target, even beside --view or --gram")
    if source.test_view and not source.test:
        raise InputError("--test-view needs --test FILE, which holds the test rows' target")
    tables = read_tables(source.data, source.view, source)
    if "" not in tables:
        raise InputError(f"{source.data} holds no vector of labels; give its matrices to --view")
    unknown = sorted(source.test_view.keys() - tables.keys())
    if unknown:
        raise InputError(f"--test-view {some(unknown)} has no --view of the same name")
    twice = sorted(source.matrices.keys() & tables.keys())
    if twice:
        raise InputError(f"{some(twice)} names both a view and a Gram matrix; rename one")
    if is_precomputed(tables[""]) and not source.gram:
        raise InputError(
            f"{source.data} holds a precomputed kernel, not features; "
            f"give it as --gram kernel={source.data} as well"
        )
    if source.join and not source.matrices:
        raise InputError("--join needs the --gram or the --distance that it names")
    inside = {view: table for view, table in tables.items() if table.is_gram}
    return {view: table for view, table in tables.items() if view not in inside}, inside


def _choices(tables: Tables, source: Source) -> Choices:
    """Find the columns that the source's options name."""
    text = option_columns(tables, source.text, "--text")
    covariates = option_columns(tables, source.covariates, "--covariates")
    exposure = option_columns(tables, [source.exposure] if source.exposure else [], "--exposure")
    return Choices(
        drop=option_columns(tables, source.drop, "--drop"),
        categorical=option_columns(tables, source.categorical, "--categorical"),
        covariates={view: covariates[view] | exposure[view] for view in tables},
        keep=option_columns(tables, source.keep, "--keep"),
        text={view: text[view] | table.texts for view, table in tables.items()},
        style=OptionStyle.COMMAND_LINE,
        find_ids=source.find_ids,
    )


def _exposure(tables: Tables, features: TrainingFeatures, spec: str) -> int:
    """The position among the features of the column that --exposure names."""
    refs = columns_named(tables, spec)
    positions = [k for k, ref in enumerate(features.screening.features) if ref in refs]
    if len(positions) != 1:
        raise InputError(
            f"--exposure {spec} must name one column that has values, and is not the target or "
            "left out; VIEW:COLUMN names that of one file"
        )
    return positions[0]


def _seeks_subjects(source: Source) -> bool:
    """Whether it is left to the guards to say which rows belong together."""
    return source.find_ids and not source.split_by


def _join_training(tables: Tables, choices: Choices, source: Source) -> tuple[Joined, Outcome]:
    """Join the training tables, and find the outcome's columns."""
    lead = tables[""]
    outcome = Outcome.find(lead, source)
    reserved = {view: choices.asked(view) for view in tables}
    reserved[""].update(outcome.columns)
    for view in views_led_by_times(tables, reserved, source):
        reserved[view].add(0)
    joined = join(tables, reserved, source)

    if not outcome.targets:
        outcome = replace(outcome, targets=(_only_column_left(joined, outcome, source),))
    for j in outcome.columns:
        if ("", j) in joined.keys:
            raise InputError(f"{lead.path}: {lead.names[j]!r} cannot be both --target and --id")
    return joined, replace(outcome, declared=outcome.targets[0] in choices.categorical[""])


def _only_column_left(joined: Joined, outcome: Outcome, source: Source) -> int:
    """The one column of --data that is no id, and so must be the target."""
    lead = joined.tables[""]
    ids = {j for view, j in joined.keys if not view}
    if source.find_ids:
        ids.update(id_columns(lead))
    rest = [j for j in range(len(lead.columns)) if j not in ids and j != outcome.event]
    if len(rest) != 1:
        raise InputError(
            f"{lead.path}: which column is the target? Give --target a name, a number from 1 "
            f"or `last`; the columns are {some(lead.names, 8)}"
        )
    return rest[0]


def _join_test(train: Joined, source: Source) -> Joined:
    """Read and join the test tables. Their rows are numbered on from the training rows."""
    tables = read_tables(source.test, source.test_view, source)
    if "" not in tables:
        raise InputError(f"{source.test} holds no vector of labels")
    names = {
        view: [name for j, name in enumerate(table.names) if (view, j) not in train.keys]
        for view, table in train.tables.items()
    }
    test = join_like({view: tables[view] for view in tables if view in names}, names, source)
    return replace(test, positions=test.positions + len(train))


def _roles(train: Joined, outcome: Outcome, source: Source) -> dict[ColumnRef, Reason]:
    """The columns that have a purpose other than as features: keys, --split-by and the target."""
    roles = dict.fromkeys(train.keys, Reason.ID)
    names = [train.tables[""].names[j] for j in outcome.columns]
    words = set(filter(cells.is_word, names))
    for view, table in train.tables.items():
        # A column with the target's name, in any view, is taken for the target.
        for name in words.intersection(table.header or ()):
            roles[view, table.names.index(name)] = Reason.TARGET_NAME

    for spec in split_columns(train, source):
        chosen = option_columns(train.tables, [spec], "--split-by")
        refs = [(view, j) for view, columns in chosen.items() for j in columns]
        # A number or `last` means one column, while a name means the same thing in every file.
        by_name = [ref for ref in refs if train.find(ref[0], spec)]
        roles |= dict.fromkeys(by_name or refs[:1], Reason.SPLIT_BY)
    for j, name in zip(outcome.columns, names):
        if roles.get(("", j)) is Reason.SPLIT_BY:
            raise InputError(f"{source.data}: {name!r} cannot be both --target and --split-by")
        roles["", j] = Reason.TARGET
    return roles


def _with_grams(
    sets: list[Joined], inside: Tables, source: Source
) -> tuple[list[Joined], GramStack | None]:
    """Put the samples in their final order, and read any Gram matrices in the same."""
    matrices = {name: square(each, source) for name, each in read_matrices(source, inside).items()}
    columns = member_columns(matrices, sets[0], source)
    for name, matrix in matrices.items():
        if name not in columns:
            row_ids = real_labels(matrix, matrix.row_ids, _all_ids(sets), source)
            matrices[name] = matrix._replace(row_ids=row_ids)
    # A matrix without ids follows the rows of --data, which must then stay as they are.
    if all(matrix.row_ids for matrix in matrices.values()):
        sets = [part.sorted() for part in sets]
    if not matrices:
        return sets, None
    members = {name: Members(of, tuple(members_in(sets, of))) for name, of in columns.items()}
    grams = stack(matrices, _all_ids(sets), members, sum(map(len, sets)), source)
    marked = []
    for part in sets:
        absent = {name: lacking[part.positions] for name, lacking in grams.absent.items()}
        marked.append(replace(part, absent=part.absent | absent))
    return marked, grams


def _all_ids(sets: list[Joined]) -> list[str] | None:
    """The ids of all samples, or None if some set has no ids."""
    ids = []
    for part in sets:
        if not part.ids:
            return None
        ids += part.ids
    return ids


def _without_rare_classes(sets: list[Joined], outcome: Outcome, source: Source) -> list[Joined]:
    """Leave out the classes that are too small to be compared on, if the file numbers them.

    Published benchmarks have such classes. Among words, one is more likely a typing error.
    """
    table, j = sets[0].tables[""], outcome.targets[0]
    is_numbered = table.target == j and table.is_declared(j) and table.column(j).dtype != object
    is_classes = len(outcome.columns) == 1 and source.task != "regression"
    if not (is_numbered and is_classes) or source.test or source.positive:
        return sets
    _, classes, sizes = np.unique(table.column(j), return_inverse=True, return_counts=True)
    if np.count_nonzero(sizes >= LEAST_CLASS_SIZE) < 2:
        return sets
    fault = f"a class of fewer than {LEAST_CLASS_SIZE} rows"
    return [sets[0].without(sizes[classes] < LEAST_CLASS_SIZE, fault)]


def _screened(
    train: Joined,
    outcome: Outcome,
    roles: dict[ColumnRef, Reason],
    choices: Choices,
    source: Source,
) -> tuple[Joined, CodedTarget, dict[ColumnRef, Reason], TrainingFeatures]:
    """Put the training rows through the guards, and leave out those that lack every view.

    Returns the rows that are left, their target, the `roles` with any subject, and their features.
    """
    while True:  # leaving out samples may change which columns are features
        target = outcome.read([train], source)
        all_roles = roles
        if _seeks_subjects(source):
            all_roles = roles | subject_role(train.tables, choices, target, roles)
        features = read_features(train, source, choices, target, all_roles)
        viewless = _lack_every_view(features.samples, features.schema)
        if not viewless.any():
            return train, target, all_roles, features
        train = train.without(viewless, "none of the views")


def _lack_every_view(samples: Samples, schema: Schema) -> Array:
    """Mark the samples about which no feature or Gram matrix says anything."""
    if not samples.absent or any(not schema.columns[j].view for j in schema.features):
        return np.zeros(len(samples), bool)
    return np.asarray(np.all(list(samples.absent.values()), axis=0))


def _with_test(
    training: Samples, sets: list[Joined], schema: Schema, source: Source
) -> tuple[Joined, Samples, list[str]]:
    """Read the test features. Returns the test rows that are kept, all samples, and notes."""
    train, test = sets
    new, notes = match(test, schema, source, needed=range(len(schema.columns)))
    viewless = _lack_every_view(new, schema)
    if viewless.all():
        option = f"--test-view {next(iter(schema.views), 'NAME')}=FILE"
        raise InputError(f"no view or Gram matrix has the samples of {source.test}; give {option}")
    test = test.without(viewless, "none of the views")
    new = new.take(np.flatnonzero(~viewless))
    training_ids = train.ids or []
    in_both = sorted(set(training_ids) & set(test.ids or ()))
    if in_both and not cells.counts_up(training_ids):
        notes.append(f"the ids {some(in_both)} are in both the training and the test set")
    return test, _one_below_other(training, new), notes


def _one_below_other(training: Samples, test: Samples) -> Samples:
    """Stack the test samples below the training samples."""
    tables: list[Any] = [training.table, test.table]
    if any(map(sparse.issparse, tables)):
        table = sparse.vstack(list(map(sparse.csr_array, tables)), "csr")
    else:
        table = np.vstack(tables)
    absent = {name: np.r_[marks, test.absent[name]] for name, marks in training.absent.items()}
    return Samples(table, absent=absent, strings=training.strings | test.strings)


def _attach_grams(
    samples: Samples, schema: Schema, grams: GramStack, sets: list[Joined], source: Source
) -> tuple[Samples, Schema]:
    """Give the samples their rows of the Gram matrices, and the schema their names and ids."""
    positions = np.concatenate([part.positions for part in sets])
    keeps_all = len(positions) == len(grams.values)  # then a large copy can be saved
    values = grams.values if keeps_all else grams.values[positions]
    # Repeating a member's row also multiplies the negative eigenvalues that rounding left.
    clip = bool(source.repair or grams.members)
    samples = replace(samples, grams=values, positions=positions, clip=clip)
    schema = replace(
        schema,
        grams=tuple(grams.absent),
        gram_ids=grams.ids,
        reordered_grams=grams.reordered,
        distances=grams.distances,
        members=grams.members,
    )
    return samples, schema


def _row_names(sets: list[Joined], n_in_files: int) -> tuple[str, ...]:
    """What to call each row: its id, or else its position in the files.

    The result is empty if there are no ids and no row was left out, since positions then suffice.
    """
    if sum(map(len, sets)) == n_in_files and not any(part.ids for part in sets):
        return ()
    names: list[str] = []
    for part in sets:
        names += part.ids or map(str, part.positions)
    return tuple(names)
