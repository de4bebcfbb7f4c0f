"""Dictionaries: which kernels to put on which columns."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, Self

from mklbench.core.errors import InputError
from mklbench.core.settings import Named
from mklbench.data.dataset import Samples, Schema
from mklbench.kernels import special
from mklbench.kernels.functions import Gaussian, KernelFunction, Linear, Polynomial
from mklbench.kernels.kernel import Kernel


class Dictionary(Named):
    """A rule that says which kernels to put on a table's columns.

    A subclass sets `name` and implements `kernels`. Its annotated fields are its parameters.
    """

    @abstractmethod
    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        """Yield the kernels on the table's columns.

        Parameters
        ----------
        schema : Schema
            The table's columns, views and groups.

        Yields
        ------
        Kernel
            Each has a name of its own.
        """

    def text_kernels(self, schema: Schema) -> Iterator[Kernel]:
        """Yield the kernels on the text columns, which `kernels` does not see among the features.

        Parameters
        ----------
        schema : Schema
            The table's columns, of which `schema.texts` hold words or sequences.

        Yields
        ------
        Kernel
            By default, none. Each has a function that `takes_text`.
        """
        yield from ()

    def adapted(self, samples: Samples, schema: Schema) -> Self:
        """Suit the dictionary to the kind of values in a table. It never sees the target.

        Parameters
        ----------
        samples : Samples
            The rows to judge by.
        schema : Schema
            The table's columns, views and groups.

        Returns
        -------
        Dictionary
            By default, this one as it is.
        """
        return self

    def build(self, schema: Schema) -> tuple[Kernel, ...]:
        """List the kernels on the columns, and then those of the data's matrices.

        Parameters
        ----------
        schema : Schema
            The table's columns, views and groups.

        Returns
        -------
        tuple of Kernel

        Raises
        ------
        InputError
            If there is no kernel, or two have the same name.
        """
        plain = schema.without_text()
        on_columns = self.kernels(plain) if plain.features else ()
        kernels = (*on_columns, *self.text_kernels(schema), *special.on_matrices(schema))
        if not kernels and not schema.texts:  # `special.require_suited` names unused text
            raise InputError("there is no feature to put a kernel on")
        for name, count in Counter(kernel.name for kernel in kernels).items():
            if count > 1:
                raise InputError(
                    f"two kernels are called {name!r}; rename a column, view or matrix"
                )
        return kernels


def on_feature(schema: Schema, j: int, function: KernelFunction, suffix: str = "") -> Kernel:
    """Make the kernel of `function` on column j.

    A categorical column gets the kernel that is 1 for equal levels, and else 0. Its name says
    so, unless the function comes to the same.
    """
    column = schema.columns[j]
    name = column.full_name
    if column.levels:
        name += "" if function.takes_levels else " (equal levels)"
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
        smooth = Gaussian(width=1)
        return (on_feature(schema, j, smooth) for j in schema.features)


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
            # On a categorical column they all come to the same kernel, which is taken once.
            yield from dict.fromkeys(on_feature(schema, j, f, f" ({f.spec})") for f in functions)


class Repeated(Dictionary):
    """One function on each block (view, group or other feature), each feature, or all features

    Parameters
    ----------
    function : KernelFunction
        The function of every kernel, except that on a single categorical feature.
    on : {"blocks", "features", "all"}, default="blocks"
        Where to put a kernel. With "blocks", a function that compares whole rows takes the
        features that are in no view or group together.
    """

    name = "repeated"
    function: KernelFunction
    on: Literal["blocks", "features", "all"] = "blocks"

    def build(self, schema: Schema) -> tuple[Kernel, ...]:
        special.require_usable(self.function, schema, on_all=self.on == "all")
        return super().build(schema)

    def text_kernels(self, schema: Schema) -> Iterator[Kernel]:
        if self.function.takes_text:
            yield from special.on_text(schema, self.function)

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        if self.function.takes_text:
            return
        if self.on == "all":
            yield Kernel("all features", self.function, schema.features)
        elif self.on == "features":
            yield from (on_feature(schema, j, self.function) for j in schema.features)
        else:
            yield from self._on_blocks(schema)

    def _on_blocks(self, schema: Schema) -> Iterator[Kernel]:
        named, loose = blocks(schema)
        if not self.function.compares_rows:
            yield from (on_feature(schema, j, self.function) for j in loose)
        elif loose:
            yield Kernel("other features" if named else "all features", self.function, loose)
        for name, columns in named.items():
            yield Kernel(name, self.function, columns, view=name)
