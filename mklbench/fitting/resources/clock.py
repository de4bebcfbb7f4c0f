"""A method's own time. Work that methods share is on no one's clock, whoever asks for it first."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

_shared: ContextVar[float] = ContextVar("shared", default=0.0)
_clock: ContextVar[Callable[[], float]] = ContextVar("clock", default=time.perf_counter)


def _now() -> float:
    return _clock.get()() - _shared.get()


@contextmanager
def cpu_clock() -> Iterator[None]:
    """Seconds are then the process's own, which a busy or a paused machine does not add to."""
    token = _clock.set(time.process_time)
    try:
        yield
    finally:
        _clock.reset(token)


@contextmanager
def off_the_clock() -> Iterator[None]:
    began = _now()
    yield
    _shared.set(_shared.get() + _now() - began)


class Stopwatch:
    def __enter__(self) -> Self:
        self._began = _now()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = _now() - self._began
