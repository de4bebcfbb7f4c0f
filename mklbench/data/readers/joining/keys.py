"""The keys of files: the id columns on which they are joined."""

from collections.abc import Collection, Mapping
from itertools import product

from mklbench.data import cells
from mklbench.data.guards import ids
from mklbench.data.guards.subjects import MANY_VALUES
from mklbench.data.readers.formats.files import same_file
from mklbench.data.readers.joining.id_matching import overlap
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.source import Source


def keys_of(table: RawTable, id_option: str | None, reserved: Collection[int] = ()) -> list[int]:
    """The columns that can serve as the table's key, the surest first, given the value of --id."""
    if id_option == "none":
        return []
    given = table.find(id_option) if id_option else None
    return ids.key_columns(table, reserved) if given is None else [given]


class KeyCandidates:
    """The columns on which one table may be joined to another."""

    def __init__(self, table: RawTable, reserved: Collection[int], id_option: str | None) -> None:
        self.table = table
        self.reserved = reserved  # these are never ids
        self.keys = keys_of(table, id_option, reserved)
        self.named = ids.id_columns(table)
        is_given = bool(id_option and table.find(id_option) is not None)
        self.is_settled = is_given or id_option == "none"

    def allows(self, j: int, any_distinct: bool) -> bool:
        """Whether the table may be joined on column j.

        A key always may. So may a column with an id's name or, if `any_distinct`, with distinct
        values, unless --id has settled the matter or the column is reserved, row numbers or part of
        a bare array.
        """
        if j in self.keys:
            return True
        if self.is_settled or j in self.reserved:
            return False
        if self.table.is_array or self.table.has_no_ids or ids.is_row_number(self.table, j):
            return False
        return j in self.named or (any_distinct and ids.is_distinct(self.table, j))


def key_pair(lead: KeyCandidates, other: KeyCandidates) -> tuple[int, int] | None:
    """The column of each table on which to join the two, or None if no pair will do.

    Of the id columns, the first columns and those that both tables name, it is the pair with most
    ids in common. Unless both are keys, they must share at least half of the smaller set of ids.
    """
    # In one file that is given twice, every distinct column would match itself.
    any_distinct = not same_file(lead.table.path, other.table.path)
    shared = shared_columns(lead.table, other.table)
    pairs = [*product([*lead.keys, *lead.named, 0], [*other.keys, 0]), *shared]
    pairs = [
        (j, k)
        for j, k in dict.fromkeys(pairs)
        if lead.allows(j, any_distinct) and other.allows(k, any_distinct)
    ]
    if len(pairs) == 1 and pairs[0] in product(lead.keys, other.keys):
        return pairs[0]  # there is nothing to choose, so the ids need not be compared
    in_common = {}
    for j, k in pairs:
        lead_ids = set(ids.ids_of(lead.table, j))
        other_ids = set(ids.ids_of(other.table, k))
        matched = overlap(other_ids, lead_ids)
        fewer = min(len(lead_ids), len(other_ids))
        is_telling = 2 * matched >= fewer and (fewer >= MANY_VALUES or (j, k) in shared)
        if is_telling or (j in lead.keys and k in other.keys):
            exact = len(lead_ids & other_ids)
            in_common[j, k] = (matched, exact)
    return max(in_common, key=in_common.__getitem__, default=None)


def views_led_by_times(
    tables: Tables, reserved: Mapping[str, Collection[int]], source: Source
) -> list[str]:
    """The views whose first column holds dates or durations that are a feature, and no key.

    Such a column is a key only if its name or --id says so, or if other files are joined on it.
    """
    if not any(map(ids.starts_with_times, tables.values())):
        return []
    lead = tables[""]
    joined_on_times = {""} if source.matrices else set()
    for view in filter(None, tables):
        pair = key_pair(
            KeyCandidates(lead, reserved[""], source.id),
            KeyCandidates(tables[view], reserved[view], source.id),
        )
        if pair and lead.time(pair[0]) and tables[view].time(pair[1]):
            joined_on_times |= {"", view}
    views = []
    for view, table in tables.items():
        is_given = bool(source.id and table.find(source.id) == 0)
        if ids.starts_with_times(table) and not is_given and view not in joined_on_times:
            views.append(view)
    return views


def shared_columns(one: RawTable, other: RawTable) -> list[tuple[int, int]]:
    """The positions in two tables of the dense columns that have the same name in both."""
    pairs = []
    for j, name in enumerate(one.header or ()):
        if name and not one.is_sparse(j) and cells.is_word(one.names[j]):
            k = other.named(one.names[j])
            if k is not None and not other.is_sparse(k):
                pairs.append((j, k))
    return pairs
