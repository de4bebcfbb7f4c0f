"""The factors of kernels on one set of rows, each made once, and how far their rank may grow."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.progress import announce
from mklbench.data.dataset import Dataset
from mklbench.fitting.fit import Kernels, Space
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.resources import memory
from mklbench.fitting.resources.clock import Shared
from mklbench.kernels import borrowing
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import Factors, factorise
from mklbench.kernels.kernel import uncut

# A fit's cost grows as the cube of the rank, so only `max_rank` takes it higher.
HIGHEST_RANK = 4000
MOST_CELLS = 1e9  # nor does anything else take the factors past these, which are 4 GB
# With at most this many times the rank in rows, a cut saves less than factoring twice costs.
NEARLY_WHOLE = 1.5


class Lender(NamedTuple):
    """The cache of some rows, and the positions among them of a part that borrows their factors."""

    cache: "FactorCache"
    rows: Array


class FactorCache:
    """Codes the rows' features and factors kernels on them.

    Nothing here depends on the target, so fits with other losses or weights can share it.
    """

    def __init__(self, data: Dataset, model_spec: ModelSpec, lender: Lender | None = None) -> None:
        self._lender = lender
        self.encoder: Encoder = (
            lender.cache.encoder if lender else Encoder.fit(data.samples, data.schema)
        )
        self._data = data
        self._model_spec = model_spec
        self._options = model_spec.options
        self._dictionary = model_spec.kernels
        self._made: dict[tuple[Kernels, int], Shared[Factors]] = {}

    def for_passing_use(self) -> "FactorCache":
        """A cache that has all of this one's factors, and whose own additions die with it."""
        other = copy(self)
        other._made = dict(self._made)
        return other

    def rank_limit(self, asked: int | None) -> int:
        """The limit to factor with, which is doubled where the asked one would hardly cut."""
        if self._lender:
            return self._lender.cache.rank_limit(asked)
        rank = asked or self._options.rank
        hardly_cuts = rank < len(self._data) <= NEARLY_WHOLE * rank <= HIGHEST_RANK
        return 2 * rank if hardly_cuts and not self._options.max_rank else rank

    def factors(self, kernels: Kernels, rank: int) -> Factors:
        """The kernels' factors. They are made once, and their time is charged to each user."""
        shared = self._made.get((kernels, rank))
        if shared is None:
            shared = self._made[kernels, rank] = Shared(lambda: self._factorise(kernels, rank))
        return shared.use()

    def _factorise(self, kernels: Kernels, rank: int) -> Factors:
        """Factor the kernels. One that the dictionary also has reuses its factor."""
        options = self._options.but(max_rank=rank)
        if self._lender and borrowing.pays(len(self._data), len(kernels), rank):
            cache, rows = self._lender
            lent = cache.factors(kernels, rank)
            return borrowing.borrow(lent, rows, self._data.samples, self.encoder, options)
        announce(f"factoring {len(kernels):,} kernels on {len(self._data):,} rows")
        known = None
        if self._draws_on_dictionary(kernels):
            known = self.factors(self._dictionary, rank)
        self._require_memory(kernels, rank)
        return factorise(kernels, self._data.samples, self.encoder, options, known)

    def higher_rank(self, space: Space, rank: int, copies: int = 1) -> int | None:
        """Twice `rank`, or None if the rank need not or may not grow.

        It need not if no kernel of `space` is cut. It may not if the user has set `max_rank`, past
        `HIGHEST_RANK` or `MOST_CELLS`, or if memory is short for `copies` of the larger factors.
        """
        if self._lender:
            return self._lender.cache.higher_rank(space, rank, copies)
        factors = space.factors
        if self._options.max_rank or not factors.cut.any() or 2 * rank > HIGHEST_RANK:
            return None
        if (len(factors.matrix) + rank * factors.cut.sum()) * len(self._data) > MOST_CELLS:
            return None
        try:
            self._require_memory(space.kernels, 2 * rank, copies)
        except InputError:
            return None
        return 2 * rank

    def _require_memory(self, kernels: Kernels, rank: int, copies: int = 1) -> None:
        options = self._options.but(max_rank=rank)
        model_spec = replace(self._model_spec, kernels=kernels, options=options)
        memory.require(self._data, model_spec, len(self._data), copies)

    def _draws_on_dictionary(self, kernels: Kernels) -> bool:
        """Whether `kernels` is not the dictionary, but has one of its kernels, whole or cut."""
        if kernels == self._dictionary:
            return False
        whole = (uncut(kernel) for kernel in kernels if kernel.leading != 0)
        return not set(self._dictionary).isdisjoint(whole)
