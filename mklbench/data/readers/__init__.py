"""Users' files in, a `Dataset` out. Every fault is a one-line `InputError`.

A value is taken as written. What the files settle beyond doubt is done and said, and what is
ambiguous gets a message that names the option.

1. `formats` parses a file, and `layout` finds the table among the cells of text or a sheet.
   `loading` does both for all of a source's files, and each becomes a `table.RawTable`.
2. `joining` brings the tables into one row order, by their ids. `grams` does so for Gram matrices.
3. `columns` makes the target and the features, through the guards that Python objects meet too.

`dataset` puts these steps together for training data, and `new_data` for a fitted model.
"""

from mklbench.data.readers.dataset import read_dataset
from mklbench.data.readers.new_data import NewData, read_samples

__all__ = ["NewData", "read_dataset", "read_samples"]
