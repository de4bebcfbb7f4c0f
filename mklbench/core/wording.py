"""Phrases that messages and descriptions share."""

from collections.abc import Iterable


def some(names: Iterable[str], limit: int = 5) -> str:
    """The first few names, quoted, so that a message stays one short line."""
    names = list(names)
    shown = ", ".join(repr(str(name)[:40]) for name in names[:limit])
    return f"{shown} and {len(names) - limit} more" if len(names) > limit else shown


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def cause(error: Exception) -> str:
    """A library's complaint, on one line."""
    return " ".join(str(error).split())[:200] or type(error).__name__
