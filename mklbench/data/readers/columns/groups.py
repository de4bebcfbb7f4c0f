"""Named, possibly overlapping sets of features, such as pathways."""

from pathlib import Path

from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data.levels import code, levels_of
from mklbench.data.readers.columns.features import Features
from mklbench.data.readers.formats.files import open_file
from mklbench.data.readers.formats.parse import Grid, parse
from mklbench.data.readers.layout.block import block
from mklbench.data.readers.table import Tables, matches
from mklbench.data.source import Source


def read_groups(
    path: str, tables: Tables, features: Features
) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    positions = {place: k for k, place in enumerate(features.places)}
    covariates = set(features.covariates)
    groups: dict[str, set[int]] = {}
    unknown: dict[str, None] = {}
    gmt = ".gmt" in Path(path.lower()).suffixes
    pairs = _gmt(path) if gmt else _pairs(path, tables)
    names = levels_of(group for _, group in pairs)
    for (column, _), k in zip(pairs, code([group for _, group in pairs], names).astype(int)):
        places = matches(tables, column, by_number=not gmt)  # a gene's number is its name
        found = {positions[place] for place in places if place in positions}
        if found := found - covariates:
            groups.setdefault(names[k], set()).update(found)
        else:
            unknown[column] = None
    if not groups:
        raise InputError(
            f"{path} names no feature of the data (it has {some(unknown, 3)}); "
            "each line of --groups is a column and then its group"
        )
    notes = [count(len(groups), "group")]
    # A pathway collection always lists genes that were not measured.
    if unknown:
        notes.append(f"ignored {some(unknown)} in {path} (not features)")
    if loose := len(positions) - len(covariates) - len(set[int]().union(*groups.values())):
        notes.append(f"{count(loose, 'feature')} in no group")
    return {group: tuple(sorted(groups[group])) for group in sorted(groups)}, notes


def _gmt(path: str) -> list[tuple[str, str]]:
    """Each line is a group, a description and the members."""
    text = open_file(path).text()
    lines = [[cell.strip() for cell in line.split("\t")] for line in text.splitlines()]
    return [(member, line[0]) for line in lines for member in line[2:] if member and line[0]]


def _pairs(path: str, tables: Tables) -> list[tuple[str, str]]:
    if not isinstance(grid := parse(path, Source()), Grid):
        raise InputError(f"{path}: --groups takes a text file or a sheet")
    rows, _ = block(grid.rows, path)
    for row in rows:
        if len(row.cells) != 2 or not all(row.cells):
            raise InputError(
                f"{path}, line {row.line}: --groups needs two cells, a column and then its group"
            )
    pairs = [(row.cells[0], row.cells[1]) for row in rows]
    first, second = (any(matches(tables, pair[k], not k) for pair in pairs) for k in (0, 1))
    if second and not first:
        pairs = [(column, group) for group, column in pairs]
    return pairs if matches(tables, pairs[0][0]) else pairs[1:] or pairs
