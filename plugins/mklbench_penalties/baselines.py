"""What one would do without MKL. Each is tuned by the same protocol as the penalties."""

from typing import Self

import cvxpy as cp
from pydantic import Field

from mklbench import (
    Baseline,
    Components,
    Expression,
    Gaussian,
    Kernel,
    Linear,
    Penalty,
    Schema,
    UnsupportedError,
    hookimpl,
)


def features(schema: Schema) -> tuple[int, ...]:
    """The positions of the data's features, of which there must be some."""
    if not schema.features:
        raise UnsupportedError("it needs features, and the data has only Gram matrices")
    return schema.features


class Ridge(Baseline):
    """sum_m |f_m|_K^2, which is an SVM or kernel ridge on the sum of the kernels that it fits"""

    def formula(self, f: Components) -> Expression:
        return cp.square(f.rkhs)


class Uniform(Ridge):
    """An SVM or kernel ridge on the sum of the kernels"""

    name = "uniform"
    display_name = "Uniform sum"
    colour = "#707070"
    by_default = True


class BestSingle(Ridge):
    """An SVM or kernel ridge on the one kernel that tunes best"""

    name = "best-single"
    display_name = "Best single"
    colour = "#5F8296"

    kernel: int = Field(default=0, ge=0)  # its position in the dictionary

    def variants(self, kernels: tuple[Kernel, ...]) -> list[Self]:
        if "kernel" in self.given:
            return [self]
        return [self.but(kernel=m) for m in range(len(kernels))]

    def space(self, kernels: tuple[Kernel, ...], schema: Schema) -> tuple[Kernel, ...]:
        return (kernels[self.kernel],)


class TunedGaussian(Ridge):
    """An SVM or kernel ridge on one Gaussian kernel of tuned width"""

    name = "gaussian"
    display_name = "One Gaussian"
    colour = "#A0A0A0"
    by_default = True
    grid = {"width": (0.125, 0.25, 0.5, 1.0, 2.0)}

    width: float = Field(default=1.0, gt=0)  # times the root of the number of features

    def space(self, kernels: tuple[Kernel, ...], schema: Schema) -> tuple[Kernel, ...]:
        columns = features(schema)
        gaussian = Gaussian(width=self.width * len(columns) ** 0.5)
        return (Kernel("Gaussian", gaussian, columns),)


class LinearL1(Baseline):
    """The linear L1-SVM, or the lasso"""

    name = "linear-l1"
    display_name = "Linear L1"
    colour = "#B8A58C"

    def space(self, kernels: tuple[Kernel, ...], schema: Schema) -> tuple[Kernel, ...]:
        return tuple(Kernel(schema.columns[j].full_name, Linear(), (j,)) for j in features(schema))

    def formula(self, f: Components) -> Expression:
        return f.rkhs


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Uniform, BestSingle, TunedGaussian, LinearL1]
