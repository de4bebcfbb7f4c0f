"""Named, possibly overlapping sets of features, such as pathways, from the file of --groups."""

from collections.abc import Sequence
from pathlib import Path

from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.guards.table import ColumnRef
from mklbench.data.levels import code, levels_of
from mklbench.data.readers.columns.features import TrainingFeatures
from mklbench.data.readers.formats.files import open_file
from mklbench.data.readers.formats.parse import parse
from mklbench.data.readers.layout.lines import FileLine, Grid
from mklbench.data.readers.layout.rectangle import rectangle
from mklbench.data.readers.naming import columns_named
from mklbench.data.readers.table import Tables
from mklbench.data.source import Source

Membership = tuple[str, str]  # a column, and a group that it is in


def read_groups(
    path: str, tables: Tables, features: TrainingFeatures
) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    """Read each group's positions among the features.

    Returns them by group, and a note on any names in the file that are not features.
    """
    is_gmt = ".gmt" in Path(path.lower()).suffixes
    memberships = _from_gmt(path) if is_gmt else _from_table(path, tables)
    spellings = [group for _, group in memberships]
    names = levels_of(spellings)
    positions = {ref: k for k, ref in enumerate(features.screening.features)}
    covariates = set(features.schema.covariates)

    by_stem = _by_stem(tables)
    groups: dict[str, set[int]] = {}
    unknown: dict[str, None] = {}
    stems: dict[str, None] = {}
    for (column, _), k in zip(memberships, code(spellings, names).astype(int)):
        # A gene's number is its name.
        refs = columns_named(tables, column, by_number=not is_gmt)
        if not refs and column in by_stem:
            refs = by_stem[column]
            stems[column] = None
        members = {positions[ref] for ref in refs if ref in positions} - covariates
        if members:
            groups.setdefault(names[k], set()).update(members)
        else:
            unknown[column] = None
    if not groups:
        raise InputError(
            f"{path} names no feature of the data (it has {some(unknown, 3)}); "
            "each line of --groups is a column and then its group"
        )
    # A pathway collection always lists genes that were not measured.
    notes = [f"ignored {some(unknown)} in {path} (not features)"] if unknown else []
    if stems:
        notes.append(f"took {some(stems, 2)} in {path} for the columns whose names begin so")
    return {group: tuple(sorted(groups[group])) for group in sorted(groups)}, notes


def _by_stem(tables: Tables) -> dict[str, list[ColumnRef]]:
    """The columns whose names end in an assay, by the rest: TP53 for TP53_rnaseq and TP53_cnv."""
    by_stem: dict[str, list[ColumnRef]] = {}
    for view, table in tables.items():
        for j, name in enumerate(table.names):
            stem, _, ending = name.rpartition("_")
            if stem and ending.isalpha():
                by_stem.setdefault(stem, []).append((view, j))
    return by_stem


def _from_columns(lines: Sequence[FileLine]) -> list[Membership]:
    """Read a table in which each column is a group: its name, and below that its members."""
    header, *rows = (line.cells for line in lines)
    return [(cell, group) for row in rows for cell, group in zip(row, header) if cell and group]


def _from_gmt(path: str) -> list[Membership]:
    """Read a GMT file, in which each line is a group, a description and the members."""
    memberships = []
    for line in open_file(path).text().splitlines():
        cells = [cell.strip() for cell in line.split("\t")]
        group, members = cells[0], cells[2:]
        if group:
            memberships += [(member, group) for member in members if member]
    return memberships


def _has_a_column_for_each_group(lines: Sequence[FileLine], tables: Tables) -> bool:
    """Whether the first line names no column of the data, and all cells of another line do."""
    stems = _by_stem(tables)

    def is_member(cell: str) -> bool:
        return cell in stems or bool(columns_named(tables, cell, by_number=False))

    header, *rows = (line.cells for line in lines)
    has_full_row = any(len(row) > 1 and all(map(is_member, row)) for row in rows)
    return has_full_row and not any(map(is_member, header))


def _from_table(path: str, tables: Tables) -> list[Membership]:
    """Read pairs of a column and its group, in either order, or a column for each group."""
    grid = parse(path, Source())
    if not isinstance(grid, Grid):
        raise InputError(f"{path}: --groups takes a text file or a sheet")
    lines = list(rectangle(grid.lines, path)[0])
    if _has_a_column_for_each_group(lines, tables):
        return _from_columns(lines)
    for line in lines:
        if len(line.cells) != 2 or not all(line.cells):
            raise InputError(
                f"{path}, line {line.number}: --groups needs two cells, a column and then its group"
            )
    pairs = [(line.cells[0], line.cells[1]) for line in lines]
    columns_on_left = any(columns_named(tables, left) for left, _ in pairs)
    columns_on_right = any(columns_named(tables, right, by_number=False) for _, right in pairs)
    if columns_on_right and not columns_on_left:
        pairs = [(right, left) for left, right in pairs]
    has_header = len(pairs) > 1 and not columns_named(tables, pairs[0][0])
    return pairs[1:] if has_header else pairs
