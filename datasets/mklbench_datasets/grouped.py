"""An additive truth that fills whole groups of kernels."""

from pydantic import Field

from mklbench import hookimpl
from mklbench_datasets.additive import AdditiveRegression


class GroupedEffects(AdditiveRegression):
    """Many weak smooth effects, which fill the first groups of features"""

    name = "grouped"
    M: int = Field(default=50, ge=1)
    sparsity: int = Field(default=10, ge=1)
    noise: float = Field(default=1.5, gt=0)
    group_size: int | None = Field(default=5, ge=1)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [GroupedEffects]
