"""The default dictionary, which suits its kernels to the kind of values in each block."""

from collections.abc import Iterator
from math import sqrt
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples, Schema
from mklbench.kernels.dictionaries import Dictionary, blocks, on_feature
from mklbench.kernels.fences import fences
from mklbench.kernels.functions import (
    Chi2,
    Cosine,
    Gaussian,
    KernelFunction,
    Laplacian,
    Linear,
    Scaling,
)
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.special import on_text
from mklbench.kernels.spectrum import Spectrum

# A block's columns have different scales, share one, sum to a constant, or are mostly zero.
BlockKind = Literal["unlike", "alike", "histogram", "counts"]

# A block is sparse counts if it has this many columns, with no more than this share non-zero.
COUNT_COLUMNS, COUNT_SHARE = 50, 0.25
# A column that is seldom zero, such as an age beside word counts, is an ordinary feature. One that
# is seldom anything else has too few rows to learn its own effect from.
DENSE_SHARE, RARE_SHARE = 0.9, 0.1
# Columns share a scale if their variances are as evenly spread as this many equal ones.
ALIKE_COLUMNS = 4
HISTOGRAM_RANGE = 0.02  # the totals of a histogram's rows differ by less than this share
LAPLACIAN_COLUMNS = 500  # its distances are no matrix product, so on more columns it is slow


class Default(Dictionary):
    """A Gaussian on each feature, and joint kernels that suit all features, or each view"""

    name = "default"
    # All are set by `adapted`.
    kinds: dict[str, BlockKind] = {}  # of the views and groups
    counts: tuple[int, ...] = ()  # the other features that are sparse counts
    rare: tuple[int, ...] = ()  # those of them that get no kernel of their own

    def adapted(self, samples: Samples, schema: Schema) -> Self:
        named, loose = blocks(schema)
        kinds = {name: _kind(_values(samples, schema, named[name], name)) for name in named}
        numeric = np.array([j for j in loose if not schema.columns[j].levels], dtype=int)
        shares = _filled(_values(samples, schema, tuple(numeric)))
        is_count = shares < DENSE_SHARE
        if is_count.sum() < 2 * COUNT_COLUMNS or shares[is_count].mean() > COUNT_SHARE:
            return self.but(kinds=kinds)
        rare = numeric[shares < RARE_SHARE]
        return self.but(kinds=kinds, counts=numeric[is_count].tolist(), rare=rare.tolist())

    def text_kernels(self, schema: Schema) -> Iterator[Kernel]:
        return on_text(schema, Spectrum())

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        named, loose = blocks(schema)
        ordinary = tuple(sorted(set(loose) - set(self.counts)))
        with_own_kernel = sorted(set(loose) - set(self.rare))
        # Narrower kernels on single features overfit where the joint kernels would do better.
        smooth = Gaussian(width=2)
        yield from (on_feature(schema, j, smooth) for j in with_own_kernel)
        if ordinary:
            name = "other features" if named or self.counts else "all features"
            yield from _joint(schema, name, ordinary, "unlike", "")
        if self.counts:
            yield from _joint(schema, "sparse features", self.counts, "counts", "")
        for name, columns in named.items():
            yield from _joint(schema, name, columns, self.kinds.get(name, "unlike"), name)


def _joint(
    schema: Schema, name: str, columns: tuple[int, ...], kind: BlockKind, view: str
) -> Iterator[Kernel]:
    """Yield the kernels on all of a block's columns that suit its kind."""
    count = len(columns)
    coded_width = sum(len(schema.columns[j].levels) or 1 for j in columns)
    wide = Gaussian(width=sqrt(count))
    sharp = Gaussian(width=sqrt(count) / 2)
    # A Laplacian follows sharp changes, and unlike a narrow Gaussian it does not just memorise.
    if coded_width <= LAPLACIAN_COLUMNS:
        sharp = Laplacian(width=count / 2)
    # Standardising a rare column would make each of its few values an outlier.
    choices: dict[BlockKind, dict[str, tuple[KernelFunction, Scaling | None]]] = {
        "unlike": {
            "linear": (Linear(), None),
            "wide": (wide, None),
            "sharp": (sharp, None),
        },
        "alike": {
            "linear": (Linear(), None),
            "wide": (wide, None),
            "raw linear": (Linear(), "common"),
            "raw Gaussian": (Gaussian(width=0.7 * sqrt(count)), "common"),
        },
        "histogram": {
            "linear": (Linear(), None),
            "wide": (wide, None),
            "cosine": (Cosine(), "root"),
            "chi2": (Chi2(), "tamed"),
        },
        "counts": {
            "raw linear": (Linear(), "common"),
            "cosine": (Cosine(), "root"),
            "root Gaussian": (Gaussian(width=1), "root"),
        },
    }
    for label, (function, scaling) in choices[kind].items():
        yield Kernel(f"{name} ({label})", function, columns, view=view, scaling=scaling)


def _values(samples: Samples, schema: Schema, columns: tuple[int, ...], view: str = "") -> Any:
    """The numeric columns, on the rows that have the view."""
    x = samples.table[:, [j for j in columns if not schema.columns[j].levels]]
    if view in samples.absent:
        x = x[np.flatnonzero(~samples.absent[view])]
    return x


def _filled(x: Any) -> Array:
    """(columns,) The share of each column that is not zero."""
    return np.asarray((x != 0).sum(axis=0) / max(x.shape[0], 1))


def _kind(x: Any) -> BlockKind:
    """Judge the kind of a block from its numeric columns, which may be sparse."""
    if x.shape[1] < ALIKE_COLUMNS or not x.shape[0]:
        return "unlike"
    if x.shape[1] >= COUNT_COLUMNS and _filled(x).mean() <= COUNT_SHARE:
        return "counts"
    x = x.toarray() if sparse.issparse(x) else x
    totals = np.ma.masked_invalid(x).sum(axis=1)
    if not (x < 0).any() and np.ma.ptp(totals) < HISTOGRAM_RANGE * totals.mean():
        return "histogram"
    variances = np.ma.masked_invalid(fences(x).tamed(x)).var(axis=0)
    evenly_spread = variances.sum() ** 2 > ALIKE_COLUMNS * (variances**2).sum()
    return "alike" if evenly_spread else "unlike"
