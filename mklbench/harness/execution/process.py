"""One local worker, in a process of its own, so that its death touches no other unit."""

import atexit
import math
import multiprocessing
import os
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import loky.backend
from numba.core import event

from mklbench.core.compiled import start_numba
from mklbench.core.threads import ONE_THREAD
from mklbench.harness.execution.children import become_child, kill_with_children, may_fork
from mklbench.harness.execution.job import DIED, Job, Lost, timed_out
from mklbench.harness.execution.unit import Unit, WorkerPayload
from mklbench.harness.execution.worker import Worker


class _News(Enum):
    """What a worker sends of its own accord."""

    READY = auto()
    COMPILING = auto()
    COMPILED = auto()


class _CompilerListener(event.Listener):  # type: ignore[misc]
    """Tells the parent while one of mklbench's own loops is compiled, for lack of a cached one."""

    def __init__(self, line: Connection) -> None:
        self._line = line
        self._depth = 0  # one compilation may call for another

    def on_start(self, compilation: Any) -> None:
        if _is_ours(compilation):
            self._depth += 1
            self._line.send(_News.COMPILING)

    def on_end(self, compilation: Any) -> None:
        if _is_ours(compilation):
            self._depth -= 1
            if not self._depth:
                self._line.send(_News.COMPILED)


def _is_ours(compilation: Any) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith("mklbench.")


def _serve(line: Connection, payload: WorkerPayload | None, parent: int, backwards: bool) -> None:
    """Run a worker: answer each job that comes down the line, until the parent has gone.

    If `payload` is None, the first message brings it.
    """
    become_child(parent)
    event.register("numba:compile", _CompilerListener(line))
    with suppress(EOFError, ConnectionError):  # the parent has gone
        try:
            worker = Worker(payload or line.recv(), backwards)
        except Exception as error:
            line.send(Lost(f"its worker could not start: {type(error).__name__}: {error}"))
            return
        line.send(_News.READY)
        while True:
            job, unit = line.recv()
            answer = job(worker, unit)
            with suppress(OSError):  # what a plugin has printed, since a worker ends by a kill
                print(end="", flush=True)
            line.send(answer)


class WorkerProcess:
    """The parent's handle on one worker, which runs one job at a time.

    `on_compiling` is called whenever the worker has to compile.
    """

    def __init__(
        self, payload: WorkerPayload, backwards: bool, on_compiling: Callable[[], None]
    ) -> None:
        self._on_compiling = on_compiling
        self.line, their_line = multiprocessing.Pipe()
        self._ready = self._compiling = False
        self._process: Any
        if may_fork():
            start_numba()
            self._unsent = []
            self._process = multiprocessing.get_context("fork").Process(
                target=_serve, args=(their_line, payload, os.getpid(), backwards)
            )
        else:
            # The payload waits for the first unit, so that workers import side by side.
            self._unsent = [payload]
            # Unlike the standard library's, loky's does not run the caller's script again.
            self._process = loky.backend.get_context("loky").Process(
                target=_serve, args=(their_line, None, os.getpid(), backwards), env=ONE_THREAD
            )
        self._process.start()
        their_line.close()
        atexit.register(self.stop)  # or after a second Ctrl-C, Python would wait for it for good

    @property
    def is_alive(self) -> bool:
        return bool(self._process.is_alive())

    def start(self, job: Job[Any], unit: Unit) -> None:
        """Send the worker a job, without waiting for its answer."""
        with suppress(ConnectionError):  # `answer` tells of its death
            for message in (*self._unsent, (job, unit)):
                self.line.send_bytes(cloudpickle.dumps(message))
        self._unsent = []
        self._restart_clock()

    def _restart_clock(self) -> None:
        """Time the job from now on. The worker's own start and its compiling are on no clock."""
        is_working = self._ready and not self._compiling
        self._began = time.monotonic() if is_working else math.inf

    def _hear(self, news: _News) -> None:
        self._ready |= news is _News.READY
        self._compiling = news is _News.COMPILING
        self._restart_clock()
        if self._compiling:
            self._on_compiling()

    def answer(self, timeout: float) -> Any:
        """The job's answer, or why it is `Lost`. None while it still runs."""
        alive = self.is_alive  # asked first, since it may answer and then die
        try:
            while self.line.poll():
                message = self.line.recv()
                if not isinstance(message, _News):
                    return message
                self._hear(message)
        except (EOFError, OSError):
            return DIED
        if not alive:  # a child of its own holds the line open
            return DIED
        return timed_out(timeout) if time.monotonic() - self._began > timeout else None

    def stop(self) -> None:
        """Kill the worker with its children, and close the line."""
        if self.is_alive:
            kill_with_children(self._process.pid)
        self._process.join()
        self.line.close()
        atexit.unregister(self.stop)
