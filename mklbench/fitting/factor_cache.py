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
from mklbench.kernels.rank_limits import RankLimits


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
        self._made: dict[tuple[Kernels, RankLimits], Shared[Factors]] = {}

    def for_passing_use(self) -> "FactorCache":
        """A cache that has all of this one's factors, and whose own additions die with it."""
        other = copy(self)
        other._made = dict(self._made)
        return other

    def suited(self, asked: RankLimits | None) -> RankLimits:
        """The limits to factor with: the asked or the first ones, as they suit the rows."""
        if self._lender:
            return self._lender.cache.suited(asked)
        limits = asked or RankLimits(self._options.rank)
        return limits if self._options.max_rank else limits.for_rows(len(self._data))

    def factors(self, kernels: Kernels, limits: RankLimits) -> Factors:
        """The kernels' factors. They are made once, and their time is charged to each user."""
        shared = self._made.get((kernels, limits))
        if shared is None:
            shared = self._made[kernels, limits] = Shared(lambda: self._factorise(kernels, limits))
        return shared.use()

    def _factorise(self, kernels: Kernels, limits: RankLimits) -> Factors:
        """Factor the kernels. One that the dictionary also has reuses its factor."""
        samples, options = self._data.samples, self._options
        if self._lender and borrowing.pays(len(samples), len(kernels), limits.highest):
            cache, rows = self._lender
            lent = cache.factors(kernels, limits)
            return borrowing.borrow(lent, rows, samples, self.encoder, options, limits)
        announce(f"factoring {len(kernels):,} kernels on {len(samples):,} rows")
        known = None
        if self._draws_on_dictionary(kernels):
            known = self.factors(self._dictionary, limits)
        self._require_memory(kernels, limits)
        return factorise(kernels, samples, self.encoder, options, limits, known)

    def higher_limits(self, space: Space, wanted: Array, copies: int) -> RankLimits | None:
        """The space's limits, doubled for as many of the kernels at `wanted` as can be afforded.

        It is None if none can, if the user has set `max_rank`, or if memory is short for `copies`
        of the larger factors.
        """
        if self._lender:
            return self._lender.cache.higher_limits(space, wanted, copies)
        if self._options.max_rank:
            return None
        limits, size = space.limits, len(space.factors.matrix)
        for kernel in (space.kernels[m] for m in wanted):
            higher, larger = limits.doubled(kernel), size + limits.of(kernel)
            if higher.are_affordable(larger, len(self._data)):
                limits, size = higher, larger
        if limits == space.limits:
            return None
        try:
            self._require_memory(space.kernels, limits, copies)
        except InputError:
            return None
        return limits

    def _require_memory(self, kernels: Kernels, limits: RankLimits, copies: int = 1) -> None:
        model_spec = replace(self._model_spec, kernels=kernels)
        memory.require(self._data, model_spec, len(self._data), copies, limits=limits)

    def _draws_on_dictionary(self, kernels: Kernels) -> bool:
        """Whether `kernels` is not the dictionary, but has one of its kernels, whole or cut."""
        if kernels == self._dictionary:
            return False
        whole = (uncut(kernel) for kernel in kernels if kernel.leading != 0)
        return not set(self._dictionary).isdisjoint(whole)
