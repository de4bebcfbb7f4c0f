"""The two simulations of Zhao and Liu: correlated features, of which two matter."""

import numpy as np
from pydantic import Field

from mklbench import Array, Design, hookimpl

MEAN_LABEL = 0.8  # the size of E[y | x] when 10% of labels are flipped


class ZhaoLiuA(Design):
    """Zhao and Liu's sign(sin(2 pi (x1 - 0.2)) - 20 (x2 - 0.5)^3), with 10% of labels flipped"""

    name = "zhao-liu-a"
    task = "classification"
    loss: str | None = "hinge"
    n: int = Field(default=100, ge=10)
    M: int = Field(default=25, ge=2)

    def inputs(self, n: int, rng: np.random.Generator) -> Array:
        """Draw features in [0, 1], which are correlated through a term that they all share."""
        return (rng.random((n, self.M)) + rng.random((n, 1))) / 2

    def signal(self, x: Array) -> Array:
        return np.asarray(np.sin(2 * np.pi * (x[:, 0] - 0.2)) - 20 * (x[:, 1] - 0.5) ** 3)

    def mean(self, x: Array) -> Array:
        return np.where(self.signal(x) > 0, MEAN_LABEL, -MEAN_LABEL)

    def support(self) -> Array:
        return np.arange(self.M) < 2


class ZhaoLiuB(ZhaoLiuA):
    """Zhao and Liu's sign((x1 - 0.5)^2 + (x2 - 0.5)^2 - 0.08), with 10% of labels flipped"""

    name = "zhao-liu-b"

    def signal(self, x: Array) -> Array:
        return np.asarray((x[:, 0] - 0.5) ** 2 + (x[:, 1] - 0.5) ** 2 - 0.08)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [ZhaoLiuA, ZhaoLiuB]
