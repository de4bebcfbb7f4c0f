"""Units on a Dask cluster. Workers need mklbench installed, but no shared disk and no MLflow."""

import threading
import uuid
from collections.abc import Generator, Sequence
from contextlib import suppress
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

_local = threading.local()


def _run(parcel: tuple[str, bytes], job: Job[T], unit: Unit, timeout: float) -> list[T] | str:
    """The answer in a list, or this worker's address if the unit hangs."""
    token, pickled = parcel
    if getattr(_local, "token", None) != token:
        payload, modules, code = cloudpickle.loads(pickled)
        if source_digest(modules) != code:
            raise RuntimeError("a worker has another version of mklbench or of a plugin")
        _local.token, _local.worker = token, Worker(payload)
    worker, done = _local.worker, list[T]()
    # A thread cannot be stopped, but it can be left behind.
    thread = threading.Thread(target=lambda: done.append(job(worker, unit)), daemon=True)
    thread.start()
    thread.join(timeout)
    if not done:
        _local.token = None
    return done or str(distributed.get_worker().address)


class DaskExecutor:
    def __init__(self, payload: WorkerPayload, address: str) -> None:
        try:
            self.client = distributed.Client(address, timeout=5, set_as_default=False)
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
        waiting, running = iter(enumerate(units)), dict[Any, Unit]()
        finished = distributed.as_completed(loop=self.client.loop)

        def submit(count: int) -> None:
            for place, unit in islice(waiting, count):
                future = self.client.submit(
                    _run, self.parcel, job, unit, timeout, pure=False, priority=-place
                )
                running[future] = unit
                finished.add(future)

        submit(WINDOW)
        for future in finished:
            unit = running.pop(future)
            submit(1)
            yield unit, self._answer(future, timeout)

    def _answer(self, future: Any, timeout: float) -> Any:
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
        if isinstance(result, list):
            return result[0]
        with suppress(ValueError, KeyError):  # only a worker with a nanny can be restarted
            self.client.restart_workers([result], timeout=30, raise_for_error=False)
        return timed_out(timeout)
