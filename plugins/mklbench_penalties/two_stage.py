"""Methods that first learn a weight for each kernel, and then fit the weighted sum."""

import cvxpy as cp
import numpy as np

from mklbench import Components, Expression, Penalty


class TwoStage(Penalty):
    """A ridge on the sum of the kernels, with weights that a subclass learns in `adapt`.

    `adapt` returns the square roots of those weights, as the kernels' scales.
    """

    def formula(self, f: Components) -> Expression:
        return cp.square(f.rkhs)

    def kernel_weights(self, norms: np.ndarray) -> np.ndarray:
        return np.ones(len(norms))  # of the scaled kernels
