"""Several tables of the same samples, brought into one row order."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.data import cells
from mklbench.data.guards.subjects import MANY
from mklbench.data.levels import natural
from mklbench.data.readers.joining import keys as ids
from mklbench.data.readers.joining.linking import left_over, locate
from mklbench.data.readers.table import Place, RawTable, Tables
from mklbench.data.source import Source


@dataclass(frozen=True)
class Joined:
    tables: Tables  # each with one row for each sample
    keys: frozenset[Place]  # the id columns
    ids: list[str] | None
    positions: Array  # of each sample, among all those in the files
    absent: dict[str, Array]  # by view or Gram matrix, the samples that it has no row for
    by_position: bool
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Array) -> "Joined":
        return replace(
            self,
            tables={view: table.take(rows) for view, table in self.tables.items()},
            ids=self.ids and [self.ids[i] for i in rows],
            positions=self.positions[rows],
            absent={name: lacking[rows] for name, lacking in self.absent.items()},
        )

    def without(self, unwanted: Array, why: str) -> "Joined":
        if not unwanted.any():
            return self
        path = next(iter(self.tables.values())).path
        if unwanted.all():
            raise InputError(f"{path}: every row has {why}")
        note = f"left out {count(unwanted.sum(), 'row')} of {path} with {why}"
        return replace(self.take(np.flatnonzero(~unwanted)), notes=(*self.notes, note))

    def sorted(self) -> "Joined":
        """In the order of the ids, so that the order in the files does not matter."""
        if not self.ids or self.by_position or len(set(self.ids) - {""}) < len(self):
            return self
        keys = [(natural(sample), sample) for sample in self.ids]
        order = np.array(sorted(range(len(self)), key=keys.__getitem__))
        return replace(self.take(order), positions=self.positions)


def column_in(sets: Sequence[Joined], place: Place) -> list[tuple[RawTable, int]]:
    """A column of the training tables, and its counterpart in the test tables."""
    training = sets[0].tables[place[0]]
    name, found = training.names[place[1]], []
    for part in sets:
        if (table := part.tables.get(place[0])) is None or (j := table.named(name)) is None:
            path = (part.tables[""] if table is None else table).path
            raise InputError(f"{path} lacks the column {name!r} of {training.path}")
        found.append((table, j))
    return found


def join(tables: Tables, reserved: Mapping[str, Collection[int]], source: Source) -> Joined:
    """The target's table says which samples there are. Without it, they are those of any view.

    A `reserved` column is never taken for an id.
    """
    (first, lead), *views = tables.items()
    keys = {view: ids.keys_of(table, source.id, reserved[view]) for view, table in tables.items()}
    pairs = {
        view: ids.key_pair((lead, table), (reserved[first], reserved[view]), source.id)
        for view, table in views
    }
    numbered = [0] if source.id != "none" and ids.is_row_number(lead, 0) else []
    key = next(iter(keys[first] + [pair[0] for pair in pairs.values() if pair] + numbered), None)
    samples = ids.ids_of(lead, key) if key is not None else None
    places = {(view, own[0]) for view, own in keys.items() if own}
    notes = [note for table in tables.values() for note in table.notes]
    rows, in_order = {first: np.arange(len(lead))}, [lead]
    for view, table in views:
        rows[view] = np.arange(len(table))
        if not (pair := pairs[view]):
            _check_unkeyed(lead, table, keys[first], keys[view])
            in_order.append(table)
            continue
        places |= {(first, pair[0]), (view, pair[1])}
        wanted, own = ids.ids_of(lead, pair[0]), ids.ids_of(table, pair[1])
        wanted = samples if samples and pair[0] == key else wanted
        if wanted == own:
            if len(set(own)) < len(own):
                _check_order(lead, table, source)
            continue
        _check_keyed(lead, table, pair)
        rows[view], said = locate(wanted, own, table.path, source.id_suffix)
        notes += said
        if first and wanted is samples:
            extra = np.setdiff1d(np.arange(len(table)), rows[view])
            samples, rows[view] = wanted + [own[i] for i in extra], np.r_[rows[view], extra]
        notes += left_over(own, rows[view], table.path)
    for one, other in combinations(in_order, 2):
        _check_order(one, other, source)
    notes += ["files joined by position"] if len(in_order) > 1 else []

    n = len(samples or lead)
    rows = {view: np.r_[found, np.full(n - len(found), -1)] for view, found in rows.items()}
    return Joined(
        {view: table.take(rows[view]) for view, table in tables.items()},
        frozenset(places | ({(first, key)} if key is not None else set())),
        samples,
        np.arange(n),
        {view: found < 0 for view, found in rows.items() if view},
        len(in_order) > 1,
        tuple(notes),
    )


def _check_keyed(lead: RawTable, table: RawTable, pair: tuple[int, int]) -> None:
    starts = set()
    for own, j in zip((lead, table), pair):
        if "" in (text := own.text(j)):
            raise InputError(f"{own.where(text.index(''), j)}: the id is missing")
        values = cells.numbers(own.column(j))
        starts.add(values.min() if cells.numbers_rows(values) else None)
    if starts == {0, 1} and len(lead) == len(table):
        raise InputError(
            f"one of {lead.path} and {table.path} numbers its rows from 0 and the other from 1; "
            "number them alike, or give --id none if their rows are in the same order"
        )


def _check_unkeyed(lead: RawTable, table: RawTable, lead_keys: list[int], keys: list[int]) -> None:
    """A view with no ids in common follows the first table, unless ids may have been missed."""
    for own, found, other in (lead, lead_keys, table), (table, keys, lead):
        # A bare or sparse matrix has no room for ids.
        roomy = other is lead or (other.header and other.block is None)
        if found and roomy and not cells.counts_up(own.text(found[0])):
            column = "--id 1" if ids.is_row_number(other, 0) else "--id"
            raise InputError(
                f"{own.path} has sample ids, such as {own.text(found[0])[0]!r}, but {other.path} "
                f"has none; name the id column with {column}, or give --id none if their rows are "
                "in the same order"
            )
    if len(table) != len(lead):
        raise InputError(
            f"{table.path} has {len(table)} rows and {lead.path} has {len(lead)}, with no "
            "ids to join them on; name the id column with --id, or check --header"
        )


def _check_order(one: RawTable, other: RawTable, source: Source) -> None:
    """Position is safe only if no shared column has the same values in another order."""
    for j, k in ids.shared_columns(one, other) if source.id != "none" else ():
        name, a, b = one.names[j], one.text(j), other.text(k)
        # Two columns of few values, such as x1 in two views, can agree in their counts by chance.
        telling = len(set(a)) >= MANY or ids.is_id_name(name) or name == source.target
        if a != b and telling and sorted(a) == sorted(b):
            raise InputError(
                f"{one.path} and {other.path} have the column {name!r} in different orders; name "
                "the id column with --id, or sort them alike (--id none if it only shares a name)"
            )
