"""The commands on plugins: list, plugin new and plugin check."""

import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from mklbench.cli import options
from mklbench.cli.repeats import StrictGroup

WIDTH = 80
INDENT = " " * 6


@click.command("list")
@options.plugin_files
def list_registered(plugins: tuple[str, ...]) -> None:
    """Show every registered penalty, dataset, loss and so on."""
    from mklbench.extension.registry import CATEGORIES, registry
    from mklbench.harness.planning.study_methods import role_of

    registry().load_group("mklbench.experiments")
    registry().load_files(plugins)
    # Baselines get a section of their own, after the first.
    titles = (CATEGORIES[0], "baselines", *CATEGORIES[1:])
    sections: dict[str, list[str]] = {title: [] for title in titles}
    for category in CATEGORIES:
        for name, entries in registry().entries[category].items():
            for cls, origin in entries:
                title = "baselines" if role_of(cls) == "baseline" else category
                note = f"{origin}, NAME TAKEN TWICE" if len(entries) > 1 else origin
                sections[title].append(f"  {click.style(name, bold=True)} [{note}]")
                sections[title].extend(_details(cls))
    blocks = ("\n".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)
    click.echo("\n\n".join(blocks))


def _details(cls: Any) -> Iterator[str]:
    """The indented lines on a registered class: its summary, its parameters and its source."""
    from mklbench.core.settings import summary_line

    for text in (summary_line(cls), ", ".join(_parameters(cls)), getattr(cls, "source", "")):
        if text:
            yield textwrap.fill(text, WIDTH, initial_indent=INDENT, subsequent_indent=INDENT)


def _parameters(cls: Any) -> Iterator[str]:
    """Each of a class's own parameters, with its default and any values that tuning tries."""
    from mklbench.core.settings import spell
    from mklbench.objective.penalty import Penalty

    grid = getattr(cls, "grid", {})
    for key, field in cls.model_fields.items():
        if key in Penalty.model_fields:  # every penalty has these
            continue
        default = "?" if field.is_required() else spell(field.default)
        if key in grid:
            yield f"{key}={default} (tuned over {', '.join(map(spell, grid[key]))})"
        else:
            yield f"{key}={default}"


@click.group(cls=StrictGroup)
def plugin() -> None:
    """Start or check a plugin."""


@plugin.command()
@click.argument("name")
def new(name: str) -> None:
    """Write an installable package with a penalty called NAME."""
    from mklbench.authoring.scaffold import write_package

    module = write_package(name, Path(name))
    click.echo(
        f"Edit {module}, then run:\n  pip install -e ./{name}\n  mklbench plugin check {name}"
    )


@plugin.command()
@click.argument("name")
@options.plugin_files
def check(name: str, plugins: tuple[str, ...]) -> None:
    """Check the penalty, method, loss or kernel NAME."""
    from mklbench.authoring.checks import called, run_checks
    from mklbench.extension.registry import registry

    registry().load_files(plugins)
    by_kind = called(name)
    statuses = []
    for kind, candidate in by_kind.items():
        if len(by_kind) > 1:
            click.echo(f"The {kind} {name}:")
        for outcome in run_checks(candidate):
            click.echo(str(outcome))
            statuses.append(outcome.status)
    sys.exit(1 if "FAILED" in statuses else 0)
