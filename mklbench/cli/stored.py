"""The commands on studies that have been run: report, sync and ui."""

import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from mklbench.cli import options
from mklbench.core.errors import InputError

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _latest() -> Path:
    """The folder of the study that was begun last, among those that were given no --out."""
    from mklbench.records.store import MANIFEST, RESULTS_FOLDER

    manifests = list(RESULTS_FOLDER.glob(f"*/{MANIFEST}"))
    if not manifests:
        raise InputError("there is no study under mklbench-results/; name the study's folder")
    return max(manifests, key=lambda path: path.stat().st_mtime).parent


@click.command()
@click.argument("folder", type=FOLDER, required=False)
@click.option("--pdf", is_flag=True, help="Save the figures as PDF too.")
def report(folder: Path | None, pdf: bool) -> None:
    """Rebuild a study's report, without fitting."""
    from mklbench.studies import outputs
    from mklbench.studies.runner import Runner

    results = Runner().report(folder or _latest(), pdf)
    outputs.show(results)
    click.echo(f"Report: {results.folder / 'report.html'}")


@click.command()
@click.argument("folder", type=FOLDER, required=False)
@options.tracking
def sync(folder: Path | None, tracking_uri: str | None) -> None:
    """Send a study's runs to MLflow, if they are not there."""
    from mklbench.studies.runner import Runner

    location = Runner(tracking_uri=tracking_uri).sync(folder or _latest())
    click.echo(f"The runs are in {location}.")


@click.command()
@click.argument("folders", type=FOLDER, nargs=-1)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=5000,
    metavar="N",
    help="If it is busy, a free one is taken [5000].",
)
@click.option("--no-browser", is_flag=True, help="Only print the links.")
@options.tracking
def ui(folders: tuple[Path, ...], port: int, no_browser: bool, tracking_uri: str | None) -> None:
    """Open the dashboard of the latest study, or of those named, side by side."""
    from mklbench.tracking import dashboard, server
    from mklbench.tracking.client import Location

    location = Location(tracking_uri)
    links, advice = dashboard.links(location, folders)

    def announce(base: str) -> None:
        """Print the links under the server's address `base`, and open the first in a browser."""
        for title, path in links.items():
            click.echo(f"{title}:\n  {base}{path}")
        for sentence in advice:
            click.echo(sentence)
        if not no_browser:
            webbrowser.open(base + next(iter(links.values())))

    if location.is_server:
        announce(str(location).rstrip("/"))
        return
    port = server.free_port(port)
    with suppress(KeyboardInterrupt), server.serving(location, port) as process:
        announce(f"http://{server.HOST}:{port}")
        click.echo("Press Ctrl-C to stop.")
        process.wait()
