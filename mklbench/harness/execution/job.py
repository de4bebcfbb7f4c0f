"""What an executor asks of a worker, and what stands for an answer that never came."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from mklbench.harness.execution.unit import Unit
from mklbench.harness.execution.worker import Worker

T = TypeVar("T")
Job = Callable[[Worker, Unit], T]  # a method of Worker; it never answers None


@dataclass(frozen=True)
class Lost:
    """What stands for the answer of a worker that died or hung."""

    reason: str


DIED = Lost("its worker died, perhaps for lack of memory")


def timed_out(seconds: float) -> Lost:
    return Lost(f"it ran for over {seconds:g} s; --unit-timeout sets that limit")
