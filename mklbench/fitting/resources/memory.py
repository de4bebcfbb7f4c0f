"""How much memory a fit will take, known before it is allocated."""

from collections import defaultdict
from functools import cached_property
from math import ceil

import numpy as np
import psutil

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.threads import one_thread
from mklbench.data.dataset import Dataset
from mklbench.fitting.model_spec import ModelSpec, Options
from mklbench.fitting.resources.limits import GIGABYTE, Room, rooms
from mklbench.kernels import tall
from mklbench.kernels.encoder import Encoder, coded_width, is_sparse
from mklbench.kernels.factors import factorise
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.rank_limits import RankLimits
from mklbench.objective.tall import ROWS_PER_COEFFICIENT

# Ranks are judged from a trial on this many rows, with this many kernels of each kind.
TRIAL_ROWS, TRIAL_KERNELS = 300, 5
RANK_GROWTH = 1.3  # how much greater a low rank may be on all rows than in the trial
FLOAT_BYTES = 8
FOLD_ROWS = 75_000  # about the most that a fold trains on and holds out
# Beside the Hessian of each output, a reduced problem's solver has so many matrices of that size,
# and so many vectors with a number for each row.
WORKING_HESSIANS, ROW_VECTORS = 4, 15
SMALL = 0.2  # GB; for less, looking up the limits would be a good part of the fit's time
KERNEL_BYTES, COLUMN_BYTES = 2500, 600  # in objects and small arrays, whatever the rank


class _Footprint:
    """The memory of a fit on n rows like `data`, with `copies` sets of factors kept at once."""

    def __init__(self, data: Dataset, model_spec: ModelSpec, n: int, copies: int) -> None:
        self.data = data
        self.kernels = kernels = model_spec.kernels
        self.n = n
        self.copies = copies
        self.options = model_spec.options
        self.is_single = tall.precision(n, self.options) is np.float32
        self.may_reduce = self.is_single and _takes_fewer_rows(data, model_spec)
        self.levels = np.array([len(column.levels) for column in data.schema.columns], dtype=int)
        # (M,) The coded columns that each kernel is given as a dense block.
        self.widths = np.array([self._dense_width(kernel) for kernel in kernels], float)
        self.covariate_width = coded_width(data.schema.covariates, self.levels)

    def _dense_width(self, kernel: Kernel) -> int:
        """The number of a kernel's coded columns, or 0 if they stay sparse."""
        if len(kernel.columns) == 1 and not self.levels[kernel.columns[0]]:
            return 1  # as for thousands of kernels on a wide table
        may_be_sparse = self.options.may_stay_sparse(kernel)
        if may_be_sparse and is_sparse(self.data.samples, kernel.columns, self.levels):
            return 0
        return coded_width(kernel.columns, self.levels)

    @cached_property
    def _unlimited_ranks(self) -> Array:
        """(M,) The ranks under no limit, judged from a few kernels of each kind on a few rows."""
        rows = np.unique(np.linspace(0, len(self.data) - 1, TRIAL_ROWS).astype(int))
        samples = self.data.samples.take(rows)
        encoder = Encoder.fit(samples, self.data.schema)
        options = self.options.but(max_rank=TRIAL_ROWS)
        kinds = defaultdict(list)
        for m, kernel in enumerate(self.kernels):
            indicators = sum(self.levels[j] for j in kernel.columns)
            kinds[kernel.function, len(kernel.columns), kernel.leading, indicators].append(m)
        ranks = np.empty(len(self.kernels))
        for (*_, leading, indicators), members in kinds.items():
            step = ceil(len(members) / TRIAL_KERNELS)
            few = tuple(self.kernels[m] for m in members[::step])
            with one_thread():
                found = factorise(few, samples, encoder, options).spectra.ranks
            # A rank that is high in the trial may be full on all rows.
            expected = np.where(found > len(samples) / 2, self.n, RANK_GROWTH * found)
            # A few rows show few of the rare levels.
            expected = np.maximum(expected, indicators)
            highest = self.n if leading is None else leading
            ranks[members] = np.minimum(expected, highest).mean()
        return np.minimum(ranks, self.n)

    def ranks(self, limit: Array | int) -> Array:
        """(M,) The expected ranks under a limit, which never cuts a user's own matrix."""
        computed = [kernel.function is not None for kernel in self.kernels]
        return np.where(computed, np.minimum(self._unlimited_ranks, limit), self._unlimited_ranks)

    def smaller_limit(self, limit: int, gigabytes: float) -> int:
        """Find a limit on the rank, below this one, at which the fit needs no more. Else 0."""
        while True:
            limit = limit * 2 // 3
            if limit == 0 or self.gigabytes(self.ranks(limit)) <= gigabytes:
                return limit

    def gigabytes(self, ranks: Array | int) -> float:
        """The peak memory of the fit, given one rank for all kernels or one for each."""
        n, copies, samples = self.n, self.copies, self.data.samples
        each = np.broadcast_to(ranks, self.widths.shape).astype(float)
        total = each.sum() + self.covariate_width
        # The size of a sparse table is the number of cells that it stores.
        table = samples.table.size * n / len(samples)
        grams = 0 if samples.grams is None else samples.grams.size * n / len(samples)
        # Each kernel keeps its factor, the rows that anchor it, and the map from them.
        kept = copies * (n * total + each @ (self.widths + each)) + (copies - 1) * (table + grams)
        # The working set's copy and its whitened form; then three Newton matrices.
        solving = 2 * n * total + 3 * min(n, total) ** 2
        # Coding a block takes three copies of it, as does factoring; a basis of covariates, four.
        largest = self.widths.max(initial=0) + each.max(initial=0)
        if self.is_single:
            # A cell is half a float, and the folds hold only a sample of the rows.
            rows = n + (copies - 1) * min(n, FOLD_ROWS)
            kept = rows * total / 2 + each @ (self.widths + each) + rows * (table + grams) / n
            solving += rows * total  # the factors in double precision
            largest = self.widths.max(initial=0) + each.max(initial=0) * min(tall.SURE_ROWS / n, 1)
        if self.may_reduce and n >= ROWS_PER_COEFFICIENT * total:
            hessians = copies * self.data.target_type.n_outputs + WORKING_HESSIANS
            solving = hessians * total**2 + n * ROW_VECTORS * self.data.target_type.n_outputs
        coding = max(3 * n * largest, 4 * n * self.covariate_width, 3 * table)
        objects = len(self.kernels) * KERNEL_BYTES + len(self.levels) * COLUMN_BYTES
        return float(FLOAT_BYTES * (kept + max(solving, coding)) + copies * objects) / GIGABYTE

    def remedy(self) -> str:
        """Say what to change when no rank is small enough."""
        schema = self.data.schema
        if self.covariate_width > self.widths.max(initial=0):
            columns = schema.covariates
            what = "the covariates are"
        elif self.widths.max(initial=0) > len(self.kernels):
            widest = self.kernels[int(self.widths.argmax())]
            columns = widest.columns
            what = f"the input of {widest.name!r} is"
        else:
            return "use fewer rows or kernels"
        most = schema.columns[max(columns, key=self.levels.__getitem__)]
        width = coded_width(columns, self.levels)
        cause = f"{what} {width:,} dense columns"
        if 2 * len(most.levels) > width:
            return f"{cause}; drop {most.full_name!r}, or merge its {len(most.levels):,} levels"
        return f"{cause}; use fewer rows or columns, or the default kernels for sparse data"


def _takes_fewer_rows(data: Dataset, model_spec: ModelSpec) -> bool:
    """Whether the loss is smooth and a sum over rows, so that many rows are reduced to few."""
    if data.target_type.is_censored or data.target_names:
        return False
    y = data.loss_targets[0][:1]
    return model_spec.loss.derivatives(y, np.zeros(1)) is not None and model_spec.loss.is_smooth(y)


def _room(options: Options) -> Room:
    """Find the tightest bound on a fit's memory.

    A `memory_limit` stands in for the free memory, but cannot lift a cap.
    """
    own = options.memory_limit or float(psutil.virtual_memory().available / GIGABYTE)
    return min([Room(own), *rooms()])


def available(options: Options) -> float:
    """The gigabytes that a fit may take."""
    return _room(options).gigabytes


def require(
    data: Dataset,
    model_spec: ModelSpec,
    n: int,
    copies: int = 1,
    exact: bool = False,
    limits: RankLimits | None = None,
) -> float:
    """Estimate the gigabytes for a fit on n rows like `data`, and refuse it if they are not free.

    Unless `exact`, a job that would fit even at full rank is not looked at more closely.
    """
    kernels, options = model_spec.kernels, model_spec.options
    footprint = _Footprint(data, model_spec, n, copies)
    at_full_rank = footprint.gigabytes(n)
    if not exact and at_full_rank <= (options.memory_limit or SMALL) <= SMALL:
        return at_full_rank
    room = _room(options)
    if not exact and at_full_rank <= room.gigabytes:
        return at_full_rank

    def refusal(amount: str, remedy: str) -> InputError:
        under = f" under {room.under}" if room.under else ""
        return InputError(
            f"{len(kernels):,} kernels on {n:,} rows need {amount} GB, "
            f"and {room.gigabytes:.3g} GB is available{under}; {remedy}"
        )

    # Judging the ranks takes memory and time too, so first see whether any rank could fit.
    at_rank_one = footprint.gigabytes(1)
    if at_rank_one > room.gigabytes:
        raise refusal(f"at least {at_rank_one:.3g}", footprint.remedy())
    limits = limits or RankLimits(options.rank)
    needed = footprint.gigabytes(footprint.ranks(np.array([limits.of(each) for each in kernels])))
    if needed <= room.gigabytes:
        return needed
    rank = footprint.smaller_limit(min(limits.highest, n), room.gigabytes)
    remedy = f"max_rank={rank} (--max-rank {rank}) would fit" if rank else footprint.remedy()
    raise refusal(f"about {needed:.3g}", remedy)


def require_double(factors: Array, options: Options, user: str) -> None:
    """Refuse a `user` of factors in double precision, if those and its own copy would not fit."""
    needed = 2 * FLOAT_BYTES * factors.size / GIGABYTE
    if factors.itemsize < FLOAT_BYTES and needed > SMALL and needed > available(options):
        raise InputError(
            f"{user} needs about {needed:.3g} GB more on {factors.shape[1]:,} rows, and "
            f"{available(options):.3g} GB is available; use fewer rows, or max_rank (--max-rank)"
        )
