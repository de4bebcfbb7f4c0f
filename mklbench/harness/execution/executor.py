"""Where units run. This has the interface and the local processes; cluster.py has Dask."""

from collections import deque
from collections.abc import Generator, Sequence
from multiprocessing.connection import wait
from typing import Any, Protocol

from mklbench.harness.execution.job import DIED, Job, Lost, T
from mklbench.harness.execution.process import WorkerProcess
from mklbench.harness.execution.unit import Unit, WorkerPayload


class Executor(Protocol):
    """Workers that hold one kit until they are closed."""

    def run(
        self, job: Job[T], units: Sequence[Unit], timeout: float
    ) -> Generator[tuple[Unit, T | Lost], None, None]:
        """Yield every unit as it ends."""

    def close(self) -> None: ...


class _Slot:
    """A worker, replaced whenever it is lost, and the units that wait for it."""

    def __init__(self, payload: WorkerPayload, number: int) -> None:
        # Workers that begin at opposite ends repeat less of each other's preparation: compiling
        # on a first run, and the constants and the oracle of a dataset's learning curves.
        self.payload, self.backwards, self.queue = payload, number % 2 == 1, deque[Unit]()
        self.process = WorkerProcess(payload, self.backwards)

    def start(self, job: Job[Any], unit: Unit) -> None:
        if not self.process.is_alive:
            self.process.stop()
            self.process = WorkerProcess(self.payload, self.backwards)
        self.process.start(job, unit)


def _by_dataset_and_split(units: Sequence[Unit]) -> deque[deque[deque[Unit]]]:
    """Each dataset has the points of its curves last."""
    datasets: dict[str, dict[object, deque[Unit]]] = {unit.dataset: {} for unit in units}
    for unit in sorted(units, key=lambda unit: unit.size is not None):
        datasets[unit.dataset].setdefault(unit.split, deque()).append(unit)
    return deque(deque(splits.values()) for splits in datasets.values())


class LocalExecutor:
    def __init__(self, payload: WorkerPayload, jobs: int) -> None:
        self.payload, self.jobs, self.slots = payload, jobs, list[_Slot]()

    def close(self) -> None:
        while self.slots:
            self.slots.pop().process.stop()

    def run(
        self, job: Job[T], units: Sequence[Unit], timeout: float
    ) -> Generator[tuple[Unit, T | Lost], None, None]:
        """The first call starts the workers, even for no units: later there may be threads."""
        self.slots.extend(
            _Slot(self.payload, number) for number in range(len(self.slots), self.jobs)
        )
        fresh, retried, running = _by_dataset_and_split(units), set[Unit](), dict[_Slot, Unit]()

        def feed(slot: _Slot) -> None:
            # A worker stays on one split, whose factors it holds, and at the end helps the others.
            if not slot.queue and fresh:
                slot.queue = fresh[0].pop() if slot.backwards else fresh[0].popleft()
                if not fresh[0]:
                    fresh.popleft()
            elif not slot.queue:
                slot.queue = max((other.queue for other in self.slots), key=len)
            if slot.queue:
                running[slot] = slot.queue.popleft()
                slot.start(job, running[slot])

        for slot in self.slots:
            feed(slot)
        while running:
            wait([slot.process.line for slot in running], 1)
            for slot in list(running):
                if (answer := slot.process.answer(timeout)) is None:
                    continue
                unit = running.pop(slot)
                if isinstance(answer, Lost):
                    slot.process.stop()
                if again := answer is DIED and unit not in retried:
                    retried.add(unit)
                    slot.queue.appendleft(unit)
                feed(slot)
                if not again:
                    yield unit, answer
