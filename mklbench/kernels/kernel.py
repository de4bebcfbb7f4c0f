"""One entry of a dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass

from mklbench.data.dataset import Schema
from mklbench.kernels.functions import KernelFunction, Scaling


@dataclass(frozen=True)
class Kernel:
    """A function of some columns or, without a function, the Gram matrix numbered `gram`."""

    name: str
    function: KernelFunction | None = None
    columns: tuple[int, ...] = ()
    gram: int = 0
    view: str = ""  # the view, group or matrix that it belongs to
    scaling: Scaling | None = None  # in place of the function's own
    leading: int | None = None  # keep only this many eigenfunctions
    groups: tuple[str, ...] = ()  # of kernels, for penalties on groups; they may overlap or nest

    def __hash__(self) -> int:
        """Without the function, whose hash is slow: whole dictionaries are looked up often."""
        return hash((self.name, self.columns, self.gram))

    def is_univariate(self, schema: Schema) -> bool:
        """Whether it is a function of one numeric feature."""
        return len(self.columns) == 1 and not schema.columns[self.columns[0]].levels


def origins(made: Sequence[Kernel], dictionary: Sequence[Kernel]) -> list[int] | None:
    """The entry that each kernel stands for: that of its name, or else the only one with its
    inputs and function, or with its inputs. None if there is a kernel that stands for none.
    """

    def marks(kernel: Kernel) -> tuple[object, ...]:
        inputs = kernel.columns, kernel.gram
        return kernel.name, (inputs, kernel.function), inputs

    places: dict[object, list[int]] = {}
    for m, kernel in enumerate(dictionary):
        for mark in marks(kernel):
            places.setdefault(mark, []).append(m)
    found = [[places[x][0] for x in marks(k) if len(places.get(x, ())) == 1] for k in made]
    return [own[0] for own in found] if all(found) else None
