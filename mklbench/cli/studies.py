"""The commands that run studies: compare, rates, recovery, select, leaderboard and reproduce."""

import sys
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mklbench.cli import look, options
from mklbench.cli.declare import Decorator, listed, together
from mklbench.core.errors import InputError
from mklbench.studies.leaderboard import glance

if TYPE_CHECKING:
    from mklbench.analysis.results import Results
    from mklbench.harness.planning.study import Study
    from mklbench.studies.runner import Runner

# `select` runs once on all rows, so it has no options for splits, curves or tuning.
NOT_IN_SELECT = {
    "baselines",
    "repeats",
    "max_repeats",
    "margin",
    "focus",
    "interval",
    "split",
    "test_size",
    "sizes",
    "vary",
    "lam_rule",
    "constant",
    "lam",
    "folds",
    "tol",
}
# The options of `leaderboard` under which its stored table is not the one to show.
CHANGE_THE_BOARDS_TABLE = ("penalties", "plugins", "datasets", "config", "methods")


def _parse(kind: str, config: Path | None, **given: Any) -> tuple["Study", "Runner"]:
    """Split the options into a `Study` (what to run) and a `Runner` (where and how).

    An option overrides the same setting in the study file `config`.
    """
    from mklbench.data.source import Source
    from mklbench.harness.planning.study import Study, read_study
    from mklbench.studies.runner import Runner

    settings = options.given(given)
    runner = Runner(**options.take(settings, Runner), is_last=True)
    files = options.take(settings, Source)
    study = read_study(config, kind=kind) if config else Study(kind=kind)
    if study.kind != kind:
        raise InputError(f"{config} is a study for `mklbench {study.kind}`")
    study = study.but(**settings, files=asdict(study.files) | files)
    return study.anchored(Path.cwd()), runner


def _run(kind: str, dry_run: bool, **given: Any) -> None:
    """The body of the commands that `_command` makes."""
    study, runner = _parse(kind, **given)
    _execute(study, runner, dry_run)


def _execute(study: "Study", runner: "Runner", dry_run: bool) -> None:
    """Run a study and exit, or only say what it would take."""
    from mklbench.studies import outputs

    if dry_run:
        click.echo(runner.dry_run(study))
    else:
        _conclude(outputs.shown(runner.run(study, outputs.show_early), runner.look))


def _conclude(results: "Results") -> None:
    """Show how a study ended, and exit with status 1 if any unit is missing or has failed."""
    from mklbench.studies import outputs

    outputs.show_rest(results)
    click.echo(f"Report: {results.folder / 'report.html'}\nDashboard: mklbench ui")
    sys.exit(0 if results.sound else 1)


def _command(kind: str, help: str, *more: Decorator[Any]) -> click.Command:
    """The command for one kind of study, with the shared options after any of its own."""
    with_options = together(*more, options.study)
    callback = with_options(partial(_run, kind))
    command = click.command(kind, help=help)(callback)
    # A study takes --data several times, unlike `fit` and `predict`, which share the option.
    for parameter in command.params:
        if isinstance(parameter, click.Option) and parameter.name == "data":
            parameter.multiple = True
            parameter.help = f"{parameter.help} Repeat for more datasets."
    return command


def _select() -> click.Command:
    """The command `select`, which is a study's command less the options in NOT_IN_SELECT."""
    help = "Find which views, groups or features matter, with a bound on the errors."
    command = _command("select", help, options.selecting)
    command.params = [each for each in command.params if each.name not in NOT_IN_SELECT]
    for parameter in command.params:
        if isinstance(parameter, click.Option) and parameter.name == "penalties":
            parameter.help = "The penalty to fit [that of the estimators]."
        if isinstance(parameter, click.Option) and parameter.name == "metric":
            parameter.help = "That blocks are scored by: 'loss', or a metric [auto]."
    return command


@click.command()
@listed("--penalties", "NAMES", "Newcomers to fit and place [with --plugin, all that are new].")
@options.plugin_files
@listed(
    "--track",
    "NAMES",
    "Of tables, multi-view, decoys, wide, large, survival [all; for newcomers tables, decoys].",
)
@listed("--datasets", "NAMES", "Names or suites; with --track, some of its datasets.")
@options.folder
@click.option("--refresh", is_flag=True, help="For maintainers: fit what the stored board lacks.")
@look.options
@options.running
def leaderboard(refresh: bool, dry_run: bool, track: tuple[str, ...] | None, **given: Any) -> None:
    """Show how every method ranks on real data, or place a new one."""
    tracks = track or ()
    changes_table = refresh or dry_run or any(given[name] for name in CHANGE_THE_BOARDS_TABLE)
    stored_table = "" if changes_table else glance.read(",".join(tracks) or glance.ALL)
    if stored_table:  # before the imports, which take seconds
        click.echo(stored_table)

    from mklbench.studies import outputs
    from mklbench.studies.leaderboard import placing
    from mklbench.studies.leaderboard import refresh as refreshing

    asked = look.take(given)
    study, runner = _parse("leaderboard", **given)
    runner = replace(runner, look=asked)
    if refresh or study.refresh:
        if dry_run:
            click.echo(runner.dry_run(refreshing.refresh_study(study, tracks)))
        else:
            _conclude(refreshing.refresh(study, runner, tracks))
    elif placing.has_newcomers(study):
        _execute(placing.with_newcomers(study, runner.say, tracks), runner, dry_run)
    elif dry_run:
        click.echo("Without --penalties, nothing is fitted.")
    else:
        results = placing.read(study, runner.out, tracks)
        show = outputs.show_rest if stored_table else outputs.show
        show(outputs.shown(results, asked))
        outputs.write(results, look=asked)
        click.echo(f"Report: {results.folder / 'report.html'}")


COMMANDS = [
    _command("compare", "Compare penalties on accuracy, sparsity and convergence."),
    _command("rates", "Measure learning rates, and set them beside theory."),
    _command("recovery", "Map where each penalty finds the true kernels.", options.selecting),
    _select(),
    leaderboard,
]


@click.command()
@click.argument("name")
@click.option("--quick", is_flag=True, help="A much smaller run.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="For the report [under mklbench-results/].",
)
@click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Real data, in place of OpenML.",
)
@options.plugin_files
@options.running
def reproduce(
    name: str,
    quick: bool,
    out: Path | None,
    data_dir: Path | None,
    plugins: tuple[str, ...],
    **given: Any,
) -> None:
    """Run a published experiment, and compare with the paper."""
    from mklbench.extension.registry import registry
    from mklbench.records.store import RESULTS_FOLDER
    from mklbench.studies.experiment import Lab, claim, publish
    from mklbench.studies.runner import Runner

    registry().load_group("mklbench.experiments")
    registry().load_files(plugins)
    experiment = registry().create("experiments", name)
    folder = RESULTS_FOLDER / (f"{experiment.name}-quick" if quick else experiment.name)
    claim(out or folder)
    lab = Lab(Runner(**options.given(given)), folder, quick, data_dir)
    finding = experiment.run(lab)
    click.echo("\n".join(["", *finding.verdict, *lab.problems]))
    click.echo(f"Report: {publish(experiment, finding, lab, out or folder)}")
    sys.exit(0 if lab.sound else 1)
