"""Arrays, sparse matrices and DataFrames in, a `Dataset` out."""

from mklbench.data.in_memory.dataset import OPTIONS, make_dataset, task_of

__all__ = ["OPTIONS", "make_dataset", "task_of"]
