"""The commands on studies that have been run: report, sync and ui."""

import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from mklbench.cli import look, options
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
@look.options
def report(folder: Path | None, pdf: bool, **given: Any) -> None:
    """Rebuild a study's report, without fitting."""
    from mklbench.studies import outputs
    from mklbench.studies.runner import Runner

    asked = look.take(given)
    results = Runner(look=asked).report(folder or _latest(), pdf)
    outputs.show(outputs.shown(results, asked))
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
    from mklbench.tracking import access, dashboard, server
    from mklbench.tracking.client import Location

    location = Location(tracking_uri)
    links, advice = dashboard.links(location, folders)

    def announce(printed: dict[str, str], opened: str) -> None:
        """Print these links under their titles, and open one in a browser."""
        for title, link in printed.items():
            click.echo(f"{title}:\n  {link}")
        for sentence in advice:
            click.echo(sentence)
        if not no_browser:
            webbrowser.open(opened)

    main = next(iter(links.values()))
    if location.is_server:
        base = str(location).rstrip("/")
        announce({title: base + path for title, path in links.items()}, base + main)
        return
    port, keys = server.free_port(port), access.Keys()
    base = f"http://{server.HOST}:{port}"
    with suppress(KeyboardInterrupt), server.serving(location, port, keys) as process:
        keyed = {title: access.with_key(base + path, keys.lasting) for title, path in links.items()}
        announce(keyed, access.with_key(base + main, keys.single_use))
        click.echo("The key in these links keeps other users out. Press Ctrl-C to stop.")
        process.wait()
