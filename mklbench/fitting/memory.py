"""How much memory a fit will take, known before it is allocated."""

from collections import Counter

import numpy as np
import psutil

from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset
from mklbench.fitting.limits import Room, rooms
from mklbench.fitting.recipe import Options
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import factorise
from mklbench.kernels.kernel import Kernel

PILOT_ROWS = 300


def _gigabytes(n: int, rank: float, copies: int) -> float:
    # The factors, the working set's copy and its whitened form; then three Newton matrices.
    return 8 * ((copies + 2) * n * rank + 3 * min(n, rank) ** 2) / 1e9


def _total_rank(data: Dataset, kernels: tuple[Kernel, ...], n: int, options: Options) -> float:
    """On n rows, judged from a few kernels of each kind on a few rows."""
    rows = np.unique(np.linspace(0, len(data) - 1, PILOT_ROWS).astype(int))
    samples = data.samples.take(rows)
    encoder = Encoder.fit(samples, data.schema)
    kinds = [(kernel.function, len(kernel.columns), kernel.leading) for kernel in kernels]
    examples: dict[object, list[Kernel]] = {}
    for kind, kernel in zip(kinds, kernels):
        examples.setdefault(kind, []).append(kernel)
    total, pilot = 0.0, options.but(max_rank=PILOT_ROWS)
    for kind, count in Counter(kinds).items():
        few = tuple(examples[kind][:: -(-count // 5)])
        ranks = factorise(few, samples, encoder, pilot).spectra.ranks
        limit = n if few[0].function is None else min(n, options.rank)
        total += count * np.minimum(np.where(ranks > len(rows) / 2, n, 1.3 * ranks), limit).mean()
    return total


def _room(options: Options) -> Room:
    """A `memory_limit` stands in for the free memory, but cannot lift a cap."""
    own = options.memory_limit or float(psutil.virtual_memory().available / 1e9)
    return min([Room(own), *rooms()])


def available(options: Options) -> float:
    """GB that a fit may take."""
    return _room(options).gigabytes


def require(
    data: Dataset,
    kernels: tuple[Kernel, ...],
    n: int,
    options: Options,
    copies: int = 1,
    exact: bool = False,
) -> float:
    """GB for a fit on n rows like `data`, or an error if it cannot fit.

    Unless `exact`, a job that would fit even at full rank is not looked at more closely.
    """
    limit, cap = _room(options)
    if not exact and (worst := _gigabytes(n, len(kernels) * n, copies)) <= limit:
        return worst

    def need(max_rank: int) -> float:
        return _gigabytes(n, _total_rank(data, kernels, n, options.but(max_rank=max_rank)), copies)

    if (needed := need(options.rank)) <= limit:
        return needed
    rank = min(options.rank, n)
    while (rank := rank * 2 // 3) and need(rank) > limit:
        pass
    remedy = (
        f"max_rank={rank} (--max-rank {rank}) would fit" if rank else "use fewer rows or kernels"
    )
    raise InputError(
        f"{len(kernels):,} kernels on {n:,} rows need about {needed:.3g} GB, "
        f"and {limit:.3g} GB is available{cap and ' under '}{cap}; {remedy}"
    )
