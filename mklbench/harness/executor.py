"""Where units run. This has the interface and the local processes; cluster.py has Dask."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

import cloudpickle
import loky
import psutil

from mklbench.harness.unit import Kit, Record, Unit
from mklbench.harness.worker import Worker

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
DIED = "its worker died, perhaps for lack of memory"


class Executor(Protocol):
    def run(self, kit: Kit, units: Sequence[Unit]) -> Generator[tuple[Unit, Record], None, None]:
        """Yield every unit as it ends. A worker that dies or hangs gives a failed record."""


def timed_out(seconds: float) -> str:
    return f"it ran for over {seconds:g} s; --unit-timeout sets that limit"


_worker: Worker


def _start_worker(payload: bytes, parent: int) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does

    def follow_parent() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    _worker = Worker(cloudpickle.loads(payload))


def _run(unit: Unit) -> Record:
    return _worker.run(unit)


class _Slot:
    """One process in a pool of its own, so that its death touches no other unit."""

    def __init__(self, payload: bytes) -> None:
        self.payload, self.queue = payload, deque[Unit]()
        self._spawn()

    def _spawn(self) -> None:
        self.pool = loky.ProcessPoolExecutor(
            1, initializer=_start_worker, initargs=(self.payload, os.getpid()), env=ONE_THREAD
        )
        self.ready = self.pool.submit(int)

    def is_late(self, timeout: float) -> bool:
        if not self.ready.done():  # the worker's start is on no unit's clock
            self.began = time.monotonic()
        return time.monotonic() - self.began > timeout

    def start(self, unit: Unit) -> "Future[Record]":
        self.unit, self.began = unit, time.monotonic()
        try:
            future: Future[Record] = self.pool.submit(_run, unit)
        except loky.BrokenProcessPool:  # it died while idle
            self.restart()
            return self.start(unit)
        return future

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)

    def restart(self) -> None:
        self.stop()
        self._spawn()


class LocalExecutor:
    def __init__(self, jobs: int, timeout: float) -> None:
        self.jobs, self.timeout = jobs, timeout

    def run(self, kit: Kit, units: Sequence[Unit]) -> Generator[tuple[Unit, Record], None, None]:
        batches: dict[object, deque[Unit]] = {}
        for unit in units:
            batches.setdefault(unit.split, deque()).append(unit)
        fresh, payload = deque(batches.values()), cloudpickle.dumps(kit)
        slots = [_Slot(payload) for _ in range(min(self.jobs, len(units)))]
        running: dict[Future[Record], _Slot] = {}
        retried: set[Unit] = set()

        def feed(slot: _Slot) -> None:
            # A worker stays on one split, whose factors it holds, and at the end helps the others.
            if not slot.queue:
                slot.queue = fresh.popleft() if fresh else max((s.queue for s in slots), key=len)
            if slot.queue:
                running[slot.start(slot.queue.popleft())] = slot

        try:
            for slot in slots:
                feed(slot)
            while running:
                wait(running, 1, FIRST_COMPLETED)
                for future, slot in list(running.items()):
                    if not future.done() and not slot.is_late(self.timeout):
                        continue
                    unit, record = running.pop(future).unit, None
                    if future.done() and future.exception() is None:
                        record = future.result()
                    else:
                        reason = DIED if future.done() else timed_out(self.timeout)
                        slot.restart()
                        if reason == DIED and unit not in retried:
                            retried.add(unit)
                            slot.queue.appendleft(unit)
                        else:
                            record = unit.record(kit, "failed", reason)
                    feed(slot)
                    if record:
                        yield unit, record
        finally:
            for slot in slots:
                slot.stop()
