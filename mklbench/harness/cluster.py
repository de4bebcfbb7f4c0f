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
from mklbench.harness.executor import DIED, timed_out
from mklbench.harness.fingerprint import kit_code
from mklbench.harness.unit import Kit, Record, Unit
from mklbench.harness.worker import Worker

WINDOW = 2000  # units known to the scheduler at a time

_local = threading.local()


def _run(payload: tuple[str, bytes], unit: Unit, timeout: float) -> Record | str:
    """The record, or this worker's address if the unit hangs."""
    token, pickled = payload
    if getattr(_local, "token", None) != token:
        kit, code = cloudpickle.loads(pickled)
        if kit_code(kit) != code:
            raise RuntimeError("a worker has another version of mklbench or of a plugin")
        _local.token, _local.worker = token, Worker(kit)
    worker, done = _local.worker, list[Record]()
    # A thread cannot be stopped, but it can be left behind.
    thread = threading.Thread(target=lambda: done.append(worker.run(unit)), daemon=True)
    thread.start()
    thread.join(timeout)
    if not done:
        _local.token = None
    return done[0] if done else str(distributed.get_worker().address)


class DaskExecutor:
    def __init__(self, address: str, timeout: float) -> None:
        self.timeout = timeout
        try:
            self.client = distributed.Client(address, timeout=5, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"no Dask scheduler answers at {address}") from None

    def run(self, kit: Kit, units: Sequence[Unit]) -> Generator[tuple[Unit, Record], None, None]:
        client, waiting = self.client, iter(enumerate(units))
        # As a task and not scattered data, the scheduler can send it again after a worker dies.
        payload = client.submit(
            tuple, [uuid.uuid4().hex, cloudpickle.dumps((kit, kit_code(kit)))], pure=False
        )
        running: dict[Any, Unit] = {}
        finished = distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for place, unit in islice(waiting, count):
                future = client.submit(
                    _run, payload, unit, self.timeout, pure=False, priority=-place
                )
                running[future] = unit
                finished.add(future)

        with client:
            submit(WINDOW)
            for future in finished:
                unit = running.pop(future)
                submit(1)
                yield unit, self._record(kit, unit, future)

    def _record(self, kit: Kit, unit: Unit, future: Any) -> Record:
        try:
            result: Record | str = future.result()
        except distributed.KilledWorker:
            return unit.record(kit, "failed", DIED)
        except distributed.CancelledError:
            raise InputError(
                "the Dask scheduler was lost; run the command again to resume"
            ) from None
        except Exception as error:
            return unit.record(kit, "failed", f"{type(error).__name__}: {error}")
        if isinstance(result, dict):
            return result
        with suppress(ValueError, KeyError):  # only a worker with a nanny can be restarted
            self.client.restart_workers([result], timeout=30, raise_for_error=False)
        return unit.record(kit, "failed", timed_out(self.timeout))
