"""Options that say which files to read, and how. Each is a field of `Source`."""

import click

from mklbench.cli.declare import listed, named, option, together


def _comma_separated(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> str | None:
    """Join the values of a repeated option into the one string that `Source` holds."""
    return ",".join(values) or None


def _one_or_several(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> str | tuple[str, ...] | None:
    """The value of an option that was given once, or the values of one that was repeated."""
    return values[0] if len(values) == 1 else values or None


_files = together(
    option("--data", "FILE", "A table, or openml:ID."),
    named("--view", "NAME=FILE", "A block of features; repeat for more."),
    named("--gram", "NAME=FILE", "A Gram matrix; repeat for more."),
    named("--distance", "NAME=FILE", "A matrix of distances; repeat for more."),
    named("--join", "NAME=COLUMN", "Join a matrix on this column, such as a parent's [detected]."),
    option("--id", "COLUMN", "The sample id, or 'none' [detected]."),
    option(
        "--header",
        "[NAME=]LINE",
        "The header's line number, or 'none'; NAME is a view, or 'data' [detected].",
        multiple=True,
        callback=_comma_separated,
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark [detected]."),
    click.option(
        "--date-order",
        type=click.Choice(["day-first", "month-first", "year-first"]),
        help="How a date such as 01/02/2024 is written [detected].",
    ),
    option("--sheet", "NAME", "The sheet of a workbook that has several."),
    listed("--missing", "CODES", "Further codes for a missing value, such as -9."),
    listed("--id-suffix", "TEXT", "Match ids after cutting a suffix that starts so, such as -01."),
    listed("--drop", "COLUMNS", "Columns to leave out."),
)
_impute = listed("--impute", "COLUMNS", "Columns that new samples lack, to take as missing.")
new_files = together(_files, _impute)
training_files = together(
    _files,
    option(
        "--target",
        "COLUMN",
        "By name, by number from 1, or 'last'; repeat for several numbers.",
        multiple=True,
        callback=_one_or_several,
    ),
    option("--event", "COLUMN[=VALUE]", "For survival: marks the times that end in the event."),
    option("--exposure", "COLUMN", "For counts: what they were counted over, such as years."),
    click.option(
        "--task", type=click.Choice(["classification", "regression", "survival"]), help="[detected]"
    ),
    listed("--keep", "COLUMNS", "Columns to use as features, whatever else they look like."),
    listed("--categorical", "COLUMNS", "Columns whose values, as written, are categories."),
    listed("--text", "COLUMNS", "Columns of words or sequences."),
    click.option(
        "--limits",
        type=click.Choice(["half", "limit"]),
        help="Take a value such as <0.5 as half its limit, or as the limit.",
    ),
    listed("--covariates", "COLUMNS", "Columns that enter linearly, unpenalised."),
    listed("--positive", "CLASSES", "Merge into these classes against the rest."),
    option("--groups", "FILE", "Maps columns to named groups."),
    option("--split-by", "COLUMN", "Keep rows with equal values on one side of every split."),
    click.option(
        "--repair",
        type=click.Choice(["clip"]),
        help="Make Gram matrices symmetric and semidefinite.",
    ),
)
test_files = together(
    option("--test", "FILE", "A fixed test set, like --data."),
    named("--test-view", "NAME=FILE", "The test rows of a view."),
    _impute,
)
