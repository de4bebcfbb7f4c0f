"""No option is dropped in silence. By itself, click keeps the last of two values."""

import click

from mklbench.core.errors import InputError


class StrictGroup(click.Group):
    """Its commands refuse two different values for an option that takes one."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, rest)
        return name, command, rest


def _refuse_repeats(command: click.Command, args: list[str]) -> None:
    options = [p for p in command.params if isinstance(p, click.Option) and not p.is_flag]
    collectors: list[click.Parameter] = [click.Option(p.opts, multiple=True) for p in options]
    found = click.Command(None, params=collectors).make_context(
        None, list(args), resilient_parsing=True, ignore_unknown_options=True
    )
    for option, collector in zip(options, collectors):
        first, *others = dict.fromkeys(found.params.get(str(collector.name)) or [None])
        if others and not option.multiple:
            raise InputError(f"{option.opts[0]} takes one value, but got {first} and {others[0]}")
