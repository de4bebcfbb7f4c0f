"""compare, rates, recovery and reproduce."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from mklbench.cli import options
from mklbench.core.errors import InputError


def _run(kind: Any, dry_run: bool, config: Path | None, **given: Any) -> None:
    from rich.console import Console

    from mklbench.data.source import Source
    from mklbench.harness.study import Study, read_study
    from mklbench.output import terminal
    from mklbench.studies.runner import Runner

    settings = options.given(given)
    runner, files = Runner(**options.take(settings, Runner)), options.take(settings, Source)
    study = read_study(config, kind=kind) if config else Study(kind=kind)
    if study.kind != kind:
        raise InputError(f"{config} is a study for `mklbench {study.kind}`")
    study = study.but(**settings, files=asdict(study.files) | files).anchored(Path.cwd())
    if dry_run:
        click.echo(runner.dry_run(study))
        return
    results = runner.run(study)
    terminal.show(Console(highlight=False), results)
    click.echo(f"Report: {results.folder / 'report.html'}\nDashboard: mklbench ui")
    sys.exit(0 if results.sound else 1)


@click.command()
@options.study
def compare(**given: Any) -> None:
    """Compare penalties on accuracy, sparsity and convergence."""
    _run("compare", **given)


@click.command()
@options.study
def rates(**given: Any) -> None:
    """Measure learning rates, and set them beside theory."""
    _run("rates", **given)


@click.command()
@options.study
def recovery(**given: Any) -> None:
    """Map where each penalty finds the true kernels."""
    _run("recovery", **given)


@click.command()
@click.argument("name")
@click.option("--quick", is_flag=True, help="A smaller run, of under a minute.")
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
    from mklbench.studies.experiment import Lab, publish
    from mklbench.studies.runner import Runner

    registry().load_group("mklbench.experiments")
    registry().load_files(plugins)
    experiment = registry().create("experiments", name)
    folder = Path("mklbench-results", experiment.name + "-quick" * quick)
    lab = Lab(Runner(**options.given(given)), folder, quick, data_dir)
    finding = experiment.run(lab)
    click.echo("\n".join(["", *finding.verdict, *lab.problems]))
    click.echo(f"Report: {publish(experiment, finding, lab, out or folder)}")
    sys.exit(0 if lab.sound else 1)
