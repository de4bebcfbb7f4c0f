"""Options that commands share. None has a default here: the settings classes hold those."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from mklbench.cli.declare import listed, named, option, together
from mklbench.cli.file_options import test_files, training_files
from mklbench.core.errors import InputError

plugin_files = click.option(
    "--plugin",
    "plugins",
    metavar="FILE",
    multiple=True,
    help="Load a plugin file without installing it.",
)
tracking = option(
    "--tracking-uri", "URI", "MLflow store or server [MLFLOW_TRACKING_URI, or ./mlflow.db]."
)

fitting = together(
    option("--kernels", "NAME", "A dictionary, or a kernel for each block [default]."),
    listed("--loss", "NAMES", "At most one for each task [logistic, squared]."),
    option("--metric", "NAME", "For tuning and all tables: 'loss', or a metric [auto]."),
    option("--class-weight", "WEIGHTS", "'balanced', or CLASS=WEIGHT,..."),
    option("--lam", "X", "Fix lam, and tune nothing.", type=float),
    option("--folds", "N", "Inner folds [3].", type=int),
    option("--n-lams", "N", "Values of lam before refining [8; 16 in recovery].", type=int),
    option("--tol", "X", "Relative duality gap of a final fit [1e-6].", type=float),
    option("--time-limit", "SECONDS", "For one fit; it then ends unconverged.", type=float),
    option("--max-rank", "N", "Of a computed kernel's factor [grows as needed].", type=int),
    option("--memory-limit", "GB", "[what is free]", type=float),
    option("--seed", "N", "[0]", type=int),
    plugin_files,
)
running = together(
    option("--jobs", "N", "Worker processes [all cores].", type=click.IntRange(1)),
    option("--scheduler", "ADDRESS", "Run on this Dask scheduler."),
    option(
        "--unit-timeout",
        "SECONDS",
        "A unit that runs longer fails [14400].",
        type=click.FloatRange(0, min_open=True),
    ),
    tracking,
)
selecting = together(
    click.option(
        "--rule",
        type=click.Choice(["auto", "stability", "test"]),
        help="Of selection; auto is test among fewer than 20 blocks [auto in select].",
    ),
    option(
        "--false-selections", "X", "The most to expect [1; 0.05 under the rule test].", type=float
    ),
)
folder = together(
    option(
        "--out",
        "DIR",
        "[under mklbench-results/]",
        type=click.Path(file_okay=False, path_type=Path),
    ),
    option(
        "--config",
        "FILE",
        "A study file; options override it.",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
    ),
    click.option("--dry-run", is_flag=True, help="Count the fits and the memory, and stop."),
)
study = together(
    listed("--penalties", "NAMES", "'all', or names such as l1,lp:p=4/3 [all]."),
    listed("--datasets", "NAMES", "Names such as diabetes,additive:n=500, or files."),
    listed("--baselines", "NAMES", "Names, 'all' or 'none' [in compare, the usual two]."),
    listed("--solvers", "NAMES", "[auto]"),
    option(
        "--repeats", "N", "Or 'auto': until the verdicts are in [5; in compare 10, or 20 draws]."
    ),
    option("--max-repeats", "N", "The most that 'auto' runs [40].", type=int),
    option("--margin", "X", "Of equivalence in the main score, or SCORE=X,... [0.01, or 1%]."),
    listed("--focus", "NAME", "The method whose pairs alone are tested [a lone penalty]."),
    option("--interval", "LEVEL", "Judge prediction intervals, as of 0.9.", type=float),
    option("--decoys", "N", "Add so many permuted copies of features or views.", type=int),
    folder,
    training_files,
    test_files,
    click.option(
        "--split", type=click.Choice(["random", "loo"]), help="loo leaves one out [random]."
    ),
    option("--test-size", "X", "A share of the rows, or their number [0.3].", type=float),
    listed("--sizes", "N,...", "Training rows along a curve, or 'none'."),
    named("--vary", "KEY=A,B", "Sweep a parameter of a design, or of the penalties."),
    click.option(
        "--lam-rule",
        type=click.Choice(["cv", "holdout", "schedule", "spectrum"]),
        help="[cv; in rates, schedule with holdout beside it]",
    ),
    option("--constant", "X", "The factor before a schedule [calibrated].", type=float),
    fitting,
    running,
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were set, with their text parsed."""
    from mklbench.core.settings import parse_value

    settings = {key: value for key, value in options.items() if value not in (None, ())}
    if settings.get("sizes") == ("none",):
        settings["sizes"] = ()
    if "vary" in settings:
        settings["vary"] = {
            key: [parse_value(v) for v in values.split(",")]
            for key, values in settings["vary"].items()
        }
    if "=" in settings.get("class_weight", ""):
        settings["class_weight"] = _by_name(settings["class_weight"], "--class-weight", "class")
    if "=" in settings.get("margin", ""):
        settings["margin"] = _by_name(settings["margin"], "--margin", "score")
    return settings


def _by_name(text: str, flag: str, noun: str) -> dict[str, str]:
    """Parse NAME=VALUE,NAME=VALUE. A name may itself hold an equals sign."""
    values = {}
    for pair in text.split(","):
        name, _, value = pair.rpartition("=")
        if name in values:
            raise InputError(f"{flag} has the same {noun} twice")
        values[name] = value
    return values


def take(options: dict[str, Any], owner: type) -> dict[str, Any]:
    """Remove from `options` those that are fields of the dataclass `owner`, and return them."""
    return {field.name: options.pop(field.name) for field in fields(owner) if field.name in options}
