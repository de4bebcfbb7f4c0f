"""Refuses an option that is given twice, of which click by itself would keep the last value."""

import click

from mklbench.core.errors import InputError


class StrictGroup(click.Group):
    """A group whose commands refuse two different values for an option that takes one."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, rest)
        return name, command, rest


def _refuse_repeats(command: click.Command, args: list[str]) -> None:
    """Raise InputError if an option that takes one value was given two different ones.

    To see every value, the arguments are parsed as if each option could be repeated.
    """
    options = [p for p in command.params if isinstance(p, click.Option) and not p.is_flag]
    collectors: list[click.Parameter] = [click.Option(p.opts, multiple=True) for p in options]
    parsed = click.Command(None, params=collectors).make_context(
        None, list(args), resilient_parsing=True, ignore_unknown_options=True
    )
    for option, collector in zip(options, collectors):
        given = parsed.params.get(str(collector.name)) or ()
        values = list(dict.fromkeys(given))  # without duplicates
        if len(values) > 1 and not option.multiple:
            raise InputError(
                f"{option.opts[0]} takes one value, but got {values[0]} and {values[1]}"
            )
