"""Arrays, sparse matrices and DataFrames in, a `Dataset` out.

`frames` turns them into samples, with the rows of several views matched by `alignment`, and the
columns picked by `column_finder` and typed by `columns`. `grams` does so for precomputed kernels.
`dataset` puts the tables through the guards, which see them as a `memory_table`. The estimators use
every column that they are given, so `suspects` only warns.
"""

from mklbench.data.in_memory.dataset import OPTIONS, make_dataset
from mklbench.data.in_memory.target import task_of

__all__ = ["OPTIONS", "make_dataset", "task_of"]
