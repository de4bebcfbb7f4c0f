"""A kernel whose length scales are learnt from the labels, and the dictionary that adds it."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import PositiveFloat

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Schema
from mklbench.kernels.default import Default
from mklbench.kernels.dictionaries import blocks
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.learning import Labelled, LearningFunction
from mklbench.kernels.length_scales import distances, learn_scales

QUANTILES = np.linspace(0, 1, 11)  # of a feature, between which its ranks are interpolated
MOST_COLUMNS = 500  # of a block, once coded; rows seldom suffice to tell more apart


class Matern(LearningFunction):
    """(1 + r) exp(-r), where r is a distance whose length scales are learnt from the labels

    The Matern kernel of smoothness 3/2, on standardised features. Each feature may first be moved
    part of the way to its ranks, which evens out a skewed one.

    Parameters
    ----------
    length_scales : tuple of float, optional
        One for each coded column. If they are given, nothing is learnt. Until they are learnt, each
        is the root of the number of columns.
    warps, knots, ranks : tuple of float, optional
        How far each column is moved, from 0 to 1; its quantiles; and their ranks. All are learnt.
    """

    name = "matern"
    compares_rows = takes_gaps = True
    length_scales: tuple[PositiveFloat, ...] = ()
    warps: tuple[float, ...] = ()
    knots: tuple[float, ...] = ()
    ranks: tuple[float, ...] = ()

    def __call__(self, x: Array, z: Array) -> Array:
        apart = distances(self._scaled(x), self._scaled(z))
        return np.asarray((1 + apart) * np.exp(-apart))

    def diagonal(self, x: Array) -> Array:
        return np.ones(len(x))

    def _scaled(self, x: Array) -> Array:
        """The rows, warped and in units of the length scales."""
        width = x.shape[1]
        if len(self.length_scales) not in (0, width):
            raise InputError(
                f"matern has {len(self.length_scales)} length scales for {width} columns"
            )
        if self.warps:
            knots, ranks = np.reshape([self.knots, self.ranks], (2, width, -1))
            x = x + np.array(self.warps) * (_interpolated(x, knots, ranks) - x)
        return np.asarray(x / (self.length_scales or np.sqrt(width)))

    def learn(self, rows: Labelled) -> Self:
        if self.length_scales:
            return self
        knots, ranks = _rank_maps(rows.x)
        rates, warps = learn_scales(rows, _interpolated(rows.x, knots, ranks))
        return self.but(
            length_scales=(1 / rates).tolist(),
            warps=warps.tolist(),
            knots=knots.ravel().tolist(),
            ranks=ranks.ravel().tolist(),
        )


def _interpolated(x: Array, knots: Array, values: Array) -> Array:
    """(n, d) Each column through its own broken line, which is flat beyond its ends."""
    return np.column_stack([np.interp(*each) for each in zip(x.T, knots, values)])


def _rank_maps(x: Array) -> tuple[Array, Array]:
    """(d, knots) Each column's quantiles, and their ranks with the column's mean and spread."""
    knots = np.quantile(x, QUANTILES, axis=0).T
    # Tied values share the middle of their ranks.
    ranks = np.array(
        [
            column.searchsorted(own, "left") + column.searchsorted(own, "right")
            for column, own in zip(np.sort(x, axis=0).T, knots)
        ]
    )
    ranked = _interpolated(x, knots, ranks)
    stretch = x.std(axis=0) / np.maximum(ranked.std(axis=0), np.finfo(float).eps)
    return knots, (x.mean(axis=0) + (ranks.T - ranked.mean(axis=0)) * stretch).T


class Learnt(Default):
    """The default kernels, and on all features or each view one with learnt length scales"""

    name = "learnt"

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        yield from super().kernels(schema)
        named, loose = blocks(schema)
        ordinary = tuple(sorted(set(loose) - set(self.counts)))
        if _can_learn(schema, ordinary):
            name = "other features" if named or self.counts else "all features"
            yield Kernel(f"{name} (learnt)", Matern(), ordinary)
        for name, columns in named.items():
            if self.kinds.get(name) != "counts" and _can_learn(schema, columns):
                yield Kernel(f"{name} (learnt)", Matern(), columns, view=name)


def _can_learn(schema: Schema, columns: tuple[int, ...]) -> bool:
    """Whether a block has features to weigh against each other, and not too many."""
    coded_width = sum(len(schema.columns[j].levels) or 1 for j in columns)
    return len(columns) > 1 and coded_width <= MOST_COLUMNS
