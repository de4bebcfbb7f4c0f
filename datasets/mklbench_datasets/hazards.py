"""Censored times whose log hazard is a sparse sum of smooth effects."""

import numpy as np
from pydantic import Field

from mklbench import Array, hookimpl
from mklbench_datasets.additive import SHAPES, UniformFeatures


class SparseHazard(UniformFeatures):
    """Censored times, whose log hazard is a sum of a few smooth effects"""

    name = "sparse-hazard"
    task = "survival"
    short_curve = 0  # no theorem here is about Cox's loss

    noise: float = Field(default=1.0, gt=0)  # 1 over the standard deviation of the log hazard
    censoring: float = Field(default=0.4, gt=0)  # its rate, where the baseline hazard is 1

    def mean(self, x: Array) -> Array:
        effects = [SHAPES[j % len(SHAPES)](x[:, j]) for j in range(self.sparsity)]
        return np.asarray(np.sum(effects, axis=0) / (self.noise * np.sqrt(self.sparsity)))

    def follow_up(self, n: int, rng: np.random.Generator) -> Array:
        return rng.exponential(1 / self.censoring, n)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [SparseHazard]
