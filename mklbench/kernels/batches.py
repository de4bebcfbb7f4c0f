"""Neighbouring kernels that put one function on single numeric columns, and so share their work.

A wide table has thousands of them. Each takes so little arithmetic that, one at a time, the calls
would cost more.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.kernels.cholesky import LowRank, LowRanks, greedy_choleskys
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.functions import Gaussian, KernelFunction, Scaling
from mklbench.kernels.kernel import Kernel

BATCH_CELLS = 20_000  # few enough for a batch's factors to stay in the processor's cache
FEWEST_TOGETHER = 3  # fewer kernels are factored faster one by one
BY_COLUMN = ("standard", "range", "tamed", "none")  # the scalings that ignore the other columns


class Likeness(NamedTuple):
    """What the kernels of a batch have in common."""

    function: KernelFunction
    scaling: Scaling


class Batch(NamedTuple):
    """Neighbouring kernels. Without a likeness there is only one, which may be of any kind."""

    span: slice  # their positions
    likeness: Likeness | None


def batches(kernels: Sequence[Kernel], samples: Samples, encoder: Encoder) -> Iterator[Batch]:
    """Divide the kernels into batches, in their order."""
    is_plain = (encoder.levels == 0) & ~encoder.has_gaps
    is_plain &= ~np.isin(encoder.views, list(samples.absent))
    most = max(BATCH_CELLS // max(len(samples), 1), 1)
    start = 0
    for likeness, run in groupby(kernels, lambda kernel: _likeness(kernel, is_plain)):
        end = start + len(list(run))
        size = most if likeness else 1
        for first in range(start, end, size):
            yield Batch(slice(first, min(first + size, end)), likeness)
        start = end


def _likeness(kernel: Kernel, is_plain: Array) -> Likeness | None:
    """The kernel's function and scaling, if it has one column, and `is_plain` marks that."""
    function = kernel.function
    if function is None or function.takes_text or kernel.leading == 0:
        return None
    scaling = kernel.scaling or function.scaling
    if len(kernel.columns) != 1 or not is_plain[kernel.columns[0]] or scaling not in BY_COLUMN:
        return None
    return Likeness(function, scaling)


def coded(kernels: Sequence[Kernel], scaling: Scaling, samples: Samples, encoder: Encoder) -> Array:
    """(kernels, n, 1) The input of each kernel of a batch."""
    columns = tuple(kernel.columns[0] for kernel in kernels)
    return np.ascontiguousarray(encoder.encode(samples, columns, scaling).T)[:, :, None]


def low_ranks(
    function: KernelFunction, inputs: Array, tol: float, max_rank: int
) -> LowRanks | None:
    """Factor the function's Gram matrix on each of the (kernels, n, 1) inputs.

    Returns None if the kernels had better be factored one by one.
    """
    if len(inputs) < FEWEST_TOGETHER:
        return None
    if type(function) is Gaussian:  # a subclass may be another function
        return _of_differences(function, inputs, tol, max_rank)
    found = [function.factor(x, tol, max_rank) for x in inputs]
    factors = [factor for factor in found if isinstance(factor, LowRank)]
    return LowRanks.of(factors) if len(factors) == len(found) else None


def _of_differences(function: KernelFunction, inputs: Array, tol: float, max_rank: int) -> LowRanks:
    """Factor a smooth function of x - z, one call of which serves the inputs of all kernels."""
    values = inputs[:, :, 0]
    each = np.arange(len(values))
    origin = np.zeros((1, 1))

    def columns(pivots: Array) -> Array:
        differences = values - values[each, pivots, None]
        return function(differences.reshape(-1, 1), origin).reshape(values.shape)

    found = greedy_choleskys(columns, np.ones(values.shape), tol, max_rank)
    return found._replace(anchors=[x[pivots] for x, pivots in zip(inputs, found.anchors)])
