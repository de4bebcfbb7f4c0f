"""Where units run. This has the interface and the local processes; cluster.py has Dask."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from functools import cache, partial
from multiprocessing.connection import wait
from typing import Any, Protocol

from mklbench.harness.execution.job import DIED, Job, Lost, T
from mklbench.harness.execution.process import WorkerProcess
from mklbench.harness.execution.unit import Unit, WorkerPayload

POLL_SECONDS = 1  # between two looks for a worker that has hung


class Executor(Protocol):
    """Workers that hold one payload until they are closed."""

    def run(
        self, job: Job[T], units: Sequence[Unit], timeout: float
    ) -> Generator[tuple[Unit, T | Lost], None, None]:
        """Run the job on every unit, and yield each with its answer as it ends."""

    def close(self) -> None:
        """Let the workers go."""


class _Lane:
    """A worker, replaced whenever it is lost, and the units that wait for it."""

    def __init__(
        self, payload: WorkerPayload, number: int, on_compiling: Callable[[], None]
    ) -> None:
        # Workers that begin at opposite ends repeat less of each other's preparation: compiling
        # on a first run, and the constants and the oracle of a dataset's learning curves.
        self.backwards = number % 2 == 1
        self.queue = deque[Unit]()
        self._new_process = partial(WorkerProcess, payload, self.backwards, on_compiling)
        self.process = self._new_process()

    def start(self, job: Job[Any], unit: Unit) -> None:
        """Start a job on the unit, in a new process if the last one has died."""
        if not self.process.is_alive:
            self.process.stop()
            self.process = self._new_process()
        self.process.start(job, unit)


class _Backlog:
    """The units that no lane has taken, by dataset and then by split."""

    def __init__(self, units: Sequence[Unit]) -> None:
        # Listed before the sort, so that the datasets keep their order.
        datasets: dict[str, dict[object, deque[Unit]]] = {unit.dataset: {} for unit in units}
        curves_last = sorted(units, key=lambda unit: unit.size is not None)
        for unit in curves_last:
            datasets[unit.dataset].setdefault(unit.split, deque()).append(unit)
        self._datasets = deque(deque(splits.values()) for splits in datasets.values())

    def __bool__(self) -> bool:
        return bool(self._datasets)

    def take_split(self, backwards: bool) -> deque[Unit]:
        """Remove and return the units of one split: the first dataset's first, or its last."""
        splits = self._datasets[0]
        units = splits.pop() if backwards else splits.popleft()
        if not splits:
            self._datasets.popleft()
        return units


class LocalExecutor:
    """Runs units in `jobs` processes on this machine. A unit whose worker dies gets one retry.

    `on_compiling` is called once, if any of the workers has to compile.
    """

    def __init__(
        self, payload: WorkerPayload, jobs: int, on_compiling: Callable[[], None] = lambda: None
    ) -> None:
        self.payload = payload
        self.jobs = jobs
        self._on_compiling = cache(on_compiling)
        self._lanes: list[_Lane] = []

    def close(self) -> None:
        while self._lanes:
            self._lanes.pop().process.stop()

    def run(
        self, job: Job[T], units: Sequence[Unit], timeout: float
    ) -> Generator[tuple[Unit, T | Lost], None, None]:
        """Run the job on every unit, and yield each with its answer as it ends.

        The first call starts the workers even for no units, since later threads may bar a fork.
        """
        for number in range(len(self._lanes), self.jobs):
            self._lanes.append(_Lane(self.payload, number, self._on_compiling))
        backlog = _Backlog(units)
        running: dict[_Lane, Unit] = {}
        retried: set[Unit] = set()

        def feed(lane: _Lane) -> None:
            """Start the lane's next unit, if any is left."""
            if not lane.queue:
                lane.queue = self._next_queue(lane, backlog)
            if lane.queue:
                running[lane] = lane.queue.popleft()
                lane.start(job, running[lane])

        for lane in self._lanes:
            feed(lane)
        while running:
            wait([lane.process.line for lane in running], POLL_SECONDS)
            for lane in list(running):
                answer = lane.process.answer(timeout)
                if answer is None:
                    continue
                unit = running.pop(lane)
                if isinstance(answer, Lost):
                    lane.process.stop()
                retry = answer is DIED and unit not in retried
                if retry:
                    retried.add(unit)
                    lane.queue.appendleft(unit)
                feed(lane)  # first, so that it works while the caller stores the answer
                if not retry:
                    yield unit, answer

    def _next_queue(self, lane: _Lane, backlog: _Backlog) -> deque[Unit]:
        """The units for a lane that has none left.

        They are a whole split, whose factors the worker then makes only once. When the backlog is
        empty, the lane shares the longest queue of any other.
        """
        if backlog:
            return backlog.take_split(lane.backwards)
        return max((other.queue for other in self._lanes), key=len)
