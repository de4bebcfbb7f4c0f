"""A single kernel of a dictionary: a function on some columns, or a Gram matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mklbench.data.dataset import Schema
from mklbench.kernels.functions import KernelFunction, Scaling


@dataclass(frozen=True)
class Kernel:
    """A function of some columns or, without a function, one of the data's Gram matrices.

    Parameters
    ----------
    name : str
        What results call it. No two kernels of a dictionary share a name.
    function : KernelFunction, optional
        The function of the coded columns.
    columns : tuple of int, default=()
        The positions of its columns in the table.
    gram : int, default=0
        The position of its Gram matrix, if it has no function.
    view : str, default=""
        The view, group of features or matrix that it belongs to.
    scaling : {"standard", "common", "range", "root", "tamed", "none"}, optional
        How its numeric columns are scaled, in place of `KernelFunction.scaling`.
    leading : int, optional
        The number of eigenfunctions to keep. By default all are kept.
    groups : tuple of str, default=()
        The groups of kernels that it is in, for penalties on groups. They may overlap or nest.
    decay : tuple of (float, int), optional
        For a matrix of distances d, the width and the power in exp(-(d / width)^power). The width
        is in units of the median distance between training rows.
    times : int, optional
        The position of a second matrix, by which the first is multiplied once both are centred.
    needs : tuple of str, default=()
        The names of those two. The product's component is zero on a row that lacks either.
    """

    name: str
    function: KernelFunction | None = None
    columns: tuple[int, ...] = ()
    gram: int = 0
    view: str = ""
    scaling: Scaling | None = None
    leading: int | None = None
    groups: tuple[str, ...] = ()
    decay: tuple[float, int] | None = None
    times: int | None = None
    needs: tuple[str, ...] = ()

    @property
    def matrices(self) -> tuple[int, ...]:
        """The positions of the data's matrices that it is made of."""
        if self.function is not None:
            return ()
        return (self.gram,) if self.times is None else (self.gram, self.times)

    @property
    def takes_text(self) -> bool:
        """Whether it is a function of strings."""
        return self.function is not None and self.function.takes_text

    def __hash__(self) -> int:
        """Hash only the name and the inputs, since whole dictionaries are looked up often."""
        return hash((self.name, self.columns, self.gram))

    def is_univariate(self, schema: Schema) -> bool:
        """Tell whether the kernel is a function of one numeric feature.

        Parameters
        ----------
        schema : Schema
            The table's columns, views and groups.

        Returns
        -------
        bool
        """
        if len(self.columns) != 1:
            return False
        column = schema.columns[self.columns[0]]
        return not (column.levels or column.text)


def uncut(kernel: Kernel) -> Kernel:
    """The kernel with all its eigenfunctions."""
    return kernel if kernel.leading is None else replace(kernel, leading=None)


def origins(made: Sequence[Kernel], dictionary: Sequence[Kernel]) -> list[int] | None:
    """Find the position in `dictionary` that each of `made` stands for, or None if one has none.

    A kernel stands for the only one with its name, or else with its inputs and function, or else
    with its inputs.
    """
    positions: dict[object, list[int]] = {}
    for m, kernel in enumerate(dictionary):
        for key in _keys(kernel):
            positions.setdefault(key, []).append(m)
    found = []
    for kernel in made:
        matches = [positions.get(key, []) for key in _keys(kernel)]
        unique = [match[0] for match in matches if len(match) == 1]
        if not unique:
            return None
        found.append(unique[0])
    return found


def _keys(kernel: Kernel) -> tuple[object, ...]:
    """What a kernel can be recognised by, the surest first."""
    inputs = kernel.columns, kernel.gram, kernel.times
    return kernel.name, (inputs, kernel.function), inputs
