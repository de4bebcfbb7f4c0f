"""Fits use one thread: their matrices are small, and results then never depend on the count."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

# The environment for processes that we start. Apple's BLAS cannot be limited once it is loaded.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """A context in which BLAS and OpenMP use one thread."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1)
    return limit
