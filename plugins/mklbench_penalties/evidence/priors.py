"""The prior on the variances, which acts only where the marginal likelihood alone would overfit.

That is where kernels are many for the rows, and where classes can be separated, since the
likelihood then grows without end. The kernels on one feature are a *family*, as are the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mklbench import Array, Kernel

JOINT, SINGLE, SUBJECTS = range(3)  # the families
ROWS_PER_KERNEL = 20  # a family with so many rows for each of its kernels is not pooled
POOLING = 5.0  # the precision of a log variance, for each further kernel per row
# For classes, by family: the variance of the log-odds beyond which the prior begins to resist.
CEILINGS = np.array([6.0, 1.0, 6.0])
RESISTANCE = 0.5  # the precision of a log variance above its ceiling


@dataclass(frozen=True, eq=False)
class Prior:
    """Pulls each family's log variances towards their mean, and holds them under ceilings."""

    families: Array  # (M,) integers
    pooling: Array  # (M,) precisions, equal within a family
    ceilings: Array  # (M,) logarithms
    resistance: float

    @classmethod
    def of(cls, families: Array, n_rows: int, is_classes: bool, strength: float) -> "Prior":
        """The prior for effects of these families on so many rows. A `strength` of 0 is none."""
        counts = np.bincount(families)[families]
        pooling = POOLING * np.maximum(counts / n_rows - 1 / ROWS_PER_KERNEL, 0)
        resistance = RESISTANCE if is_classes else 0.0
        ceilings = np.log(CEILINGS[families] / counts)
        return cls(families, strength * pooling, ceilings, strength * resistance)

    def pulls(self, logs: Array) -> Array:
        """(M,) The slopes that pooling adds. They are linear, so this is its curvature too."""
        means = np.bincount(self.families, logs) / np.maximum(np.bincount(self.families), 1)
        return np.asarray(self.pooling * (logs - means[self.families]))

    def bends(self, logs: Array) -> Array:
        """(M,) The curvature that the ceilings add."""
        return np.where(logs >= self.ceilings, self.resistance, 0.0)

    def slopes(self, logs: Array) -> Array:
        """(M,) The gradient of minus the log of its density."""
        return np.asarray(self.pulls(logs) + self.bends(logs) * (logs - self.ceilings))


def families_of(kernels: Sequence[Kernel], n_effects: int) -> Array:
    """(effects,) The family of each kernel, and then that of any effect of subjects."""
    of_kernels = [SINGLE if len(kernel.columns) == 1 else JOINT for kernel in kernels]
    return np.array(of_kernels + [SUBJECTS] * (n_effects - len(kernels)))
