"""A source's files as tables, each turned to have one row for each sample."""

from dataclasses import replace

from mklbench.core.errors import InputError
from mklbench.data.readers.formats import plink
from mklbench.data.readers.formats.files import same_file, split_path
from mklbench.data.readers.formats.parse import only_view, parse
from mklbench.data.readers.joining.keys import keys_of
from mklbench.data.readers.joining.orientation import facing_lead, upright
from mklbench.data.readers.layout.bits import with_bits_apart
from mklbench.data.readers.layout.header_option import headers
from mklbench.data.readers.layout.lines import Grid
from mklbench.data.readers.layout.tabulate import to_table
from mklbench.data.readers.naming import option_columns
from mklbench.data.readers.table import Tables
from mklbench.data.source import Source


def read_tables(data: str | None, views: dict[str, str], source: Source) -> Tables:
    """Read the file `data` and each view's file.

    The views inside `data` come along, unless options pick among them.
    """
    if "" in views:
        raise InputError(f"the view in {views['']} needs a name, as in --view NAME=FILE")
    files = _read_files({"": data, **views} if data else views, source)
    tables = files.get("", {})
    picked = (views | source.matrices).values()
    if data and any(same_file(split_path(path)[0], data) for path in picked):
        tables = {view: table for view, table in tables.items() if not view}
    # A Gram matrix is neither padded nor turned, unless it is asked for as features.
    grams = {view: table for view, table in tables.items() if view and table.is_gram}
    tables = {view: table for view, table in tables.items() if view not in grams}
    tables |= {view: only_view(files[view], path) for view, path in views.items()}
    tables = {view: replace(table, is_gram=False) for view, table in tables.items()}
    tables |= _padded(tables, source)
    if "" in tables:
        lead = upright(tables[""], list(source.targets))
        tables = facing_lead(tables | {"": lead}, source)
    if tables and source.id and source.find_ids:
        option_columns(tables, [source.id], "--id")  # some file must have it
    return tables | {view: gram for view, gram in grams.items() if view not in tables}


def _read_files(paths: dict[str, str], source: Source) -> dict[str, Tables]:
    """By view, the tables in its file: its own under "", and any others under their names."""
    parsed = {view: parse(path, source) for view, path in paths.items()}
    grids = {view: grid for view, grid in parsed.items() if isinstance(grid, Grid)}
    header_lines = headers(grids, paths, source)
    files = {}
    for view, parts in parsed.items():
        if isinstance(parts, Grid):
            table = to_table(parts, paths[view], header_lines.get(view), source.decimal)
            table = plink.with_conventions(table)
            parts = {"": replace(table, notes=table.notes + parts.notes)}
        if not parts or not all(table.columns and len(table) for table in parts.values()):
            raise InputError(f"{paths[view]} has no rows")
        files[view] = {
            name: replace(
                with_bits_apart(table, [*source.text, *source.drop]),
                missing=source.missing,
                date_order=source.date_order,
                limits=source.limits or "",
            )
            for name, table in parts.items()
        }
    return files


def _padded(tables: Tables, source: Source) -> Tables:
    """Put the empty rows back into the tables that have no ids, where they stand for samples.

    They do in a lone such table of one column, and in several that they make equally long. Returns
    the padded tables by view, or {} in any other case.
    """
    unkeyed = {view: table for view, table in tables.items() if not keys_of(table, source.id)}
    is_lone_column = [len(table.columns) for table in unkeyed.values()] == [1]
    if len(unkeyed) < 2 and not is_lone_column:
        return {}
    padded = {view: table.with_empty_rows() for view, table in unkeyed.items()}
    equally_long = len(set(map(len, padded.values()))) == 1
    return padded if equally_long else {}
