"""The threads of one fit.

BLAS gets one thread, since most matrices are small. Work on many rows is cut into blocks instead,
which a fit's threads share. The blocks do not depend on the number of threads, so no result does.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from math import ceil
from numbers import Integral
from typing import NamedTuple, TypeVar

from loky import cpu_count
from threadpoolctl import ThreadpoolController

from mklbench.core.errors import InputError

S = TypeVar("S")
T = TypeVar("T")

# The environment for processes that we start. Apple's BLAS cannot be limited once it is loaded.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
BLOCK_ROWS = 2048  # enough for BLAS to run at full speed


class _Pool(NamedTuple):
    executor: ThreadPoolExecutor
    size: int  # in threads


_controller = cache(ThreadpoolController)
# A thread of the pool has a context of its own, without the pool, and so never waits for it.
_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)


def one_thread() -> AbstractContextManager[object]:
    """A context in which BLAS and OpenMP use one thread."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1)
    return limit


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """A context in which `in_parallel` has so many threads. None is 1, and -1 is all cores."""
    is_count = isinstance(n_jobs, Integral) and n_jobs != 0
    if not (is_count or n_jobs is None):
        raise InputError(f"n_jobs is a number of threads, or -1 for all cores; got {n_jobs!r}")
    count = n_jobs or 1
    if count < 0:
        count = max(cpu_count() + 1 + count, 1)
    with one_thread(), ThreadPoolExecutor(count) as executor:
        token = _pool.set(_Pool(executor, count) if count > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def in_parallel(function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """Yield the function of each item, in their order. Only a few results wait at a time."""
    pool = _pool.get()
    if pool is None:
        yield from map(function, items)
        return
    running: deque[Future[T]] = deque()
    for item in items:
        running.append(pool.executor.submit(function, item))
        if len(running) > pool.size:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def row_blocks(n: int, most: int = BLOCK_ROWS) -> list[slice]:
    """Cut n rows into the fewest blocks of nearly equal size. There is always at least one."""
    count = max(ceil(n / most), 1)
    return [slice(n * k // count, n * (k + 1) // count) for k in range(count)]
