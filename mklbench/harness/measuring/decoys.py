"""How many of a dataset's decoys a fit keeps.

A decoy counts as kept if a kept kernel sees it, and no real feature. A joint kernel, which sees
both, counts for none: to keep it is no mistake.
"""

from collections.abc import Iterable

from mklbench.data.decoys import Decoys
from mklbench.fitting.methods.fitted import KernelDetails
from mklbench.harness.execution.unit import Case
from mklbench.kernels.kernel import Kernel
from mklbench.records.columns import Decoyed


def of_fit(case: Case, kernels: KernelDetails) -> Decoyed | None:
    """Count the decoys that are kept. Return None if the method could not choose among them."""
    if not case.decoys:
        return None
    dictionary = {kernel.name: kernel for kernel in case.model_spec.kernels}
    # A method that gave only the names of its kernels may have left out those that it dropped.
    named = [dictionary.get(k.name, k) if k.gram < 0 else k for k in kernels.kernels]
    gave_names = all(kernel.name in dictionary for kernel in kernels.kernels)
    offered = dictionary.values() if gave_names else named
    if not seen_alone(case.decoys, offered):
        return None
    kept = [kernel for kernel, is_kept in zip(named, kernels.support) if is_kept]
    return Decoyed(decoys_kept=len(seen_alone(case.decoys, kept)))


def seen_alone(decoys: Decoys, kernels: Iterable[Kernel]) -> set[int]:
    """The decoys that any of the kernels sees without a real feature."""
    seen: set[int] = set()
    for kernel in kernels:
        if kernel.function is None:
            inputs, decoy_of = kernel.matrices, decoys.of_gram
        else:
            inputs, decoy_of = kernel.columns, decoys.of_column
        if all(position in decoy_of for position in inputs):
            seen.update(decoy_of[position] for position in inputs)
    return seen
