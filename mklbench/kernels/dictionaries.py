"""Dictionaries: which kernels to put on which columns."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, Self

from mklbench.core.errors import InputError
from mklbench.core.settings import Named
from mklbench.data.dataset import Samples, Schema
from mklbench.kernels.functions import Gaussian, KernelFunction, Linear, Polynomial
from mklbench.kernels.kernel import Kernel


class Dictionary(Named):
    @abstractmethod
    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        """The kernels on the table's columns."""

    def adapted(self, samples: Samples, schema: Schema) -> Self:
        """The dictionary for values of this kind. It never sees the target."""
        return self

    def build(self, schema: Schema) -> tuple[Kernel, ...]:
        """`kernels`, then the Gram matrices."""
        grams = (Kernel(name, gram=m, view=name) for m, name in enumerate(schema.grams))
        kernels = (*(self.kernels(schema) if schema.features else ()), *grams)
        if not kernels:
            raise InputError("there is no feature to put a kernel on")
        repeated = [name for name, n in Counter(kernel.name for kernel in kernels).items() if n > 1]
        if repeated:
            raise InputError(
                f"two kernels are called {repeated[0]!r}; rename a column, view or matrix"
            )
        return kernels


def on_feature(schema: Schema, j: int, function: KernelFunction, suffix: str = "") -> Kernel:
    """A categorical column always gets the kernel that is 1 for equal levels, and else 0."""
    column, name = schema.columns[j], schema.columns[j].full_name
    if column.levels:
        return Kernel(name, Linear(), (j,), view=column.view)
    # Scaling one feature would change a linear kernel that is not normalised.
    raw = type(function) is Linear
    return Kernel(name + suffix, function, (j,), view=column.view, scaling="none" if raw else None)


def blocks(schema: Schema) -> tuple[dict[str, tuple[int, ...]], tuple[int, ...]]:
    """The named views and groups, and the features in none of them."""
    named = schema.views | schema.groups
    taken = {j for columns in named.values() for j in columns}
    return named, tuple(j for j in schema.features if j not in taken)


class Additive(Dictionary):
    """One smooth (Gaussian) kernel on each feature"""

    name = "additive"

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        return (on_feature(schema, j, Gaussian(width=1)) for j in schema.features)


class EachFeature(Dictionary):
    """As additive, but a view's features stand alone, and are selected one by one"""

    name = "each-feature"

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        return (replace(kernel, view="") for kernel in Additive().kernels(schema))


class SimpleMKL(Dictionary):
    """Ten Gaussians and three polynomials, on all features and on each one"""

    name = "simplemkl"

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        functions: list[KernelFunction] = [
            *(Gaussian(width=width) for width in (0.5, 1, 2, 5, 7, 10, 12, 15, 17, 20)),
            *(Polynomial(degree=degree) for degree in (1, 2, 3)),
        ]
        yield from (Kernel(f"all features ({f.spec})", f, schema.features) for f in functions)
        for j in schema.features:
            yield from dict.fromkeys(on_feature(schema, j, f, f" ({f.spec})") for f in functions)


class Repeated(Dictionary):
    """One function on each block (view, group or other feature), each feature, or all features"""

    name = "repeated"
    function: KernelFunction
    on: Literal["blocks", "features", "all"] = "blocks"

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        if self.on == "all":
            yield Kernel("all features", self.function, schema.features)
            return
        named, loose = blocks(schema) if self.on == "blocks" else ({}, schema.features)
        if not (self.function.compares_rows and self.on == "blocks"):
            yield from (on_feature(schema, j, self.function) for j in loose)
        elif loose:
            yield Kernel("other features" if named else "all features", self.function, loose)
        yield from (Kernel(name, self.function, named[name], view=name) for name in named)
