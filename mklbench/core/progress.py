"""One line on a terminal or in a notebook, which says what a long fit is doing."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from numba.core import event
from rich.console import Console

QUIET_SECONDS = 3.0  # a fit that ends sooner shows nothing
TICK_SECONDS = 1.0
COMPILING = "compiling the solver, which only a first run does"


class _Line(event.Listener):  # type: ignore[misc]
    """The latest step of a fit, which a thread writes over itself."""

    def __init__(self) -> None:
        self.step = "fitting"
        self.ended = threading.Event()
        self._compilations = 0  # that are under way; one may call for another

    def on_start(self, _: Any) -> None:
        self._compilations += 1

    def on_end(self, _: Any) -> None:
        self._compilations -= 1

    def keep_showing(self) -> None:
        """Write the line until the fit has ended, and then wipe it."""
        began = time.monotonic()
        width = 0
        self.ended.wait(QUIET_SECONDS)
        while not self.ended.is_set():
            step = COMPILING if self._compilations else self.step
            words = f"mklbench, {time.monotonic() - began:.0f} s: {step}".ljust(width)
            width = len(words)
            print(words, end="\r", file=sys.stderr, flush=True)
            self.ended.wait(TICK_SECONDS)
        if width:
            print(" " * width, end="\r", file=sys.stderr, flush=True)


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


def announce(step: str) -> None:
    """Say what the fit is doing now, if its progress is shown."""
    line = _line.get()
    if line:
        line.step = step


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of the work in this context, if it takes long and someone is watching."""
    if _line.get() or not _is_watched():
        yield
        return
    line = _Line()
    writer = threading.Thread(target=line.keep_showing, daemon=True)
    token = _line.set(line)
    writer.start()
    try:
        with event.install_listener("numba:compile", line):
            yield
    finally:
        _line.reset(token)
        line.ended.set()
        writer.join()


def _is_watched() -> bool:
    """Whether errors go to a terminal or a notebook, and this is no worker among several."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or multiprocessing.parent_process():
        return False
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter
