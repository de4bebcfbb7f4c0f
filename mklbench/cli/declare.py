"""Short ways to declare options."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from mklbench.core.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]


def _items(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    return (
        tuple(item.strip() for value in values for item in value.split(",") if item.strip()) or None
    )


def _pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    pairs = [value.partition("=") for value in values]
    if not all(name and rest for name, _, rest in pairs):
        raise InputError(f"write {param.opts[0]} as {param.metavar}")
    if len({name for name, _, _ in pairs}) < len(pairs):
        raise InputError(f"{param.opts[0]} has the same name twice")
    return {name: rest for name, _, rest in pairs} or None


def option(name: str, metavar: str, help: str, **more: Any) -> Decorator[Any]:
    return click.option(name, metavar=metavar, help=help, **more)


def listed(name: str, metavar: str, help: str) -> Decorator[Any]:
    return option(name, metavar, help, multiple=True, callback=_items)


def named(name: str, metavar: str, help: str) -> Decorator[Any]:
    return option(name, metavar, help, multiple=True, callback=_pairs)


def together(*decorators: Decorator[Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply
