"""The `mklbench` command. Its modules import the numerical code only when run."""

import os
import signal
import sys
import warnings
from typing import Any

import click

from mklbench.cli import models, plugins, stored, studies
from mklbench.cli.repeats import StrictGroup
from mklbench.core.errors import InputError
from mklbench.core.garbage import collect_seldom
from mklbench.core.threads import ONE_THREAD


class Commands(StrictGroup):
    """Shows a fault in the user's input or files as one line, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            message = str(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            message = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        from mklbench.output.text import printable

        raise click.ClickException(printable(message))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mklbench")
def commands() -> None:
    """Compare multiple kernel learning penalties fairly and fast."""


for command in (
    *studies.COMMANDS,
    studies.reproduce,
    models.fit,
    models.predict,
    stored.report,
    stored.ui,
    stored.sync,
    plugins.list_registered,
    plugins.plugin,
):
    commands.add_command(command)


def main() -> None:
    """Set up the process, and run the command line."""
    # Without the idle threads of BLAS and of Arrow's allocator, workers can be forked.
    environment = ONE_THREAD | {"JE_ARROW_MALLOC_CONF": "background_thread:false"}
    for name, value in environment.items():
        os.environ.setdefault(name, value)
    collect_seldom()
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    # Exiting by an exception lets us clean up. A shell reports a signal as 128 plus its number.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    commands(prog_name="mklbench")
