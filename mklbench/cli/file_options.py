"""Options that say which files to read, and how. Each is a field of `Source`."""

import click

from mklbench.cli.declare import listed, named, option, together

new_files = together(
    option("--data", "FILE", "A table, or openml:ID."),
    named("--view", "NAME=FILE", "A block of features; repeat for more."),
    named("--gram", "NAME=FILE", "A Gram matrix; repeat for more."),
    option("--id", "COLUMN", "The sample id, or 'none' [detected]."),
    option("--header", "LINE", "The header's line number, or 'none' [detected]."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark [detected]."),
)
training_files = together(
    new_files,
    option("--target", "COLUMN", "By name, by number from 1, or 'last'."),
    click.option("--task", type=click.Choice(["classification", "regression"]), help="[detected]"),
    listed("--drop", "COLUMNS", "Columns to leave out."),
    listed("--categorical", "COLUMNS", "Columns whose numbers are categories."),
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
)
