"""list, plugin new and plugin check."""

import sys
import textwrap
from pathlib import Path

import click

from mklbench.cli import options
from mklbench.cli.repeats import StrictGroup


@click.command("list")
@options.plugin_files
def list_registered(plugins: tuple[str, ...]) -> None:
    """Show every registered penalty, dataset, loss and so on."""
    from mklbench.core.settings import spell, summary_line
    from mklbench.extension.registry import CATEGORIES, registry
    from mklbench.harness.planning.study_methods import role_of
    from mklbench.objective.penalty import Penalty

    registry().load_group("mklbench.experiments")
    registry().load_files(plugins)
    sections: dict[str, list[str]] = {
        category: [] for category in (CATEGORIES[0], "baselines", *CATEGORIES[1:])
    }
    for category in CATEGORIES:
        for name, entries in registry().entries[category].items():
            for cls, origin in entries:
                grid, parameters = getattr(cls, "grid", {}), []
                for key, field in cls.model_fields.items():
                    if key in Penalty.model_fields:  # every penalty has these
                        continue
                    tuned = (
                        f" (tuned over {', '.join(map(spell, grid[key]))})" if key in grid else ""
                    )
                    parameters.append(
                        f"{key}={'?' if field.is_required() else spell(field.default)}{tuned}"
                    )
                clash = ", NAME TAKEN TWICE" * (len(entries) > 1)
                details = filter(
                    None, [summary_line(cls), ", ".join(parameters), getattr(cls, "source", "")]
                )
                sections["baselines" if role_of(cls) == "baseline" else category] += [
                    f"  {click.style(name, bold=True)} [{origin}{clash}]",
                    *(
                        textwrap.fill(line, 80, initial_indent=" " * 6, subsequent_indent=" " * 6)
                        for line in details
                    ),
                ]
    blocks = ("\n".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)
    click.echo("\n\n".join(blocks))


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
    failed, found = False, called(name)
    for kind, thing in found.items():
        if len(found) > 1:
            click.echo(f"The {kind} {name}:")
        for outcome in run_checks(thing):
            click.echo(str(outcome))
            failed |= outcome.status == "FAILED"
    sys.exit(int(failed))
