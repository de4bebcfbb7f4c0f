"""Named, possibly overlapping sets of features, such as pathways, from the file of --groups."""

from pathlib import Path

from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.levels import code, levels_of
from mklbench.data.readers.columns.features import TrainingFeatures
from mklbench.data.readers.formats.files import open_file
from mklbench.data.readers.formats.parse import parse
from mklbench.data.readers.layout.lines import Grid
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

    groups: dict[str, set[int]] = {}
    unknown: dict[str, None] = {}
    for (column, _), k in zip(memberships, code(spellings, names).astype(int)):
        refs = columns_named(tables, column, by_number=not is_gmt)  # a gene's number is its name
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
    return {group: tuple(sorted(groups[group])) for group in sorted(groups)}, notes


def _from_gmt(path: str) -> list[Membership]:
    """Read a GMT file, in which each line is a group, a description and the members."""
    memberships = []
    for line in open_file(path).text().splitlines():
        cells = [cell.strip() for cell in line.split("\t")]
        group, members = cells[0], cells[2:]
        if group:
            memberships += [(member, group) for member in members if member]
    return memberships


def _from_table(path: str, tables: Tables) -> list[Membership]:
    """Read a table of two columns, in either order and with or without a header."""
    grid = parse(path, Source())
    if not isinstance(grid, Grid):
        raise InputError(f"{path}: --groups takes a text file or a sheet")
    lines, _ = rectangle(grid.lines, path)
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
