"""Lets kernels learn from the labels of one set of training rows."""

from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset
from mklbench.fitting.resources.clock import Shared
from mklbench.fitting.rows import plain_targets
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.functions import KernelFunction
from mklbench.kernels.kernel import Kernel, uncut
from mklbench.kernels.learning import Labelled, LearningFunction


class KernelLearner:
    """Gives each kernel as it is after learning from these rows, which it does on first use.

    It learns once, and every method that uses it is charged the time. `free` holds the
    (k, n) unpenalised terms.
    """

    def __init__(self, data: Dataset, weights: Array, free: Array, encoder: Encoder) -> None:
        self._data = data
        self._weights = weights
        self._free = free
        self._encoder = encoder
        self._learnt: dict[Kernel, Shared[KernelFunction]] = {}

    def __call__(self, kernel: Kernel) -> Kernel:
        function = kernel.function
        if not isinstance(function, LearningFunction) or kernel.leading == 0:
            return kernel
        whole = uncut(kernel)
        if whole not in self._learnt:
            self._learnt[whole] = Shared(lambda: self._learn(kernel, function))
        return replace(kernel, function=self._learnt[whole].use())

    def _learn(self, kernel: Kernel, function: LearningFunction) -> KernelFunction:
        """Run the hook on the rows that have weight, and have the kernel's view."""
        data = self._data
        counts = self._weights > 0
        lacking = self._encoder.lacking(data.samples, kernel.columns)
        rows = np.flatnonzero(counts if lacking is None else counts & ~lacking)
        if not len(rows):
            return function
        scaling = kernel.scaling or function.scaling
        samples = data.samples.take(rows)
        x = self._encoder.encode(samples, kernel.columns, scaling, function.takes_gaps)
        subjects = rows if data.clusters is None else data.clusters[rows]
        learnt = function.learn(Labelled(x, self._unexplained(rows), self._weights[rows], subjects))
        if not isinstance(learnt, KernelFunction):
            raise InputError(f"`learn` of {function.name} must return a kernel function")
        return learnt

    def _unexplained(self, rows: Array) -> Array:
        """(rows, outputs) The target less its weighted least-squares fit on the free terms."""
        y, free = plain_targets(self._data).T[rows], self._free.T[rows]
        roots = np.sqrt(self._weights[rows])[:, None]
        coefficients, *_ = np.linalg.lstsq(roots * free, roots * y)
        return np.asarray(y - free @ coefficients)
