"""Phrases that messages and descriptions share."""

from collections.abc import Iterable


def some(names: Iterable[str], limit: int = 5) -> str:
    """The first few names, quoted, so that a message stays one short line."""
    names = list(names)
    shown = ", ".join(repr(str(name)[:40]) for name in names[:limit])
    return f"{shown} and {len(names) - limit} more" if len(names) > limit else shown


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, as in "1 row" and "2 rows". `plural` is for an irregular noun."""
    if number == 1:
        return f"{number} {noun}"
    return f"{number} {plural or noun + 's'}"


def cause(error: Exception) -> str:
    """A library's complaint, on one line."""
    return " ".join(str(error).split())[:200] or type(error).__name__
