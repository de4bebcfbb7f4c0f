"""Short ways to declare options."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from mklbench.core.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]


def _items(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    """Split every use of an option at its commas. Returns None if it was not given."""
    items = [item.strip() for value in values for item in value.split(",")]
    return tuple(item for item in items if item) or None


def _pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    """Read every use of an option as NAME=VALUE. Returns None if it was not given."""
    pairs = {}
    for text in values:
        name, _, value = text.partition("=")
        if not (name and value):
            raise InputError(f"write {param.opts[0]} as {param.metavar}")
        if name in pairs:
            raise InputError(f"{param.opts[0]} has the same name twice")
        pairs[name] = value
    return pairs or None


def option(name: str, metavar: str, help: str, **more: Any) -> Decorator[Any]:
    """An option that takes one value."""
    return click.option(name, metavar=metavar, help=help, **more)


def listed(name: str, metavar: str, help: str) -> Decorator[Any]:
    """An option that gives a tuple, from commas or from being repeated."""
    return option(name, metavar, help, multiple=True, callback=_items)


def named(name: str, metavar: str, help: str) -> Decorator[Any]:
    """An option that gives a dict, from being repeated as NAME=VALUE."""
    return option(name, metavar, help, multiple=True, callback=_pairs)


def together(*decorators: Decorator[Any]) -> Callable[[F], F]:
    """One decorator that adds all these options, in this order."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply
