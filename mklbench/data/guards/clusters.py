"""Which columns of the tables say that rows must stay on one side of a split."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.data import cells
from mklbench.data.dataset import Dataset
from mklbench.data.guards import ids, subjects
from mklbench.data.guards.choices import Choices, Reason
from mklbench.data.guards.screening import Screening
from mklbench.data.guards.table import ColumnRef, ViewTable
from mklbench.data.levels import by_spelling
from mklbench.data.target_column import CodedTarget


def subject_role(
    tables: Mapping[str, ViewTable],
    choices: Choices,
    target: CodedTarget,
    roles: Collection[ColumnRef],
) -> dict[ColumnRef, Reason]:
    """Find the column that has a subject's name and fixes the target, as `donor_id` may.

    Returns {column: Reason.SUBJECT}, or {} if there is none. Of several, the one with fewest values
    wins, since donors hold samples and not the reverse. The columns in `roles` serve another
    purpose already. A class that comes from one subject only is an error.
    """
    n_subjects: dict[ColumnRef, int] = {}
    for view, table in tables.items():
        for j in _named_like_subjects(table, view, choices):
            if (view, j) in roles:
                continue
            name = table.names[j]
            values = by_spelling(table.labels(j))
            subject_of_row = subjects.named_subject(name, values, target.keys, target.classes)
            if subject_of_row is None:
                continue
            lone = subjects.lone_classes(subject_of_row, target.keys, target.classes)
            if not lone:
                n_subjects[view, j] = subject_of_row.max() + 1
            elif j not in choices.drop[view] and j not in ids.id_columns(table):
                raise InputError(
                    f"{table.path}: class {lone[0]!r} comes from one {name!r} only, so no split "
                    "can tell the two apart; if that is no subject or batch, give "
                    + choices.style.with_column("drop", name)
                )
    if not n_subjects:
        return {}
    return {min(n_subjects, key=n_subjects.__getitem__): Reason.SUBJECT}


def linking_columns(
    tables: Mapping[str, ViewTable],
    choices: Choices,
    keys: Collection[ColumnRef],
    roles: Mapping[ColumnRef, Reason],
) -> list[ColumnRef]:
    """The columns whose equal values keep rows together: an id that repeats, and the subject."""
    repeated = _repeated_id(tables, choices, keys) if choices.find_ids else None
    columns = [repeated] if repeated else []
    columns += [
        ref for ref, reason in roles.items() if reason is Reason.SUBJECT and ref != repeated
    ]
    return columns


def id_labels(table: ViewTable, j: int) -> list[str | None]:
    """Each row's id in a column, or None where it has none."""
    pairs = zip(ids.ids_of(table, j), table.labels(j))
    return [sample if label else None for sample, label in pairs]


def cluster_codes(labels: Sequence[str | None]) -> Array:
    """(n,) Numbers from 0 that are equal where the labels are. A row with none stands alone."""
    codes = pd.factorize(np.array(labels, object), sort=True)[0]
    alone = np.flatnonzero(codes < 0)
    codes[alone] = codes.max() + 1 + np.arange(len(alone))
    return np.asarray(codes)


def together_note(names: Iterable[str], clusters: Array) -> str:
    """Say by which columns rows are kept together, and in how many groups."""
    columns = " or ".join(map(repr, dict.fromkeys(names)))
    return f"rows with the same {columns} stay together ({count(clusters.max() + 1, 'group')})"


def refuse_subjects(
    data: Dataset,
    tables: Mapping[str, ViewTable],
    screening: Screening,
    choices: Choices,
    cleared: Mapping[str, Collection[int]],
) -> None:
    """Stop at a column that looks like a subject whose rows a split may divide.

    A subject leaks whether or not its column is a feature. `data` holds the training rows, and
    `cleared` has, by view, the columns that the user has said are ordinary features.
    """

    def refusal(name: str, other_option: str, condition: str) -> InputError:
        split_by = choices.style.with_column("split_by", name)
        return InputError(
            f"the column {name!r} looks like a subject: its values repeat, and rows with the same "
            f"value have the same target; give {split_by} to keep each subject's rows together, "
            f"or {choices.style.with_column(other_option, name)} if it is {condition}"
        )

    features = list(screening.features)
    for k in subjects.subject_columns(data):
        view, j = features[k]
        if j not in cleared[view]:
            raise refusal(tables[view].names[j], "keep", "an ordinary feature")
    for (view, j), reason in screening.left_out.items():
        is_unjudged = reason in (Reason.FREE_TEXT, Reason.IN_NO_VIEW, Reason.MEMBER)
        if is_unjudged and _looks_like_subject(tables[view], j, data):
            raise refusal(tables[view].names[j], "drop", "none")


def _named_like_subjects(table: ViewTable, view: str, choices: Choices) -> list[int]:
    """The columns with a subject's name and no fractions, unless the user made them features."""
    ordinary = choices.keep[view] | choices.categorical[view] | choices.text[view]
    return [
        j
        for j, name in enumerate(table.header or ())
        if j not in ordinary
        and not table.is_sparse(j)
        and subjects.is_subject_name(name)
        and ids.is_discrete(table, j)
    ]


def _repeated_id(
    tables: Mapping[str, ViewTable], choices: Choices, keys: Collection[ColumnRef]
) -> ColumnRef | None:
    """The surest id column in which some rows share a value, or None if there is none."""
    for view, table in tables.items():
        candidates = [j for owner, j in sorted(keys) if owner == view]
        for j in ids.id_columns(table):
            # Numbered row labels start again when two tables are glued together.
            may_restart = ids.is_row_label(table, j) and table.is_numeric(j)
            if not may_restart and not choices.is_asked(view, j):
                candidates.append(j)
        for j in dict.fromkeys(candidates):
            filled = list(filter(None, table.labels(j)))
            if 1 < len(set(filled)) < len(filled):
                return view, j
    return None


def _looks_like_subject(table: ViewTable, j: int, data: Dataset) -> bool:
    """Whether a column that is no feature holds subjects."""
    if table.is_sparse(j) or table.time(j):
        return False
    labels = table.labels(j)
    # With one value for each class, it is only another name for the target.
    if len(set(labels) - {""}) <= len(data.classes):
        return False
    is_numeric = table.is_numeric(j)
    values = cells.numbers(np.array(labels, object)) if is_numeric else by_spelling(labels)
    return subjects.is_subject(values, data, is_numeric)
