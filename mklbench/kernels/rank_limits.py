"""The limits on the ranks of kernels' factors. They begin equal, and grow kernel by kernel."""

from dataclasses import dataclass

from mklbench.kernels.kernel import Kernel

# With at most this many times the rank in rows, a cut saves less than factoring twice costs.
NEARLY_WHOLE = 1.5
# Doubling a rank takes four to eight times as long, for about 1% less error. So only `max_rank`
# takes one past the highest, or all of them past so many cells, which are 4 GB.
HIGHEST_RANK, MOST_CELLS = 4000, 1e9
# The limits may always add so much in all. Beyond that, the rows times the square of the ranks' sum
# must stay below the second, which keeps a fit within about 2 GB.
ALWAYS_ADDED, MOST_WORK = 1500, 1.2e11


@dataclass(frozen=True)
class RankLimits:
    """A limit for all kernels, and higher ones for some, by their names."""

    usual: int
    raised: tuple[tuple[str, int], ...] = ()

    def of(self, kernel: Kernel) -> int:
        """The limit on one kernel's rank."""
        return dict(self.raised).get(kernel.name, self.usual) if self.raised else self.usual

    @property
    def highest(self) -> int:
        """The greatest of the limits."""
        return max([self.usual, *dict(self.raised).values()])

    def doubled(self, kernel: Kernel) -> "RankLimits":
        """The limits with that of one kernel twice as high."""
        raised = dict(self.raised) | {kernel.name: 2 * self.of(kernel)}
        return RankLimits(self.usual, tuple(sorted(raised.items())))

    def are_affordable(self, size: int, n: int) -> bool:
        """Whether the limits may grow to these, if the ranks then add up to `size` on n rows."""
        added = sum(rank - self.usual for _, rank in self.raised)
        is_quick = added <= ALWAYS_ADDED or n * size**2 <= MOST_WORK
        return is_quick and self.highest <= HIGHEST_RANK and n * size <= MOST_CELLS

    def for_rows(self, n: int) -> "RankLimits":
        """The limits for factors on n rows. One that would hardly cut is doubled."""

        def suited(rank: int) -> int:
            return 2 * rank if rank < n <= NEARLY_WHOLE * rank <= HIGHEST_RANK else rank

        raised = tuple((name, suited(rank)) for name, rank in self.raised)
        return RankLimits(suited(self.usual), raised)
