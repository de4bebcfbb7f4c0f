"""The kernels of text columns and of the data's matrices, and whether they suit the data."""

from collections.abc import Iterator, Sequence

from mklbench.core.errors import UnsupportedError
from mklbench.core.wording import some
from mklbench.data.dataset import Schema
from mklbench.kernels.functions import KernelFunction
from mklbench.kernels.kernel import Kernel

# The width and the power of each kernel of a matrix of distances. As on features, the wide one is
# nearly linear, and the sharp one is a Laplacian, which does not just memorise.
DECAYS = {"wide": (3.0, 2), "medium": (1.0, 2), "sharp": (0.5, 1)}


def on_text(schema: Schema, function: KernelFunction) -> Iterator[Kernel]:
    """Yield the kernels of a function of strings on each text column."""
    for j in schema.texts:
        column = schema.columns[j]
        for label, variant in function.on_text(column.text).items():
            name = f"{column.full_name} ({label})" if label else column.full_name
            yield Kernel(name, variant, (j,), view=column.view)


def on_matrices(schema: Schema) -> Iterator[Kernel]:
    """Yield each Gram matrix, several widths of each matrix of distances, and pairs' products."""
    for m, name in enumerate(schema.grams):
        if name not in schema.distances:
            yield Kernel(name, gram=m, view=name)
            continue
        for label, decay in DECAYS.items():
            yield Kernel(f"{name} ({label})", gram=m, view=name, decay=decay)
    for one, other in schema.crossed:
        name = f"{one} x {other}"
        first, second = schema.grams.index(one), schema.grams.index(other)
        medium = DECAYS["medium"] if {one, other} & set(schema.distances) else None
        yield Kernel(name, gram=first, view=name, decay=medium, times=second, needs=(one, other))


def require_usable(function: KernelFunction, schema: Schema, on_all: bool) -> None:
    """Refuse a function that was asked for by name, and would never be called.

    `on_all` says that it takes all features together, and so also sees a category's indicators.
    """
    categories = [schema.columns[j].full_name for j in schema.features if schema.columns[j].levels]
    if function.takes_text:
        if not schema.texts:
            among = f", which {some(categories, 3)} may hold" if categories else ""
            raise UnsupportedError(
                f"the {function.name} kernel takes words or sequences{among}; name their columns "
                "with --text, or with text= in Python"
            )
        return
    sees_categories = on_all or function.compares_rows or schema.views or schema.groups
    has_only_categories = 0 < len(categories) == len(schema.features)
    if has_only_categories and not (sees_categories or function.takes_levels):
        raise UnsupportedError(
            f"the {function.name} kernel takes numbers, not the categories {some(categories, 3)}; "
            "if it is for strings, set `takes_text = True` in it and name them with --text"
        )


def require_suited(kernels: Sequence[Kernel], schema: Schema) -> None:
    """Refuse kernels that leave a text column unused, or that use nothing but the text."""
    on_strings = [kernel for kernel in kernels if kernel.takes_text]
    covered = {j for kernel in on_strings for j in kernel.columns}
    unused = [schema.columns[j].full_name for j in schema.texts if j not in covered]
    if unused:
        raise UnsupportedError(
            f"none of these kernels takes text, as in {some(unused)}; add one that does, such as "
            "spectrum (a plugin's kernel gets the strings if it sets `takes_text = True`)"
        )
    others = [schema.columns[j].full_name for j in schema.without_text().features]
    on_numbers = [
        kernel for kernel in kernels if kernel.function and not kernel.function.takes_text
    ]
    if others and on_strings and not on_numbers:
        raise UnsupportedError(
            f"these kernels take only text, and not {some(others)}; add others, such as gaussian, "
            "or drop those columns"
        )
