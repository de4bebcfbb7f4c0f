"""How much memory a fit will take, known before it is allocated."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import psutil

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.threads import one_thread
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.model_spec import Options
from mklbench.fitting.resources.limits import Room, rooms
from mklbench.kernels.encoder import SPARSE_WIDTH, Encoder
from mklbench.kernels.factors import factorise
from mklbench.kernels.kernel import Kernel

PILOT_ROWS = 300
SMALL = 0.2  # GB; for less, looking up the limits would be a good part of the fit's time
KERNEL_BYTES, COLUMN_BYTES = 2500, 560  # in objects and small arrays, whatever the rank


class _Footprint:
    """The memory of a fit on n rows like `data`, with `copies` sets of factors kept at once."""

    def __init__(
        self, data: Dataset, kernels: tuple[Kernel, ...], n: int, options: Options, copies: int
    ) -> None:
        self.data, self.kernels, self.n, self.copies = data, kernels, n, copies
        self.options = options
        self.levels = [len(column.levels) for column in data.schema.columns]
        # (M,) The coded columns that each kernel is given as a dense block.
        self.widths = np.array([self._dense_width(kernel) for kernel in kernels], float)
        self.covariates = self._width(data.schema.covariates)

    def _width(self, columns: tuple[int, ...]) -> int:
        return sum(self.levels[j] or 1 for j in columns)

    def _dense_width(self, kernel: Kernel) -> int:
        width = self._width(kernel.columns)
        may_be_sparse = width >= SPARSE_WIDTH and self.options.may_stay_sparse(kernel)
        if may_be_sparse and self._pilot[1].is_sparse(self.data.samples, kernel.columns):
            return 0
        return width

    @cached_property
    def _pilot(self) -> tuple[Samples, Encoder]:
        rows = np.unique(np.linspace(0, len(self.data) - 1, PILOT_ROWS).astype(int))
        samples = self.data.samples.take(rows)
        return samples, Encoder.fit(samples, self.data.schema)

    @cached_property
    def _ranks(self) -> Array:
        """(M,) With no limit, judged from a few kernels of each kind on a few rows."""
        (samples, encoder), kinds = self._pilot, defaultdict(list)
        for m, kernel in enumerate(self.kernels):
            indicators = sum(self.levels[j] for j in kernel.columns)
            kinds[kernel.function, len(kernel.columns), kernel.leading, indicators].append(m)
        ranks, options = np.empty(len(self.kernels)), self.options.but(max_rank=PILOT_ROWS)
        for (*_, leading, indicators), members in kinds.items():
            few = tuple(self.kernels[m] for m in members[:: -(-len(members) // 5)])
            with one_thread():
                found = factorise(few, samples, encoder, options).spectra.ranks
            # A few rows show few of the rare levels.
            found = np.maximum(np.where(found > len(samples) / 2, self.n, 1.3 * found), indicators)
            ranks[members] = np.minimum(found, self.n if leading is None else leading).mean()
        return np.minimum(ranks, self.n)

    def ranks(self, limit: int) -> Array:
        """A user's own matrix is never cut."""
        computed = [kernel.function is not None for kernel in self.kernels]
        return np.where(computed, np.minimum(self._ranks, limit), self._ranks)

    def gigabytes(self, ranks: Array | int) -> float:
        n, copies = self.n, self.copies
        each = np.broadcast_to(ranks, self.widths.shape).astype(float)
        total, samples = each.sum() + self.covariates, self.data.samples
        # The size of a sparse table is the number of cells that it stores.
        table = samples.table.size * n / len(samples)
        grams = 0 if samples.grams is None else samples.grams.size * n / len(samples)
        # Each kernel keeps its factor, the rows that anchor it, and the map from them.
        kept = copies * (n * total + each @ (self.widths + each)) + (copies - 1) * (table + grams)
        # The working set's copy and its whitened form; then three Newton matrices.
        solving = 2 * n * total + 3 * min(n, total) ** 2
        # Coding a block takes three copies of it, as does factoring; a basis of covariates, four.
        largest = self.widths.max(initial=0) + each.max(initial=0)
        coding = max(3 * n * largest, 4 * n * self.covariates, 3 * table)
        objects = len(self.kernels) * KERNEL_BYTES + len(self.levels) * COLUMN_BYTES
        return float(8 * (kept + max(solving, coding)) + copies * objects) / 1e9

    def remedy(self) -> str:
        """What to change when no rank is small enough."""
        schema = self.data.schema
        if self.covariates > self.widths.max(initial=0):
            columns, what = schema.covariates, "the covariates are"
        elif self.widths.max(initial=0) > len(self.kernels):
            widest = self.kernels[int(self.widths.argmax())]
            columns, what = widest.columns, f"the input of {widest.name!r} is"
        else:
            return "use fewer rows or kernels"
        most = schema.columns[max(columns, key=self.levels.__getitem__)]
        cause = f"{what} {self._width(columns):,} dense columns"
        if 2 * len(most.levels) > self._width(columns):
            return f"{cause}; drop {most.full_name!r}, or merge its {len(most.levels):,} levels"
        return f"{cause}; use fewer rows or columns, or the default kernels for sparse data"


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
    fit = _Footprint(data, kernels, n, options, copies)
    if not exact and (worst := fit.gigabytes(n)) <= (options.memory_limit or SMALL) <= SMALL:
        return worst
    limit, cap = _room(options)
    if not exact and worst <= limit:
        return worst
    # Judging the ranks takes memory and time too, so first see whether any rank could fit.
    needed, amount, rank = fit.gigabytes(1), "at least", 0
    if needed <= limit:
        needed, amount, rank = fit.gigabytes(fit.ranks(options.rank)), "about", min(options.rank, n)
        if needed <= limit:
            return needed
        while (rank := rank * 2 // 3) and fit.gigabytes(fit.ranks(rank)) > limit:
            pass
    remedy = f"max_rank={rank} (--max-rank {rank}) would fit" if rank else fit.remedy()
    raise InputError(
        f"{len(kernels):,} kernels on {n:,} rows need {amount} {needed:.3g} GB, "
        f"and {limit:.3g} GB is available{cap and ' under '}{cap}; {remedy}"
    )
