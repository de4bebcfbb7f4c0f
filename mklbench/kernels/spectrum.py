"""The spectrum kernel, which counts the runs of letters or words that two strings share."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.data.dataset import TextKind
from mklbench.kernels.cholesky import LowRank, pivoted_cholesky
from mklbench.kernels.functions import KernelFunction, products, squares, unit_rows

Unit = Literal["words", "letters", "dna", "strands"]
# For each kind of text, the units and the lengths of the runs that a penalty gets to choose among.
LENGTHS: dict[TextKind, dict[Unit, tuple[int, ...]]] = {
    "words": {"words": (1, 2), "letters": (4,)},
    "letters": {"letters": (1, 2, 3, 4)},
    "dna": {"dna": (1, 3, 5, 7), "strands": (6, 8)},
}
LABELS: dict[Unit, str] = {
    "words": "{}-grams of words",
    "letters": "{}-mers",
    "dna": "{}-mers",
    "strands": "{}-mers, either strand",
}
DENSE_SHARE = 0.1  # counts with more than this share non-zero are multiplied faster when dense
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


class Spectrum(KernelFunction):
    """The k-mers, or the runs of k words, that two strings share; for text columns

    Each string becomes the square roots of its counts, scaled to length 1, and the kernel is their
    inner product. It needs no vocabulary, so a new string may hold anything.

    Parameters
    ----------
    k : int, optional
        The length of a run. By default a column gets a kernel for each of several lengths.
    of : {"words", "letters", "dna", "strands"}, optional
        What a run is made of: words in lower case, letters as they are written, bases in either
        case, or bases on either strand, so that a sequence equals its reverse complement. By
        default it suits the column.
    """

    name = "spectrum"
    takes_text = True
    k: int | None = Field(default=None, ge=1)
    of: Unit | None = None

    def on_text(self, kind: TextKind) -> dict[str, KernelFunction]:
        lengths = LENGTHS[kind]
        if self.of:
            own_kind: Any = "dna" if self.of == "strands" else self.of
            lengths = {self.of: LENGTHS[own_kind][self.of]}
        if self.k:
            lengths = {next(iter(lengths)): (self.k,)}
        return {
            LABELS[unit].format(k): self.but(k=k, of=unit)
            for unit in lengths
            for k in lengths[unit]
        }

    def __call__(self, x: Array, z: Array) -> Array:
        profiles = self._profiles([*x[:, 0], *z[:, 0]])
        return products(profiles[: len(x)], profiles[len(x) :])

    def diagonal(self, x: Array) -> Array:
        return squares(self._profiles(list(x[:, 0])))

    def factor(self, x: Array, tol: float, max_rank: int) -> LowRank:
        rows = self._profiles(list(x[:, 0]))  # once, and not for each block of pivots
        found = pivoted_cholesky(
            lambda i, j: products(rows[i], rows[j]), squares(rows), tol, max_rank
        )
        return found._replace(anchors=x[found.anchors])

    def _profiles(self, strings: Sequence[str]) -> Any:
        """(n, runs) The roots of each string's counts, in rows of length 1, dense or sparse."""
        n = len(strings)
        if self.of in ("dna", "strands"):
            strings = [string.upper().replace("U", "T") for string in strings]
        if self.of == "strands":
            strings = [*strings, *(string.translate(_COMPLEMENT)[::-1] for string in strings)]
        tokens: Sequence[Sequence[str]] = strings
        if self.of == "words":
            tokens = [re.findall(r"\w+", string.casefold()) for string in strings]
        owners, runs = _runs(tokens, self.k or 1)
        shape = n, runs.max(initial=0) + 1
        counts = sparse.csr_array((np.ones(len(runs)), (owners % n, runs)), shape)
        profiles = unit_rows(counts.sqrt())
        is_dense = profiles.nnz > DENSE_SHARE * np.prod(shape)
        return profiles.toarray() if is_dense else profiles


def _runs(tokens: Sequence[Sequence[str]], k: int) -> tuple[Array, Array]:
    """Find every run of k tokens. Returns the sequence of each, and a number that equals share."""
    owners = np.repeat(np.arange(len(tokens)), list(map(len, tokens)))
    codes, distinct = pd.factorize(np.fromiter(chain.from_iterable(tokens), object))
    runs = codes
    for length in range(1, k):
        # A longer run is a shorter one and the token after it.
        runs = pd.factorize(runs[:-1] * len(distinct) + codes[length:])[0]
    starts = owners[: len(runs)]
    within_one = starts == owners[k - 1 :]
    return starts[within_one], pd.factorize(runs[within_one])[0]
