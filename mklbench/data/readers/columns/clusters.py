"""Which rows must stay on one side of a split."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.data import cells
from mklbench.data.copies import merged
from mklbench.data.dataset import Dataset
from mklbench.data.guards.subjects import (
    is_subject,
    is_subject_name,
    lone_classes,
    named_subject,
    subject_columns,
    subject_error,
)
from mklbench.data.levels import code, levels_of
from mklbench.data.readers.columns.features import FREE_TEXT, UNASKED, Choices, Features
from mklbench.data.readers.columns.target import Target
from mklbench.data.readers.joining.join import Joined, column_in
from mklbench.data.readers.joining.keys import id_columns, ids_of, is_discrete, is_row_label
from mklbench.data.readers.table import Place, RawTable
from mklbench.data.source import Source

SUBJECT = "subject; --keep uses it"


def find(
    sets: Sequence[Joined], roles: dict[Place, str], choices: Choices, source: Source
) -> tuple[Array | None, list[str]]:
    """A number for each training and test row, and what there is to say about them."""
    if places := sorted(place for place, why in roles.items() if why == "--split-by"):
        return _declared(column_in(sets, places[0])), []
    repeated = _repeated_id(sets[0], choices, source)
    places = [repeated] if repeated else []
    places += [place for place, why in roles.items() if why == SUBJECT and place != repeated]
    if not places:
        return None, []
    labellings = [_by_id(sets, place) for place in places]
    found = merged(labellings) if len(places) > 1 else labellings[0]
    names = " or ".join(dict.fromkeys(repr(sets[0].tables[view].names[j]) for view, j in places))
    return found, [f"rows with the same {names} stay together ({count(found.max() + 1, 'group')})"]


def subject_role(
    train: Joined, target: Target, roles: dict[Place, str], choices: Choices, source: Source
) -> dict[Place, str]:
    """The column that has a subject's name and fixes the target, as `donor_id` may with few values.

    Of several it is the one with fewest values: donors hold samples, and not the reverse.
    """
    if source.split_by or source.id == "none":
        return {}
    found: dict[Place, Array] = {}
    for view, table in train.tables.items():
        for j, name in enumerate(table.header or ()):
            if not is_subject_name(name) or table.columns[j] is None or (view, j) in roles:
                continue
            if j in choices.keep[view] | choices.categorical[view] or not is_discrete(table, j):
                continue
            labels = table.labels(j)
            values = code(labels, levels_of(labels))
            subjects = named_subject(name, values, target.values, target.classes)
            if subjects is None:
                continue
            lone = lone_classes(subjects, target.values, target.classes)
            if not lone:
                found[view, j] = subjects
            elif j not in choices.drop[view] and j not in id_columns(table):
                raise InputError(
                    f"{table.path}: class {lone[0]!r} comes from one {name!r} only, so no split "
                    f"can tell the two apart; if that is no subject or batch, give --drop '{name}'"
                )
    return {min(found, key=lambda place: found[place].max()): SUBJECT} if found else {}


def _declared(parts: Sequence[tuple[RawTable, int]]) -> Array:
    """By the column of --split-by, in the training rows and any test rows."""
    labels: list[str] = []
    for table, j in parts:
        if "" in (own := table.labels(j)):
            raise InputError(f"{table.where(own.index(''), j)}: the value of --split-by is missing")
        labels += own
    if len(levels := levels_of(labels)) == 1:
        raise InputError(f"{table.path}: --split-by {table.names[j]!r} has only one value")
    return code(labels, levels).astype(int)


def _repeated_id(train: Joined, choices: Choices, source: Source) -> Place | None:
    """The surest id column in which some rows share a value."""
    for view, table in train.tables.items() if source.id != "none" else ():
        keys = [j for owner, j in sorted(train.keys) if owner == view]
        # Row labels start again when two tables are glued together.
        named = [j for j in id_columns(table) if j not in choices.asked(view)]
        for j in keys + [j for j in named if not (is_row_label(table, j) and table.is_numeric(j))]:
            filled = list(filter(None, table.labels(j)))
            if 1 < len(set(filled)) < len(filled):
                return view, j
    return None


def _by_id(sets: Sequence[Joined], place: Place) -> Array:
    """A row with no id, or from a test file without the column, stands alone."""
    view, name = place[0], sets[0].tables[place[0]].names[place[1]]
    labels: list[str | None] = []
    for part in sets:
        if (table := part.tables.get(view)) is None or (j := table.named(name)) is None:
            labels += [None] * len(part)
        else:
            labels += [i if has else None for i, has in zip(ids_of(table, j), table.labels(j))]
    codes = pd.factorize(np.array(labels, object), sort=True)[0]
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return np.asarray(codes)


def refuse_subjects(data: Dataset, train: Joined, features: Features, choices: Choices) -> None:
    """`data` holds the training rows. A subject leaks whether or not its column is a feature."""
    together = "give --split-by '{name}' to keep each subject's rows together, or "
    for view, j in (features.places[k] for k in subject_columns(data)):
        if j not in choices.keep[view]:
            remedy = together + "--keep '{name}' if it is an ordinary feature"
            raise subject_error(train.tables[view].names[j], remedy)
    for (view, j), why in features.left_out.items():
        table = train.tables[view]
        if why in (FREE_TEXT, UNASKED) and table.columns[j] is not None and not table.time(j):
            labels, ordered = np.array(table.labels(j), object), table.is_numeric(j)
            values = cells.numbers(labels) if ordered else code(labels, levels_of(labels))
            # With one value for each class, it is only another name for the target.
            if len(set(labels) - {""}) > len(data.classes) and is_subject(values, data, ordered):
                raise subject_error(table.names[j], together + "--drop '{name}' if it is none")
