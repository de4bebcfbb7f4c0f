"""One entry of a dictionary."""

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

    def is_univariate(self, schema: Schema) -> bool:
        """Whether it is a function of one numeric feature."""
        return len(self.columns) == 1 and not schema.columns[self.columns[0]].levels
