"""Users' files in, a `Dataset` out. Every fault is a one-line `InputError`.

A value is taken as written. What the files settle beyond doubt is done and said, and what is
ambiguous gets a message that names the option.

A file becomes a `RawTable` (files, formats, arrays, variables, delimited, layout, spanning,
header_option, plink, loading). Tables are joined on their ids (ids, linking, join), and their
columns become numbers (cells, target, features, leaks, matching). `dataset` and `new_data` put
these steps together.
"""

from mklbench.data.readers.dataset import read_dataset
from mklbench.data.readers.new_data import NewData, read_samples

__all__ = ["NewData", "read_dataset", "read_samples"]
