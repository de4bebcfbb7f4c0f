"""One local worker, in a process of its own, so that its death touches no other unit."""

import atexit
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import loky.backend
import psutil

from mklbench.core.compiled import start_numba
from mklbench.core.garbage import collect_seldom
from mklbench.core.threads import ONE_THREAD
from mklbench.harness.execution.job import DIED, Job, Lost, timed_out
from mklbench.harness.execution.unit import Unit, WorkerPayload
from mklbench.harness.execution.worker import Worker


def may_fork() -> bool:
    """A fork shares our imports and our data. It is safe if no other thread can hold a lock."""
    limited = ONE_THREAD.items() <= os.environ.items()
    return sys.platform == "linux" and limited and psutil.Process().num_threads() == 1


def _kill_with_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for member in (*(own := psutil.Process(pid)).children(recursive=True), own):
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _serve(line: Connection, payload: WorkerPayload | None, parent: int, backwards: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    collect_seldom()

    def follow_parent() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.2)
        _kill_with_children(os.getpid())

    threading.Thread(target=follow_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # the parent has gone
        try:
            worker = Worker(payload or line.recv(), backwards)
        except Exception as error:
            line.send(Lost(f"its worker could not start: {type(error).__name__}: {error}"))
            return
        line.send(None)
        while True:
            job, unit = line.recv()
            answer = job(worker, unit)
            with suppress(OSError):  # what a plugin has printed, since a worker ends by a kill
                print(end="", flush=True)
            line.send(answer)


class WorkerProcess:
    def __init__(self, payload: WorkerPayload, backwards: bool) -> None:
        forked, (self.line, theirs) = may_fork(), multiprocessing.Pipe()
        if forked:
            start_numba()
        # A kit that must be sent waits for the first unit, so that workers import side by side.
        self._unsent, self._ready = [] if forked else [payload], False
        arguments = theirs, payload if forked else None, os.getpid(), backwards
        self._process: Any = (
            multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
            if forked
            # Unlike the standard library's, loky's does not run the caller's script again.
            else loky.backend.get_context("loky").Process(
                target=_serve, args=arguments, env=ONE_THREAD
            )
        )
        self._process.start()
        theirs.close()
        atexit.register(self.stop)  # or after a second Ctrl-C, Python would wait for it for good

    @property
    def is_alive(self) -> bool:
        return bool(self._process.is_alive())

    def start(self, job: Job[Any], unit: Unit) -> None:
        with suppress(ConnectionError):  # `answer` tells of its death
            for message in (*self._unsent, (job, unit)):
                self.line.send_bytes(cloudpickle.dumps(message))
        # The worker's own start is on no unit's clock.
        self._unsent, self._began = [], time.monotonic() if self._ready else math.inf

    def answer(self, timeout: float) -> Any:
        """The job's, or why it is `Lost`; None while it runs."""
        alive = self.is_alive  # asked first, since it may answer and then die
        try:
            while self.line.poll():
                if (message := self.line.recv()) is not None:
                    return message
                self._ready, self._began = True, time.monotonic()
        except (EOFError, OSError):
            return DIED
        if not alive:  # a child of its own holds the line open
            return DIED
        return timed_out(timeout) if time.monotonic() - self._began > timeout else None

    def stop(self) -> None:
        if self.is_alive:
            _kill_with_children(self._process.pid)
        self._process.join()
        self.line.close()
        atexit.unregister(self.stop)
