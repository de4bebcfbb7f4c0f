"""A source's files as tables, each turned to have one row for each sample."""

from collections.abc import Collection

from mklbench.core.errors import InputError
from mklbench.data import cells
from mklbench.data.levels import whole
from mklbench.data.readers.formats.files import same_file, split_path
from mklbench.data.readers.formats.parse import Grid, only_view, parse, tabulate
from mklbench.data.readers.joining import keys as ids
from mklbench.data.readers.joining.linking import overlap
from mklbench.data.readers.layout.header_option import headers
from mklbench.data.readers.table import RawTable, Tables, select
from mklbench.data.source import Source


def read_tables(data: str | None, views: dict[str, str], source: Source) -> Tables:
    """The views inside `data` come along, unless options pick among them."""
    if "" in views:
        raise InputError(f"the view in {views['']} needs a name, as in --view NAME=FILE")
    files = _read_files({"": data, **views} if data else views, source)
    tables = files.get("", {})
    if data and any(same_file(split_path(p)[0], data) for p in (views | source.gram).values()):
        tables = {view: table for view, table in tables.items() if not view}
    tables |= {view: only_view(files[view], path) for view, path in views.items()}
    # Where files go by position, an empty row may hold a sample's place.
    unkeyed = [view for view, table in tables.items() if not ids.keys_of(table, source.id)]
    if len(unkeyed) > 1 or (unkeyed and len(tables[unkeyed[0]].columns) == 1):
        padded = {view: tables[view].with_empty_rows() for view in unkeyed}
        tables |= padded if len(set(map(len, padded.values()))) == 1 else {}
    if "" in tables:
        tables[""] = lead = upright(tables[""], [source.target] if source.target else [])
        known = [*ids.keys_of(lead, source.id), *([0] if ids.is_distinct(lead, 0) else [])]
        samples = [ids.ids_of(lead, j) for j in known if source.id != "none"]
        tables |= {v: _facing(table, samples, len(lead)) for v, table in tables.items() if v}
    if tables and source.id and source.id != "none":
        select(tables, [source.id], "--id")
    return tables


def _read_files(paths: dict[str, str], source: Source) -> dict[str, Tables]:
    """The parts of each view's file."""
    parsed = {view: parse(path, source) for view, path in paths.items()}
    grids = {view: grid for view, grid in parsed.items() if isinstance(grid, Grid)}
    lines = headers(grids, paths, source)
    return {view: tabulate(parsed[view], paths[view], lines.get(view), source) for view in paths}


def upright(table: RawTable, names: Collection[str]) -> RawTable:
    """Turned, if `names` run down its first column and not along its header."""
    if table.block is not None or any(table.find(name) is not None for name in names):
        return table
    down = table.text(0)
    turn = not set(down).isdisjoint(names) and ids.is_varied(table, 0) and len(table.top) > 1
    return table.transposed() if turn else table


def _facing(table: RawTable, samples: list[list[str]], n: int) -> RawTable:
    """Turned, if its columns are the samples. `samples` are the lists that may be their ids."""
    if table.is_array:
        return table.transposed() if len(table) != n == len(table.columns) else table
    across = list(map(whole, table.top[1:])) if table.block is None else []
    # Numbers match by chance, so they must differ, and the first column must hold names.
    if not any(map(cells.is_word, across)) and not (
        len(set(across)) == len(across) > 0 and ids.is_distinct(table, 0)
    ):
        return table
    for wanted in samples:
        found, own = overlap(wanted, across), {*ids.keys_of(table, None), 0}
        if cells.counts_up(across) and set(across) != set(wanted):
            continue
        down = max(overlap(wanted, ids.ids_of(table, j)) for j in own)
        if found > max(down, 1) and 2 * found >= min(len(set(wanted)), len(across)):
            ends = (0, len(table.columns) - 1)
            names = [j for j in ends if not overlap(wanted, [whole(table.top[j])])]
            return table.transposed(
                next((j for j in names if not j or not table.is_numeric(j)), None)
            )
    return table
