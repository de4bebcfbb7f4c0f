"""Named, possibly overlapping sets of features, such as pathways."""

from mklbench.core.errors import InputError
from mklbench.data.readers.cells import fold, levels_of
from mklbench.data.readers.features import Features
from mklbench.data.readers.formats import read_rows, read_text
from mklbench.data.readers.join import Tables, matches
from mklbench.data.readers.layout import block
from mklbench.data.readers.wording import count, some


def read_groups(
    path: str, tables: Tables, features: Features
) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    positions = {place: k for k, place in enumerate(features.places)}
    covariates = set(features.covariates)
    groups: dict[str, set[int]] = {}
    unknown: dict[str, None] = {}
    pairs = _gmt(path) if path.lower().endswith(".gmt") else _pairs(path, tables)
    spelling = {fold(group): group for group in levels_of(group for _, group in pairs)}
    for column, group in pairs:
        found = {positions[place] for place in matches(tables, column) if place in positions}
        if found := found - covariates:
            groups.setdefault(spelling[fold(group)], set()).update(found)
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
    lines = [[cell.strip() for cell in line.split("\t")] for line in read_text(path).splitlines()]
    return [(member, line[0]) for line in lines for member in line[2:] if member and line[0]]


def _pairs(path: str, tables: Tables) -> list[tuple[str, str]]:
    rows, _ = block(read_rows(path)[0], path)
    for row in rows:
        if len(row.cells) != 2 or not all(row.cells):
            raise InputError(
                f"{path}, line {row.line}: --groups needs two cells, a column and then its group"
            )
    pairs = [(row.cells[0], row.cells[1]) for row in rows]
    return pairs if matches(tables, pairs[0][0]) else pairs[1:] or pairs
