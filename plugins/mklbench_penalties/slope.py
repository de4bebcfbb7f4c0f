"""Group SLOPE, which penalises the largest components most, by weights from multiple testing."""

import cvxpy as cp
import numpy as np
from pydantic import Field
from scipy.special import ndtri

from mklbench import Components, Expression, Penalty, hookimpl


class Slope(Penalty):
    """sum_i w_i |f_(i)|_K, with the norms and the weights both in falling order"""

    name = "slope"
    display_name = "SLOPE"
    colour = "#117733"
    source = "Brzyski, Gossmann, Su and Bogdan 2019"

    q: float = Field(default=0.1, gt=0, le=1)  # a larger one makes the weights fall faster

    def weights(self, count: int) -> np.ndarray:
        """The normal quantiles of Benjamini and Hochberg's procedure at level q."""
        return np.asarray(ndtri(1 - self.q * np.arange(1, count + 1) / (2 * count)))

    def formula(self, f: Components) -> Expression:
        return cp.dotsort(f.rkhs, self.weights(len(f)))


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Slope]
