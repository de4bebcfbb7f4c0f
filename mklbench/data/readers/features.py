"""Which columns of the training tables are features, and their values."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Column
from mklbench.data.readers import cells
from mklbench.data.readers.ids import id_columns, numbers_rows
from mklbench.data.readers.join import Joined, select
from mklbench.data.readers.table import Table
from mklbench.data.readers.target import Target, copies
from mklbench.data.readers.wording import some
from mklbench.data.source import Source

Place = tuple[str, int]  # a view, and a column of its table
MAX_LEVELS = 20  # more levels than this, in under twice as many rows, are names or free text


class Features(NamedTuple):
    values: Array
    columns: tuple[Column, ...]
    places: list[Place]
    covariates: tuple[int, ...]
    notes: list[str]


def read_features(
    joined: Joined, source: Source, target: Target, roles: dict[Place, str]
) -> Features:
    """`roles` holds the columns that serve another purpose, each with the reason to print."""
    tables = joined.tables
    drop = select(tables, source.drop, "--drop")
    categorical = select(tables, source.categorical, "--categorical")
    covariates = select(tables, source.covariates, "--covariates")
    twin = next((view for view in source.view if _same_file(tables[view], tables[""])), None)
    if twin:
        roles = {(twin, j): why for (view, j), why in roles.items() if not view} | roles

    left_out: dict[Place, str] = {}
    kept: dict[Place, tuple[Column, Array]] = {}
    notes = []
    for view, table in tables.items():
        if twin and not view:
            continue
        asked = categorical[view] | covariates[view]
        guess_ids = source.id != "none"
        reasons = dict.fromkeys(id_columns(table) if guess_ids else (), "id")
        reasons = {j: why for j, why in reasons.items() if j not in asked}
        reasons |= dict.fromkeys(drop[view], "--drop")
        reasons |= {j: why for (owner, j), why in roles.items() if owner == view}
        for j, name in enumerate(table.names):
            if j in reasons:
                left_out[view, j] = reasons[j]
                continue
            levels: tuple[str, ...] = ()
            if j in categorical[view] or not table.is_numeric(j):
                labels = [*np.array(table.labels(j), object)[joined.rows[view]]]
                levels = cells.levels_of(labels)
                values = cells.code(labels, levels)
                if respelt := sorted(set(labels) - {"", *levels}):
                    notes.append(f"took {some(respelt)} in {name!r} as other spellings")
            else:
                remedy = "correct it, or give the column to --categorical or --drop"
                values = table.numbers(j, remedy)[joined.rows[view]]
            if np.isnan(values).all():
                left_out[view, j] = "empty"
            elif j not in asked and j not in table.nominal and _is_free_text(levels, len(values)):
                left_out[view, j] = "mostly distinct text; --categorical keeps it"
            elif j not in asked and guess_ids and not levels and _counts_rows(values, joined, view):
                left_out[view, j] = "row numbers; --id none keeps it"
            else:
                kept[view, j] = Column(name, levels, view), values

    matrix = np.array([values for _, values in kept.values()]).reshape(-1, len(joined)).T
    copied = copies(matrix, target)
    left_out |= {place: "copies the target" for place, copy in zip(kept, copied) if copy}
    places = [place for place in kept if place not in left_out]
    notes = _left_out(left_out, joined) + notes
    for view in source.view:
        if not any(owner == view for owner, _ in places):
            raise InputError(f"{tables[view].path} leaves view {view!r} empty: {'; '.join(notes)}")
    return Features(
        np.ascontiguousarray(matrix[:, ~copied]),
        tuple(kept[place][0] for place in places),
        places,
        tuple(k for k, (view, j) in enumerate(places) if j in covariates[view]),
        notes,
    )


def _same_file(one: Table, other: Table) -> bool:
    return Path(one.path).resolve() == Path(other.path).resolve()


def _is_free_text(levels: tuple[str, ...], rows: int) -> bool:
    return len(levels) > max(MAX_LEVELS, rows / 2) or len(levels) == rows >= 5


def _counts_rows(values: Array, joined: Joined, view: str) -> bool:
    return values.max() <= len(joined.tables[view]) and numbers_rows(values)


def _left_out(reasons: dict[Place, str], joined: Joined) -> list[str]:
    names: dict[str, list[str]] = defaultdict(list)
    for (view, j), why in reasons.items():
        name = joined.tables[view].names[j]
        label = f"{view}:{name}" if view and why != "id" else name
        if why and label not in names[why][:10]:
            names[why].append(label)
    return [f"left out {some(labels, 8)} ({why})" for why, labels in names.items()]
