"""A method's own time, which is what it would take alone once the code is compiled.

Work that methods share is done once, and charged in full to each method that uses it. Compiling,
and loading compiled code, is charged to no one.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, Self, TypeVar

from numba.core import event

T = TypeVar("T")

_clock: ContextVar[Callable[[], float]] = ContextVar("clock", default=time.perf_counter)
_stood_still: ContextVar[float] = ContextVar("stood_still", default=0.0)  # seconds, so far
_running: ContextVar[tuple["Stopwatch", ...]] = ContextVar("running", default=())
# When each compilation began that is under way. One may call for another.
_compiling: ContextVar[tuple[float, ...]] = ContextVar("compiling", default=())


def _now() -> float:
    """Read the clock, without the time for which it stood still."""
    return _clock.get()() - _stood_still.get()


def _set_back(reading: float) -> None:
    """Make the clock show an earlier reading again."""
    _stood_still.set(_clock.get()() - reading)


@contextmanager
def cpu_clock() -> Iterator[None]:
    """Count only the process's own seconds, which a busy or a paused machine does not add to."""
    token = _clock.set(time.process_time)
    try:
        yield
    finally:
        _clock.reset(token)


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Leave the work in this context out of every running `Stopwatch`."""
    began = _now()
    token = _running.set(())
    try:
        yield
    finally:
        _running.reset(token)
        _set_back(began)


class Stopwatch:
    """Times the work in its context, with all that is `Shared` in it, and holds it as `seconds`."""

    def __enter__(self) -> Self:
        self.charges: dict[object, float] = {}  # the seconds of each piece of shared work
        self._token = _running.set((*_running.get(), self))
        self._began = _now()
        return self

    def __exit__(self, *_: object) -> None:
        self.own_seconds = _now() - self._began
        self.seconds = self.own_seconds + sum(self.charges.values())
        _running.reset(self._token)


class Shared(Generic[T]):
    """A value that is made at once, and whose making is charged to whoever uses it."""

    def __init__(self, make: Callable[[], T]) -> None:
        with off_the_clock(), Stopwatch() as watch:
            self._value = make()
        # The shared work that it drew on is listed apart, so that no one pays for that twice.
        self._charges = watch.charges | {object(): watch.own_seconds}

    def use(self) -> T:
        """Give the value. Each running `Stopwatch` pays for it, once however often it is used."""
        for watch in _running.get():
            watch.charges |= self._charges
        return self._value


class _CompilerListener(event.Listener):  # type: ignore[misc]
    """Stops the clock while Numba compiles a function or loads it, even one of a plugin."""

    def on_start(self, _: Any) -> None:
        _compiling.set((*_compiling.get(), _now()))

    def on_end(self, _: Any) -> None:
        *outer, began = _compiling.get()
        _compiling.set(tuple(outer))
        _set_back(began)


event.register("numba:compiler_lock", _CompilerListener())
