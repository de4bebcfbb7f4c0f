"""A method's own time. Work that methods share is on no one's clock, whoever asks for it first."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

# The seconds that have been spent on shared work so far.
_shared: ContextVar[float] = ContextVar("shared", default=0.0)
_clock: ContextVar[Callable[[], float]] = ContextVar("clock", default=time.perf_counter)


def _now() -> float:
    """Read the clock, which stands still during shared work."""
    return _clock.get()() - _shared.get()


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
    yield
    _shared.set(_shared.get() + _now() - began)


class Stopwatch:
    """Times the work in its context, less any that is shared, and then holds it as `seconds`."""

    def __enter__(self) -> Self:
        self._began = _now()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = _now() - self._began
