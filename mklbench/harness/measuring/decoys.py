"""How many of a dataset's decoys a fit keeps.

A decoy is kept if a kernel is that sees nothing but decoys. A joint kernel, which also sees real
features, counts for none: to keep it is no mistake.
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
    seen = set()
    for kernel in kernels:
        if kernel.function is None:
            if kernel.gram in decoys.of_gram:
                seen.add(decoys.of_gram[kernel.gram])
        elif all(j in decoys.of_column for j in kernel.columns):
            seen.update(decoys.of_column[j] for j in kernel.columns)
    return seen
