"""The things to select among: views, groups, Gram matrices, and the features in none of them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.data.dataset import Dataset, Schema
from mklbench.fitting.fit import Fit, Kernels
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.rows import row_weights
from mklbench.fitting.training import Training
from mklbench.fitting.wild import without_stray_targets
from mklbench.kernels import dictionaries
from mklbench.kernels.kernel import Kernel
from mklbench.objective.penalty import Penalty

Key = str | tuple[int, ...]  # what a block's kernels have in common: their view, or their columns


@dataclass(frozen=True, eq=False)
class Blocks:
    """The blocks, numbered from 0, and the rows on which to select among them."""

    training: Training
    names: tuple[str, ...]
    numbers: dict[Key, int]  # the block of the kernels that have each key

    @classmethod
    def of(cls, data: Dataset, model_spec: ModelSpec) -> "Blocks":
        """Group the kernels into blocks, and factor them once for all half-samples."""
        require_selectable(data)
        kernels = _separable(model_spec.kernels, data.schema)
        training = Training(
            _rows_that_count(data, model_spec), replace(model_spec, kernels=kernels)
        )
        training.factored(kernels)
        names = {_key(kernel): _block_name(kernel, data.schema) for kernel in kernels}
        numbers = {key: j for j, key in enumerate(names)}
        return cls(training, tuple(names.values()), numbers)

    def __len__(self) -> int:
        return len(self.names)

    def owners(self, kernels: Kernels) -> Array:
        """(M,) Each kernel's block, or -1 if it is in none."""
        return np.array([self.numbers.get(_key(kernel), -1) for kernel in kernels])

    def kernels(self, chosen: Collection[int]) -> Kernels:
        """The kernels of the chosen blocks."""
        every = self.training.model_spec.kernels
        return tuple(kernel for kernel in every if self.numbers[_key(kernel)] in chosen)

    def columns(self, block: int) -> list[int]:
        """The table's columns that a block's kernels read."""
        return sorted({j for kernel in self.kernels([block]) for j in kernel.columns})

    def require_owners(self, kernels: Kernels, penalty: Penalty) -> Array:
        """(M,) The block of each kernel that a penalty fits. One that is in none is an error."""
        owners = self.owners(kernels)
        if owners.min() < 0:
            raise UnsupportedError(f"{penalty.name} has kernels of its own, outside the blocks")
        return owners

    def norms(self, fit: Fit) -> Array:
        """(blocks,) Each block's size in a fit: the root sum of squares of its kernels' norms."""
        owners = self.require_owners(fit.space.kernels, fit.penalty)
        return np.asarray(np.sqrt(np.bincount(owners, fit.sizes**2, len(self))))


def require_selectable(data: Dataset) -> None:
    """Refuse data on which no null model here is known to hold its bound."""
    if data.members is not None:
        raise UnsupportedError("select cannot keep two columns apart; give --split-by one of them")
    if data.target_names:
        raise UnsupportedError(
            "selection takes one target at a time; `compare` and `fit` show which kernels several "
            "targets share"
        )


def _key(kernel: Kernel) -> Key:
    return kernel.view or kernel.columns


def _block_name(kernel: Kernel, schema: Schema) -> str:
    """The name of a kernel's block: its view, its one feature, or what its columns are called."""
    if kernel.view:
        return kernel.view
    if len(kernel.columns) == 1:
        return schema.columns[kernel.columns[0]].full_name
    # Kernels on the same columns are told apart in brackets, as in "all features (linear)".
    return kernel.name.rsplit(" (", 1)[0]


def _rows_that_count(data: Dataset, model_spec: ModelSpec) -> Dataset:
    """Leave out the rows whose target is a stray value, and those of no weight."""
    data = without_stray_targets(data)
    has_weight = row_weights(data, model_spec) > 0
    if has_weight.all() or not has_weight.any():  # `Training` refuses data with no weight at all
        return data
    return data.take(np.flatnonzero(has_weight))


def _separable(kernels: Kernels, schema: Schema) -> Kernels:
    """Leave out each joint kernel whose features all have kernels of their own.

    It could take over their effects, and so hide them. A kernel on a pair stands for an
    interaction, and stays unless those two are the only features outside the views.
    """
    with_own_kernel = {k.columns[0] for k in kernels if len(k.columns) == 1 and not k.view}
    _, in_no_view = dictionaries.blocks(schema)

    def hides(kernel: Kernel) -> bool:
        is_only_pair = len(in_no_view) == 2 and kernel.columns == in_no_view
        is_joint = len(kernel.columns) > 2 or is_only_pair
        return is_joint and not kernel.view and with_own_kernel.issuperset(kernel.columns)

    return tuple(kernel for kernel in kernels if not hides(kernel))
