"""Users' files in, a `Dataset` out. Every fault is a one-line `InputError`.

A file becomes a `Table` (formats, delimited, layout), tables are joined on their ids (ids, join),
and their columns become numbers (cells, target, features).
"""

from mklbench.data.readers.dataset import read_dataset
from mklbench.data.readers.new_data import NewData, read_samples

__all__ = ["NewData", "read_dataset", "read_samples"]
