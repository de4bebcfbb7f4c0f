"""What a claim must survive: another seed, and each free constant tripled or cut to a third.

A *run* is one such variant of an experiment, under a name like "seed 1" or "noise x 3".
"""

from collections.abc import Iterable
from typing import TypeVar

from mklbench import SparseDesign

SEEDS = {"seed 0": 0, "seed 1": 1}
FACTORS = {"/ 3": 1 / 3, "x 3": 3.0}
CHECK_SEED = 2  # of the draws from changed designs
D = TypeVar("D", bound=SparseDesign)


def changed(design: D, constants: Iterable[str]) -> dict[str, D]:
    """Make copies of the design, each with one constant tripled or cut to a third.

    The keys name the runs, such as "noise x 3". A dense truth stays dense.
    """
    dense = design.sparsity == design.M
    variants = {}
    for key in constants:
        if dense and key == "sparsity":
            continue
        old = getattr(design, key)
        keys = ["M", "sparsity"] if dense and key == "M" else [key]
        for words, factor in FACTORS.items():
            new = round(old * factor) if isinstance(old, int) else _three_digits(old * factor)
            variants[f"{key} {words}"] = design.but(**dict.fromkeys(keys, new))
    return variants


def _three_digits(value: float) -> float:
    return float(f"{value:.3g}")
