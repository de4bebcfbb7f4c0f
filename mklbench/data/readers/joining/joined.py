"""Tables that have been brought into one row order."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.data.guards.table import ColumnRef
from mklbench.data.levels import natural_order
from mklbench.data.readers.table import RawTable, Tables


@dataclass(frozen=True)
class Joined:
    """The tables of one set of samples, such as the training set, row for row."""

    tables: Tables  # each with one row for each sample
    ids: list[str] | None
    positions: Array  # of each sample, among all those in the files
    keys: frozenset[ColumnRef] = frozenset()  # the id columns
    # By view or Gram matrix, (n,) booleans that mark the samples that it has no row for.
    absent: dict[str, Array] = field(default_factory=dict)
    by_position: bool = False  # whether some table was matched by the order of its rows
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Array) -> "Joined":
        """Select the samples at the positions `rows`, in that order."""
        return replace(
            self,
            tables={view: table.take(rows) for view, table in self.tables.items()},
            ids=[self.ids[i] for i in rows.tolist()] if self.ids else self.ids,
            positions=self.positions[rows],
            absent={name: lacking[rows] for name, lacking in self.absent.items()},
        )

    def without(self, unwanted: Array, fault: str) -> "Joined":
        """Leave out the marked samples, with a note that they have the `fault`."""
        if not unwanted.any():
            return self
        path = next(iter(self.tables.values())).path
        if unwanted.all():
            raise InputError(f"{path}: every row has {fault}")
        note = f"left out {count(unwanted.sum(), 'row')} of {path} with {fault}"
        return replace(self.take(np.flatnonzero(~unwanted)), notes=(*self.notes, note))

    def sorted(self) -> "Joined":
        """Put the samples in the order of their ids, so that the files' order does not matter.

        They stay as they are if some id is missing or repeats, or if a table was joined by
        position.
        """
        if not self.ids or self.by_position or len(set(self.ids) - {""}) < len(self):
            return self
        order = np.array(natural_order(self.ids))
        return replace(self.take(order), positions=self.positions)

    def find(self, view: str, name: str) -> tuple[RawTable, int] | None:
        """A view's table and the position of a named column in it, or None if either is lacking."""
        table = self.tables.get(view)
        if table is None:
            return None
        j = table.named(name)
        return None if j is None else (table, j)


def column_in(sets: Sequence[Joined], ref: ColumnRef) -> list[tuple[RawTable, int]]:
    """A column of the training tables, which come first, and its counterpart in any test tables."""
    view, j = ref
    training = sets[0].tables[view]
    name = training.names[j]
    parts = []
    for joined in sets:
        column = joined.find(view, name)
        if column is None:
            path = joined.tables.get(view, joined.tables[""]).path
            raise InputError(f"{path} lacks the column {name!r} of {training.path}")
        parts.append(column)
    return parts
