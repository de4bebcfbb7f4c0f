"""Options that commands share. None has a default here: the settings classes hold those."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click

from mklbench.core.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]


def _items(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    return (
        tuple(item.strip() for value in values for item in value.split(",") if item.strip()) or None
    )


def _pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    pairs = [value.partition("=") for value in values]
    if not all(name and rest for name, _, rest in pairs):
        raise InputError(f"write {param.opts[0]} as {param.metavar}")
    if len({name for name, _, _ in pairs}) < len(pairs):
        raise InputError(f"{param.opts[0]} has the same name twice")
    return {name: rest for name, _, rest in pairs} or None


def _option(name: str, metavar: str, help: str, **more: Any) -> Decorator[Any]:
    return click.option(name, metavar=metavar, help=help, **more)


def _list(name: str, metavar: str, help: str) -> Decorator[Any]:
    return _option(name, metavar, help, multiple=True, callback=_items)


def _named(name: str, metavar: str, help: str) -> Decorator[Any]:
    return _option(name, metavar, help, multiple=True, callback=_pairs)


def _together(*decorators: Decorator[Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


plugin_files = click.option(
    "--plugin",
    "plugins",
    metavar="FILE",
    multiple=True,
    help="Load a plugin file without installing it.",
)
tracking = _option(
    "--tracking-uri", "URI", "MLflow store or server [MLFLOW_TRACKING_URI, or ./mlflow.db]."
)

new_files = _together(
    _option("--data", "FILE", "A table, or openml:ID."),
    _named("--view", "NAME=FILE", "A block of features; repeat for more."),
    _named("--gram", "NAME=FILE", "A Gram matrix; repeat for more."),
    _option("--id", "COLUMN", "The sample id, or 'none' [detected]."),
    _option("--header", "LINE", "The header's line number, or 'none' [detected]."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark [detected]."),
)
training_files = _together(
    new_files,
    _option("--target", "COLUMN", "By name, by number from 1, or 'last'."),
    click.option("--task", type=click.Choice(["classification", "regression"]), help="[detected]"),
    _list("--drop", "COLUMNS", "Columns to leave out."),
    _list("--categorical", "COLUMNS", "Columns whose numbers are categories."),
    _list("--covariates", "COLUMNS", "Columns that enter linearly, unpenalised."),
    _list("--positive", "CLASSES", "Merge into these classes against the rest."),
    _option("--groups", "FILE", "Maps columns to named groups."),
    _option("--split-by", "COLUMN", "Keep rows with equal values on one side of every split."),
    click.option(
        "--repair",
        type=click.Choice(["clip"]),
        help="Make Gram matrices symmetric and semidefinite.",
    ),
)
fitting = _together(
    _option("--kernels", "NAME", "A dictionary, or a kernel for each block [default]."),
    _list("--loss", "NAMES", "At most one for each task [hinge, squared]."),
    _option("--metric", "NAME", "What tuning optimises [loss]."),
    _option("--class-weight", "WEIGHTS", "'balanced', or CLASS=WEIGHT,..."),
    _option("--lam", "X", "Fix lam, and tune nothing.", type=float),
    _option("--folds", "N", "Inner folds [3].", type=int),
    _option("--n-lams", "N", "Values of lam [8; 16 in recovery].", type=int),
    _option("--tol", "X", "Relative duality gap of a final fit [1e-6].", type=float),
    _option("--time-limit", "SECONDS", "For one fit; it then ends unconverged.", type=float),
    _option("--max-rank", "N", "Of a computed kernel's factor [500].", type=int),
    _option("--memory-limit", "GB", "[what is free]", type=float),
    _option("--seed", "N", "[0]", type=int),
    plugin_files,
)
running = _together(
    _option("--jobs", "N", "Worker processes [all cores].", type=click.IntRange(1)),
    _option("--scheduler", "ADDRESS", "Run on this Dask scheduler."),
    _option(
        "--unit-timeout",
        "SECONDS",
        "A unit that runs longer fails [14400].",
        type=click.FloatRange(0, min_open=True),
    ),
    tracking,
)
study = _together(
    _list("--penalties", "NAMES", "'all', or names such as l1,lp:p=4/3 [all]."),
    _list("--datasets", "NAMES", "Such as diabetes,additive:n=500:M=50."),
    _list("--baselines", "NAMES", "Names, 'all' or 'none' [in compare, the usual two]."),
    _list("--solvers", "NAMES", "[auto]"),
    _option("--repeats", "N", "[5]", type=int),
    _option(
        "--out",
        "DIR",
        "[under mklbench-results/]",
        type=click.Path(file_okay=False, path_type=Path),
    ),
    _option(
        "--config",
        "FILE",
        "A study file; options override it.",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
    ),
    click.option("--dry-run", is_flag=True, help="Count the fits and the memory, and stop."),
    training_files,
    _option("--test", "FILE", "A fixed test set, like --data."),
    _named("--test-view", "NAME=FILE", "The test rows of a view."),
    click.option(
        "--split", type=click.Choice(["random", "loo"]), help="loo leaves one out [random]."
    ),
    _option("--test-size", "X", "A share of the rows, or their number [0.3].", type=float),
    _list("--sizes", "N,...", "Training rows along a curve, or 'none'."),
    _named("--vary", "KEY=A,B", "Sweep a parameter of a synthetic dataset."),
    click.option(
        "--lam-rule",
        type=click.Choice(["cv", "holdout", "schedule", "spectrum"]),
        help="[cv; schedule in rates]",
    ),
    _option("--constant", "X", "The factor before a schedule [0.5].", type=float),
    fitting,
    running,
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were set, with their text parsed."""
    from mklbench.core.settings import parse_value

    found = {key: value for key, value in options.items() if value not in (None, ())}
    if found.get("sizes") == ("none",):
        found["sizes"] = ()
    if "vary" in found:
        found["vary"] = {
            key: [parse_value(v) for v in values.split(",")]
            for key, values in found["vary"].items()
        }
    if "=" in found.get("class_weight", ""):
        found["class_weight"] = dict(
            pair.rpartition("=")[::2] for pair in found["class_weight"].split(",")
        )
    return found


def take(options: dict[str, Any], owner: type) -> dict[str, Any]:
    """Remove and return the options that are fields of a dataclass."""
    return {field.name: options.pop(field.name) for field in fields(owner) if field.name in options}
