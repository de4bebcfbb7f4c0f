"""The options that pick what a report shows."""

from typing import TYPE_CHECKING, Any

import click

from mklbench.cli.declare import listed, option, together
from mklbench.core.errors import InputError

if TYPE_CHECKING:
    from mklbench.output.report.look import Look

# In points: one of the two columns of the class article, and both.
WIDTHS = {"column": 229.0, "page": 469.0}
NARROWEST = 100


def _width(ctx: click.Context, param: click.Parameter, value: str | None) -> float | None:
    """Read a table's width, by name or in points."""
    if value is None:
        return None
    if value in WIDTHS:
        return WIDTHS[value]
    points = value.removesuffix("pt")
    if not (points.replace(".", "", 1).isdecimal() and float(points) >= NARROWEST):
        raise InputError(f"--table-width is column, page, or at least {NARROWEST} points")
    return float(points)


options = together(
    listed("--methods", "NAMES", "Show only these; the tests still allow for all [all]."),
    listed("--drop-columns", "NAMES", "Leave these headings out of the report's tables."),
    option(
        "--table-width",
        "WIDTH",
        "Of LaTeX tables: 'column' or 'page' in a two-column paper, or points [340].",
        callback=_width,
    ),
)


def take(given: dict[str, Any]) -> "Look":
    """Take these options out of a command's, and make a `Look` of those that were given."""
    from mklbench.output.report.look import Look

    values = {name: given.pop(name) for name in ("methods", "drop_columns", "table_width")}
    return Look(**{name: value for name, value in values.items() if value})
