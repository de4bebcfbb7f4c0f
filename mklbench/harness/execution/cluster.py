"""Units on a Dask cluster. Workers need mklbench installed, but no shared disk and no MLflow."""

import threading
import uuid
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import cloudpickle
import distributed

from mklbench.core.errors import InputError
from mklbench.harness.caching.code import source_digest
from mklbench.harness.caching.fingerprint import Fingerprint
from mklbench.harness.execution.job import DIED, Job, Lost, T, timed_out
from mklbench.harness.execution.unit import Unit, WorkerPayload
from mklbench.harness.execution.worker import Worker

WINDOW = 2000  # units known to the scheduler at a time
CONNECT_SECONDS = 5
RESTART_SECONDS = 30

_local = threading.local()  # on a Dask worker: its `Worker`, and the token of that one's payload


@dataclass(frozen=True)
class _Hung:
    """The answer of a Dask worker whose unit did not end in time."""

    address: str


def _worker_for(parcel: tuple[str, bytes]) -> Worker:
    """This thread's `Worker` for a study, which is made only when the study changes.

    The parcel holds a token that is unique to the study, and its pickled payload.
    """
    token, pickled = parcel
    if getattr(_local, "token", None) != token:
        payload, modules, code = cloudpickle.loads(pickled)
        if source_digest(modules) != code:
            raise RuntimeError("a worker has another version of mklbench or of a plugin")
        _local.worker = Worker(payload)
        _local.token = token
    worker: Worker = _local.worker
    return worker


def _run(parcel: tuple[str, bytes], job: Job[T], unit: Unit, timeout: float) -> T | _Hung:
    """Run a job on a Dask worker. Return its answer, or `_Hung` if it gave none in time."""
    worker = _worker_for(parcel)
    answers: list[T] = []
    # A thread cannot be stopped, but it can be left behind.
    thread = threading.Thread(target=lambda: answers.append(job(worker, unit)), daemon=True)
    thread.start()
    thread.join(timeout)
    if answers:
        return answers[0]
    _local.token = None  # the thread that is left behind keeps that worker
    return _Hung(str(distributed.get_worker().address))


class DaskExecutor:
    """Runs units on the workers of the Dask scheduler at this address."""

    def __init__(self, payload: WorkerPayload, address: str) -> None:
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"no Dask scheduler answers at {address}") from None
        methods = [study_method.method for study_method in payload.study_methods.values()]
        cases = [(case.design, case.model_spec) for case in payload.cases.values()]
        modules = Fingerprint(Worker, methods, cases, payload.metrics).modules
        pickled = cloudpickle.dumps((payload, modules, source_digest(modules)))
        # As a task and not scattered data, the scheduler can send it again after a worker dies.
        self.parcel = self.client.submit(tuple, [uuid.uuid4().hex, pickled], pure=False)

    def close(self) -> None:
        self.client.close()

    def run(
        self, job: Job[T], units: Sequence[Unit], timeout: float
    ) -> Generator[tuple[Unit, T | Lost], None, None]:
        """Run the job on every unit, and yield each with its answer as it ends."""
        waiting = enumerate(units)
        running: dict[Any, Unit] = {}  # by future
        finished = distributed.as_completed(loop=self.client.loop)

        def submit(count: int) -> None:
            for position, unit in islice(waiting, count):
                future = self.client.submit(
                    _run, self.parcel, job, unit, timeout, pure=False, priority=-position
                )
                running[future] = unit
                finished.add(future)

        submit(WINDOW)
        for future in finished:
            unit = running.pop(future)
            submit(1)
            yield unit, self._answer(future, timeout)

    def _answer(self, future: Any, timeout: float) -> Any:
        """A finished future's answer, or why it is `Lost`. A worker that hung is restarted."""
        try:
            result = future.result()
        except distributed.KilledWorker:
            return DIED
        except distributed.CancelledError:
            raise InputError(
                "the Dask scheduler was lost; run the command again to resume"
            ) from None
        except Exception as error:
            return Lost(f"{type(error).__name__}: {error}")
        if not isinstance(result, _Hung):
            return result
        with suppress(ValueError, KeyError):  # only a worker with a nanny can be restarted
            self.client.restart_workers(
                [result.address], timeout=RESTART_SECONDS, raise_for_error=False
            )
        return timed_out(timeout)
