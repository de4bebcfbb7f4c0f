"""Fits use one thread: their matrices are small, and results then never depend on the count."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

# For processes of our own. Apple's BLAS cannot be limited once it is loaded.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _controller().limit(limits=1)
    return limit
