"""One way to compile the few loops that NumPy cannot express.

Numba renews a function's cached machine code only when that function's own file changes. But the
machine code also holds the callees and the constants that the file imports. So each function is
cached under a name that ends in a hash of those.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

P = ParamSpec("P")
T = TypeVar("T")


# Reordering sums lets loops vectorise; the rest of fastmath would lose NaN and infinity.
# A loop that sums should not also store, or where its arrays lie in memory can change its order.
OPTIONS = {"error_model": "numpy", "nogil": True, "fastmath": {"reassoc", "contract"}}
_THIS_FILE = Path(__file__).read_bytes()  # hashed, so that a change of OPTIONS renews every cache


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    """Compile a function at its first call, and cache it if there is a folder to write to."""
    _stamp(function)
    name = function.__qualname__
    function.__qualname__ = f"{name}_{_imports_hash(function)}"  # Numba names its files by this
    try:
        result: Callable[P, T] = numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # there is no such folder
        result = numba.njit(**OPTIONS)(function)
    function.__qualname__ = result.__qualname__ = name
    return result


def subroutine(function: Callable[P, T]) -> Callable[P, T]:
    """Compile a function only within its compiled callers, which saves an entry from Python."""
    _stamp(function)
    result: Callable[P, T] = register_jitable(**OPTIONS)(function)
    return result


def _stamp(function: Any) -> None:
    """Mark a function with a hash of all that its machine code depends on, for its callers."""
    source = Path(inspect.getfile(function)).read_bytes()
    function.source_stamp = hashlib.sha256(source).hexdigest() + _imports_hash(function)


def _imports_hash(function: Any) -> str:
    """Hash what a function may take from other files.

    All its module's globals count, since it may call a function that is defined below it.
    """
    found = list(_compilable(function.__globals__, function.__module__))
    for value in function.__globals__.values():
        if isinstance(value, ModuleType) and value.__name__.startswith("mklbench."):
            found += _compilable(vars(value), function.__module__)
    return hashlib.sha256(_THIS_FILE + repr(found).encode()).hexdigest()[:12]


def _compilable(namespace: dict[str, Any], own_module: str) -> Iterator[tuple[str, object]]:
    """Yield what Numba would build in: constants, named tuples and other modules' functions."""
    for name, value in namespace.items():
        if name.startswith("__"):
            continue
        if _is_constant(value):
            yield name, value.tolist() if isinstance(value, np.ndarray) else value
        elif isinstance(value, type) and issubclass(value, tuple):
            yield name, getattr(value, "_fields", ())
        elif callable(value) and hasattr(value, "source_stamp") and value.__module__ != own_module:
            yield name, value.source_stamp


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | np.generic | np.ndarray)


@compiled
def start_numba() -> None:
    """Make a process's first compiled call, which takes 0.2 s, so that its forks need not."""
