"""The sparse text format of LIBSVM and SVMlight."""

import io
import re

import numpy as np
from scipy import sparse

from mklbench.data.readers.formats.files import OPENING, parsing
from mklbench.data.readers.table import RawTable

SMALL_WIDTH = 1000  # up to this many features are all kept, however few of them a file mentions
# A label, perhaps a query id, pairs of index:value, and perhaps a comment.
_LINE = re.compile(r"^[-+\d.eE]+( +qid:\d+)?([ \t]+\d+:[-+\d.eE]+)+\s*(#.*)?$", re.M)


def is_libsvm(text: str) -> bool:
    """Whether an early line, or a very long first one, is a label and pairs of index:value."""
    return bool(_LINE.search(text[:OPENING]) or _LINE.match(text))


def read_libsvm(text: str, path: str) -> RawTable:
    """Read the file as the columns `label`, `feature 1`, `feature 2`, ..."""
    from sklearn.datasets import load_svmlight_file

    with parsing(path, "libsvm"):
        # Keeping the file's own indices gives a feature the same name in every file.
        matrix, target = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    mentioned = np.unique(matrix.indices)
    notes = []
    if matrix.shape[1] <= max(matrix.nnz, SMALL_WIDTH):
        kept = np.arange(0 if 0 in mentioned else 1, matrix.shape[1])
    else:  # a few bytes could otherwise ask for a billion columns
        kept = mentioned
        notes.append(f"left out the features that {path} never mentions")
    stored = (matrix.data, np.searchsorted(kept, matrix.indices), matrix.indptr)
    return RawTable(
        path,
        header=["label", *(f"feature {j}" for j in kept)],
        columns=[target, *[None] * len(kept)],
        block=sparse.csr_array(stored, (len(target), len(kept))).tocsc(),
        target=0,
        libsvm=True,
        notes=tuple(notes),
    )
