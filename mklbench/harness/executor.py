"""Where units run. This has the interface and the local processes; cluster.py has Dask."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import cloudpickle
import loky
import psutil

from mklbench.core.garbage import collect_seldom
from mklbench.harness.unit import Kit, Unit
from mklbench.harness.worker import Worker

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# A worker grows by the factors that it keeps, which loky would take for a leak and restart it.
LOCAL_ENV = ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
T = TypeVar("T")
Job = Callable[[Worker, Unit], T]  # a method of Worker


@dataclass(frozen=True)
class Lost:
    """In place of the answer of a worker that died or hung."""

    reason: str


DIED = Lost("its worker died, perhaps for lack of memory")


def timed_out(seconds: float) -> Lost:
    return Lost(f"it ran for over {seconds:g} s; --unit-timeout sets that limit")


class Executor(Protocol):
    """Workers that hold one kit until they are closed."""

    def run(
        self, job: Job[T], units: Sequence[Unit], timeout: float
    ) -> Generator[tuple[Unit, T | Lost], None, None]:
        """Yield every unit as it ends."""

    def close(self) -> None: ...


_worker: Worker


def _start_worker(payload: bytes, parent: int, number: int) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does

    def follow_parent() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    # On a first run, workers that begin at opposite ends load what the other has compiled.
    _worker = Worker(cloudpickle.loads(payload), backwards=number % 2 == 1)


def _run(job: Job[T], unit: Unit) -> T:
    return job(_worker, unit)


class _Slot:
    """One process in a pool of its own, so that its death touches no other unit."""

    def __init__(self, payload: bytes, number: int) -> None:
        self.arguments, self.queue = (payload, os.getpid(), number), deque[Unit]()
        self._spawn()

    def _spawn(self) -> None:
        self.pool = loky.ProcessPoolExecutor(1, initializer=collect_seldom, env=LOCAL_ENV)
        self.ready = self.pool.submit(_start_worker, *self.arguments)

    def is_late(self, timeout: float) -> bool:
        if not self.ready.done():  # the worker's start is on no unit's clock
            self.began = time.monotonic()
        return time.monotonic() - self.began > timeout

    def start(self, job: Job[Any], unit: Unit) -> "Future[Any]":
        self.unit, self.began = unit, time.monotonic()
        try:
            future: Future[Any] = self.pool.submit(_run, job, unit)
        except loky.BrokenProcessPool:  # it died while idle
            self.restart()
            return self.start(job, unit)
        return future

    def fate(self) -> Lost:
        """Why a unit has raised an error, which it does not do by itself."""
        error = self.ready.exception()
        if error is None or isinstance(error, loky.BrokenProcessPool):
            return DIED
        return Lost(f"its worker could not start: {type(error).__name__}: {error}")

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)

    def restart(self) -> None:
        self.stop()
        self._spawn()


class LocalExecutor:
    def __init__(self, kit: Kit, jobs: int) -> None:
        self.kit, self.jobs, self.slots = kit, jobs, list[_Slot]()

    def close(self) -> None:
        while self.slots:
            self.slots.pop().stop()

    def run(
        self, job: Job[T], units: Sequence[Unit], timeout: float
    ) -> Generator[tuple[Unit, T | Lost], None, None]:
        if units and not self.slots:
            payload = cloudpickle.dumps(self.kit)
            self.slots.extend(_Slot(payload, number) for number in range(self.jobs))
        batches: dict[object, deque[Unit]] = {}
        for unit in units:
            batches.setdefault(unit.split, deque()).append(unit)
        fresh, retried = deque(batches.values()), set[Unit]()
        running: dict[Future[T], _Slot] = {}

        def feed(slot: _Slot) -> None:
            # A worker stays on one split, whose factors it holds, and at the end helps the others.
            if not slot.queue:
                queues = (other.queue for other in self.slots)
                slot.queue = fresh.popleft() if fresh else max(queues, key=len)
            if slot.queue:
                running[slot.start(job, slot.queue.popleft())] = slot

        for slot in self.slots:
            feed(slot)
        while running:
            wait(running, 1, FIRST_COMPLETED)
            for future, slot in list(running.items()):
                if not future.done() and not slot.is_late(timeout):
                    continue
                unit = running.pop(future).unit
                answer: T | Lost
                if future.done() and future.exception() is None:
                    answer = future.result()
                else:
                    answer = slot.fate() if future.done() else timed_out(timeout)
                    slot.restart()
                if again := answer is DIED and unit not in retried:
                    retried.add(unit)
                    slot.queue.appendleft(unit)
                feed(slot)
                if not again:
                    yield unit, answer
