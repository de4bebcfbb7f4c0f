"""A kernel's eigenfunctions, as functions of any rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.kernels import matrices
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.kernel import Kernel


@dataclass(frozen=True, eq=False)
class Embedding:
    """A kernel's eigenfunctions at any rows: projection @ (the kernel at the anchors) - offset."""

    kernel: Kernel
    anchors: Any  # coded rows, dense or sparse, or positions in a Gram matrix
    projection: Array  # (functions, anchors)
    offset: Array  # (functions,)

    def __call__(self, samples: Samples, encoder: Encoder) -> Array:
        """(functions, n) Evaluate the functions at the samples."""
        if self.kernel.function is None:
            values = matrices.at_anchors(self.kernel, samples, self.anchors, encoder)
        elif self.projection.size:
            function = self.kernel.function
            is_sparse = sparse.issparse(self.anchors)
            values = samples.derived(
                (self.kernel, self.anchors, encoder),
                lambda: function(inputs_of(self.kernel, samples, encoder, is_sparse), self.anchors),
            )
        else:
            values = np.empty((len(samples), self.projection.shape[1]))
        functions = self.of_values(values)
        lacking = lacking_rows(self.kernel, samples, encoder)
        if lacking is not None:
            functions[:, lacking] = 0
        return functions

    def of_values(self, values: Array) -> Array:
        """(functions, n) The functions, from the kernel's (n, anchors) values."""
        functions: Array = self.projection.dot(values.T)
        functions -= self.offset[:, None]
        return functions

    def truncated(self, kernel: Kernel) -> "Embedding":
        """The embedding of the same kernel, with only its `kernel.leading` first functions."""
        kept = slice(kernel.leading)
        return Embedding(kernel, self.anchors, self.projection[kept], self.offset[kept])

    def combined(self, coefficients: Array) -> "Embedding":
        """The embedding whose functions are these (outputs, functions) combinations."""
        projection, offset = coefficients @ self.projection, coefficients @ self.offset
        return Embedding(self.kernel, self.anchors, projection, offset)


def inputs_of(kernel: Kernel, samples: Samples, encoder: Encoder, keep_sparse: bool) -> Any:
    """Code a kernel's columns as its function takes them."""
    assert kernel.function is not None
    if kernel.function.takes_text:
        return encoder.strings(samples, kernel.columns)
    encode = encoder.encode_sparse if keep_sparse else encoder.encode
    scaling = kernel.scaling or kernel.function.scaling
    return encode(samples, kernel.columns, scaling, kernel.function.takes_gaps)


def lacking_rows(kernel: Kernel, samples: Samples, encoder: Encoder) -> Array | None:
    """(n,) The rows that lack the kernel's view, matrix or text. Its component is zero on them."""
    if kernel.takes_text:
        is_empty = (encoder.strings(samples, kernel.columns) == "").all(axis=1)
        return np.asarray(is_empty) if is_empty.any() else None
    if kernel.function is not None:
        return encoder.lacking(samples, kernel.columns)
    names = kernel.needs or [kernel.view or kernel.name]
    marks = [samples.absent[name] for name in names if name in samples.absent]
    return np.asarray(np.any(marks, axis=0)) if marks else None
