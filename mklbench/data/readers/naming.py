"""Which columns of the files an option's words name."""

from collections.abc import Collection

from mklbench.core.errors import InputError
from mklbench.data.guards.table import ColumnRef
from mklbench.data.readers.table import RawTable, Tables


def columns_named(tables: Tables, spec: str, by_number: bool = True) -> list[ColumnRef]:
    """The columns that `spec` means: VIEW:COLUMN in one file, or COLUMN in all that have it."""
    find = RawTable.find if by_number else RawTable.named
    view, _, column = spec.partition(":")
    if view and view in tables:
        j = find(tables[view], column)
        if j is not None:
            return [(view, j)]
    by_view = {view: find(table, spec) for view, table in tables.items()}
    return [(view, j) for view, j in by_view.items() if j is not None]


def option_columns(tables: Tables, specs: Collection[str], option: str) -> dict[str, set[int]]:
    """By view, the columns that an option names. Each of the `specs` must name one at least."""
    chosen: dict[str, set[int]] = {view: set() for view in tables}
    for spec in specs:
        columns = columns_named(tables, spec)
        if not columns:
            raise _no_such_column(list(tables.values()), spec, option)
        for view, j in columns:
            chosen[view].add(j)
    return chosen


def _no_such_column(tables: list[RawTable], spec: str, option: str) -> InputError:
    if len(tables) == 1:
        return tables[0].no_such_column(spec, option)
    paths = ", ".join(table.path for table in tables)
    return InputError(f"none of {paths} has a column {spec!r} for {option}")
