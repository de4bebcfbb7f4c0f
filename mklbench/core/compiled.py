"""One way to compile the few loops that NumPy cannot express."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numba

P = ParamSpec("P")
T = TypeVar("T")


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    # Reordering sums lets loops vectorise; the rest of fastmath would lose NaN and infinity.
    jit = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
    result: Callable[P, T] = jit(function)
    return result
