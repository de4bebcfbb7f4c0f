"""An additive truth that fills whole groups of kernels."""

from collections.abc import Iterator

from pydantic import Field

from mklbench import Dictionary, Gaussian, InputError, Kernel, Schema, hookimpl
from mklbench_datasets.additive import AdditiveRegression


class Windows(Dictionary):
    """A Gaussian on each feature, in groups of neighbouring features"""

    name = "windows"
    size: int = Field(default=5, ge=1)
    overlap: int = Field(default=0, ge=0)  # features that a group shares with the next

    def model_post_init(self, context: object) -> None:
        if self.overlap >= self.size:
            raise InputError(f"groups of {self.size} cannot overlap by {self.overlap}")

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        starts = range(0, max(len(schema.features) - self.overlap, 1), self.size - self.overlap)
        for place, j in enumerate(schema.features):
            groups = tuple(f"from {k + 1}" for k in starts if k <= place < k + self.size)
            yield Kernel(schema.columns[j].full_name, Gaussian(), (j,), groups=groups)


class GroupedEffects(AdditiveRegression):
    """Many weak smooth effects, which fill the first groups of features"""

    name = "grouped"
    M: int = Field(default=50, ge=1)
    sparsity: int = Field(default=10, ge=1)
    noise: float = Field(default=1.5, gt=0)
    group_size: int = Field(default=5, ge=1)
    overlap: int = Field(default=0, ge=0)

    def dictionary(self) -> Dictionary:
        return Windows(size=self.group_size, overlap=self.overlap)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [GroupedEffects]


@hookimpl
def mklbench_kernels() -> list[type]:
    return [Windows]
