"""Joins the kernels of several dictionaries into one list, with distinct names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mklbench.core.errors import InputError
from mklbench.kernels.kernel import Kernel


def joined(lists: Sequence[tuple[str, Sequence[Kernel]]]) -> tuple[Kernel, ...]:
    """Join (label, kernels) lists, adding the label to any name that would be shared.

    A kernel that several lists have, such as a category's or a Gram matrix, is taken once. Those
    with an empty label are the user's own, and stay as they are.
    """
    labelled: list[tuple[str, Kernel]] = []
    for label, kernels in lists:
        earlier = {kernel for _, kernel in labelled} if label else set()
        labelled += [(label, kernel) for kernel in kernels if kernel not in earlier]
    if not labelled:
        raise InputError("the list of kernels is empty")
    counts = Counter(kernel.name for _, kernel in labelled)
    taken = set(counts)
    named = []
    for label, kernel in labelled:
        if label and counts[kernel.name] > 1:
            kernel = replace(kernel, name=_free_name(f"{kernel.name} ({label})", taken))
            taken.add(kernel.name)
        named.append(kernel)
    return tuple(named)


def _free_name(wanted: str, taken: set[str]) -> str:
    """The wanted name, with a number after it if it is taken."""
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted} #{number}"
    return name
