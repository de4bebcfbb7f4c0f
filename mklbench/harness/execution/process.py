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

PARENT_POLL_SECONDS = 0.2


def may_fork() -> bool:
    """Whether a worker may be forked, and so share this process's imports and data.

    That is safe only on Linux, and only while no other thread could be holding a lock.
    """
    blas_has_one_thread = ONE_THREAD.items() <= os.environ.items()
    return sys.platform == "linux" and blas_has_one_thread and psutil.Process().num_threads() == 1


def _kill_with_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _follow_parent(parent: int) -> None:
    """Wait until the parent has gone, and then end this process."""
    while os.getppid() == parent and psutil.pid_exists(parent):
        time.sleep(PARENT_POLL_SECONDS)
    _kill_with_children(os.getpid())


def _serve(line: Connection, payload: WorkerPayload | None, parent: int, backwards: bool) -> None:
    """Run a worker: answer each job that comes down the line, until the parent has gone.

    If `payload` is None, the first message brings it. The worker sends None once it is ready.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    collect_seldom()
    threading.Thread(target=_follow_parent, args=(parent,), daemon=True).start()
    with suppress(EOFError, ConnectionError):  # the parent has gone
        try:
            worker = Worker(payload or line.recv(), backwards)
        except Exception as error:
            line.send(Lost(f"its worker could not start: {type(error).__name__}: {error}"))
            return
        line.send(None)  # it is ready
        while True:
            job, unit = line.recv()
            answer = job(worker, unit)
            with suppress(OSError):  # what a plugin has printed, since a worker ends by a kill
                print(end="", flush=True)
            line.send(answer)


class WorkerProcess:
    """The parent's handle on one worker, which runs one job at a time."""

    def __init__(self, payload: WorkerPayload, backwards: bool) -> None:
        self.line, their_line = multiprocessing.Pipe()
        self._ready = False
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
        # The worker's own start is on no unit's clock.
        self._began = time.monotonic() if self._ready else math.inf

    def answer(self, timeout: float) -> Any:
        """The job's answer, or why it is `Lost`. None while it still runs."""
        alive = self.is_alive  # asked first, since it may answer and then die
        try:
            while self.line.poll():
                message = self.line.recv()
                if message is not None:
                    return message
                self._ready = True  # which the worker says by None
                self._began = time.monotonic()
        except (EOFError, OSError):
            return DIED
        if not alive:  # a child of its own holds the line open
            return DIED
        return timed_out(timeout) if time.monotonic() - self._began > timeout else None

    def stop(self) -> None:
        """Kill the worker with its children, and close the line."""
        if self.is_alive:
            _kill_with_children(self._process.pid)
        self._process.join()
        self.line.close()
        atexit.unregister(self.stop)
