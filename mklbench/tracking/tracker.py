"""Logs a study to MLflow in the background. A fault stops the logging, and not the study."""

import atexit
import multiprocessing
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from mklbench.analysis.results import Results
from mklbench.harness.execution.children import become_child, may_fork
from mklbench.records.manifest import Manifest
from mklbench.tracking.client import Location, mlflow, quiet, settings
from mklbench.tracking.mirror import Mirror

Step = Callable[[Mirror], None]  # a method of Mirror, with its arguments


class Tracker:
    """Logs in a thread of this process."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._fault: str | None = None
        self._steps: queue.SimpleQueue[Step | None] = queue.SimpleQueue()  # None ends them
        self._closed = False

    def begin(self, folder: Path, manifest: Manifest) -> None:
        """Start to log the study in this folder, whose lock the caller holds."""
        self._thread = threading.Thread(target=self._log, args=(folder, manifest), daemon=True)
        self._thread.start()

    def add(self, key: str) -> None:
        """Queue the stored unit with this key for logging."""
        self.put(partial(Mirror.add_unit, key=key))

    def finish(self, results: Results, write: Callable[[], None] = lambda: None) -> str | None:
        """Log the whole study with the files that `write` makes. Returns any fault, or None."""
        write()
        self.put(partial(Mirror.summarise, results=results))
        self.put(Mirror.finish)
        return self.wait()

    def put(self, step: Step) -> None:
        self._steps.put(step)

    def wait(self) -> str | None:
        """Wait until every step has been taken. Returns what went wrong, or None."""
        self._steps.put(None)
        self._thread.join()
        return self._fault

    def close(self) -> None:
        """Drop the steps that are left, without waiting for the present one."""
        self._closed = True
        self._steps.put(None)

    def _log(self, folder: Path, manifest: Manifest) -> None:
        """The thread's work: take each step as it comes."""
        try:
            with quiet():
                mirror = Mirror(self._location, folder, manifest)
                for step in iter(self._steps.get, None):
                    if self._closed:
                        return
                    step(mirror)
        except Exception as error:
            self._fault = self._location.explain(error)


class ForkedTracker(Tracker):
    """Hands the steps to a `Tracker` in a child process, which can use a core that is idle.

    So MLflow is imported while the study is planned, and gets the summaries while the report is
    drawn.
    """

    def __init__(self, location: Location) -> None:
        self._line, their_line = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(their_line, location, os.getpid())
        )
        self._process.start()
        their_line.close()
        atexit.register(self.close)  # or after a second Ctrl-C, Python would wait for it for good

    def begin(self, folder: Path, manifest: Manifest) -> None:
        self._send((folder, manifest))

    def finish(self, results: Results, write: Callable[[], None] = lambda: None) -> str | None:
        self.put(partial(Mirror.summarise, results=results))
        write()
        self.put(Mirror.finish)
        return self.wait()

    def put(self, step: Step) -> None:
        self._send(step)

    def wait(self) -> str | None:
        self._send(None)
        try:
            fault: str | None = self._line.recv()
        except (EOFError, ConnectionError):
            return "its process died, perhaps for lack of memory"
        return fault

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._line.close()
        atexit.unregister(self.close)

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # `wait` tells of its death
            self._line.send(message)


def _serve(line: Connection, location: Location, parent: int) -> None:
    """Run the child of a `ForkedTracker`. Its thread logs, so that the parent never waits."""
    become_child(parent)
    with suppress(Exception):  # the thread meets any fault again, and reports it
        mlflow()
    tracker = Tracker(location)
    with suppress(EOFError, ConnectionError):  # the parent has gone
        tracker.begin(*line.recv())
        for step in iter(line.recv, None):
            tracker.put(step)
        line.send(tracker.wait())


@contextmanager
def tracking(location: Location, apart: bool = False) -> Iterator[Tracker]:
    """A tracker whose work and settings do not outlast the study, even an interrupted one.

    With `apart` it gets a process of its own, if one can be forked. None is once MLflow has been
    imported here, since a database's connections must not cross a fork.
    """
    forks = apart and may_fork() and "mlflow" not in sys.modules
    with settings(), closing(ForkedTracker(location) if forks else Tracker(location)) as tracker:
        yield tracker
