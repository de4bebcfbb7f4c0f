"""Tunes the garbage collector, which at its defaults takes a fifth of the imports' time."""

import atexit
import gc

ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def collect_seldom() -> None:
    """Make garbage collection rare. Call it only in processes that mklbench itself has started."""
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or leaving would search every library's objects once more
