"""The things to select among: views, groups, Gram matrices, and the features in none of them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.data.dataset import Dataset, Schema
from mklbench.fitting.fit import Fit, Kernels
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.training import Training
from mklbench.fitting.wild import without_stray_targets
from mklbench.kernels import dictionaries
from mklbench.kernels.kernel import Kernel
from mklbench.objective.penalty import Penalty

Key = str | tuple[int, ...]


def _key(kernel: Kernel) -> Key:
    return kernel.view or kernel.columns


def _name(kernel: Kernel, schema: Schema) -> str:
    if kernel.view or len(kernel.columns) != 1:
        return kernel.view or kernel.name.rsplit(" (", 1)[0]
    return schema.columns[kernel.columns[0]].full_name


def _separable(kernels: Kernels, schema: Schema) -> Kernels:
    """Without the joint kernels on features that have their own, since those would hide them."""
    single = {k.columns[0] for k in kernels if len(k.columns) == 1 and not k.view}
    loose = dictionaries.blocks(schema)[1]

    def hides(kernel: Kernel) -> bool:
        joint = len(kernel.columns) > 2 or (len(loose) == 2 and kernel.columns == loose)
        return joint and not kernel.view and single.issuperset(kernel.columns)

    return tuple(kernel for kernel in kernels if not hides(kernel))


@dataclass(frozen=True, eq=False)
class Blocks:
    """With the training rows, whose kernels are factored once for all half-samples."""

    training: Training
    names: tuple[str, ...]
    places: dict[Key, int]

    @classmethod
    def of(cls, data: Dataset, model_spec: ModelSpec) -> "Blocks":
        kernels = _separable(model_spec.kernels, data.schema)
        training = Training(without_stray_targets(data), replace(model_spec, kernels=kernels))
        training.factored(kernels)
        names = {_key(kernel): _name(kernel, data.schema) for kernel in kernels}
        return cls(training, tuple(names.values()), {key: j for j, key in enumerate(names)})

    def __len__(self) -> int:
        return len(self.names)

    def owners(self, kernels: Kernels) -> Array:
        """(M,) Each kernel's block, or -1 if it is in none."""
        return np.array([self.places.get(_key(kernel), -1) for kernel in kernels])

    def kernels(self, chosen: Collection[int]) -> Kernels:
        every = self.training.model_spec.kernels
        return tuple(kernel for kernel in every if self.places[_key(kernel)] in chosen)

    def columns(self, block: int) -> list[int]:
        return sorted({j for kernel in self.kernels([block]) for j in kernel.columns})

    def require_owners(self, kernels: Kernels, penalty: Penalty) -> Array:
        """`owners` of the kernels that a penalty fits, which must each be in a block."""
        owners = self.owners(kernels)
        if owners.min() < 0:
            raise UnsupportedError(f"{penalty.name} has kernels of its own, outside the blocks")
        return owners

    def norms(self, fit: Fit) -> Array:
        """(blocks,) The root sum of squares of their kernels' norms."""
        owners = self.require_owners(fit.space.kernels, fit.penalty)
        return np.asarray(np.sqrt(np.bincount(owners, fit.sizes**2, len(self))))
