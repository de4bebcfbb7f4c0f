"""One way to compile the few loops that NumPy cannot express."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numba
from numba.extending import register_jitable

P = ParamSpec("P")
T = TypeVar("T")


# Reordering sums lets loops vectorise; the rest of fastmath would lose NaN and infinity.
# A loop that sums should not also store, or where its arrays lie in memory can change its order.
OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    """Numba's cache goes by this function's file, so touch that when a callee's file changes."""
    result: Callable[P, T] = numba.njit(cache=True, **OPTIONS)(function)
    return result


def part(function: Callable[P, T]) -> Callable[P, T]:
    """Compiled only within those that call it, with no entry from Python."""
    result: Callable[P, T] = register_jitable(**OPTIONS)(function)
    return result


@compiled
def start_numba() -> None:
    """The first compiled call in a process takes 0.2 s, which its forks then need not repeat."""
