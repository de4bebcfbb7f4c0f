"""Decoys: copies of features, views, groups or Gram matrices, with their rows permuted.

A decoy has the values of its original, and cannot matter. Each row takes a decoy's values from
another row, its *donor*, on the same side of the split. So no test row is seen in training.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset, Samples, Schema
from mklbench.data.splits import group_labels


class _Block(NamedTuple):
    """Something that is copied as a whole."""

    kind: Literal["feature", "view", "group", "gram"]
    name: str
    columns: tuple[int, ...] = ()  # a Gram matrix has none


class _Decoy(NamedTuple):
    name: str
    original: _Block


@dataclass(frozen=True, eq=False)
class Decoys:
    """The decoys of one dataset. They are the same in every split, apart from their rows' order."""

    members: tuple[_Decoy, ...]
    schema: Schema  # of the data with them. Their columns and matrices come last
    of_column: dict[int, int]  # by position in `schema`, the decoy that a column belongs to
    of_gram: dict[int, int]  # likewise for a Gram matrix
    stream: tuple[int, ...] = ()  # joins the seeds of any draw but the first

    @classmethod
    def of(cls, schema: Schema, count: int, seed: int, draw: int = 0) -> "Decoys":
        """Choose `count` originals. All are copied once, in random order, before any is twice."""
        blocks = _blocks(schema)
        stream = (draw,) if draw else ()
        order = np.resize(np.random.default_rng([seed, *stream]).permutation(len(blocks)), count)
        members = tuple(
            _Decoy(f"decoy {number} ({blocks[position].name})", blocks[position])
            for number, position in enumerate(order, 1)
        )
        columns, groups, grams = list(schema.columns), dict(schema.groups), list(schema.grams)
        distances = list(schema.distances)
        of_column: dict[int, int] = {}
        of_gram: dict[int, int] = {}
        for number, (name, original) in enumerate(members):
            own = range(len(columns), len(columns) + len(original.columns))
            of_column |= dict.fromkeys(own, number)
            copied = [schema.columns[j] for j in original.columns]
            if original.kind == "feature":
                columns.append(replace(copied[0], name=name))
            elif original.kind == "view":
                columns += [replace(column, view=name) for column in copied]
            elif original.kind == "group":
                columns += [replace(c, name=f"{name}: {c.full_name}", view="") for c in copied]
                groups[name] = tuple(own)
            else:
                of_gram[len(grams)] = number
                grams.append(name)
                if original.name in schema.distances:
                    distances.append(name)
        extended = replace(
            schema,
            columns=tuple(columns),
            groups=groups,
            grams=tuple(grams),
            distances=tuple(distances),
        )
        return cls(members, extended, of_column, of_gram, stream)

    def __len__(self) -> int:
        return len(self.members)

    def added_to(self, data: Dataset, rng: np.random.Generator) -> Dataset:
        """The data with the decoys, where all its rows are for training."""
        return self.added_to_split(data, data.take(np.arange(0)), rng)[0]

    def added_to_split(
        self, train: Dataset, test: Dataset, rng: np.random.Generator
    ) -> tuple[Dataset, Dataset]:
        """Both sides of a split with the decoys. The training side depends on no test row."""
        if not self.members:
            return train, test
        training_donors = _donors(train, len(self), rng)
        test_donors = _donors(test, len(self), rng)

        def extended(side: Dataset, donors: Array) -> Dataset:
            samples = replace(
                side.samples,
                table=self._table(side.samples, donors),
                grams=self._grams(side.samples, donors, train.samples, training_donors),
                absent=self._absent(side.samples, donors),
            )
            # Rows that are copies of each other stay linked, whatever their decoys hold.
            labels = group_labels(side)
            are_linked = len(np.unique(labels)) < len(side)
            clusters = labels if are_linked else side.clusters
            return replace(side, samples=samples, schema=self.schema, clusters=clusters)

        with_decoys = extended(train, training_donors)
        return with_decoys, extended(test, test_donors) if len(test) else test

    def _table(self, samples: Samples, donors: Array) -> Any:
        """The table with the decoys' columns. It stays sparse if it was."""
        parts = [samples.table]
        for decoy, rows in zip(self.members, donors):
            if decoy.original.columns:
                parts.append(samples.table[:, list(decoy.original.columns)][rows])
        if sparse.issparse(samples.table):
            return sparse.hstack(parts, format="csr")
        return np.hstack(parts)

    def _grams(
        self, samples: Samples, donors: Array, training: Samples, training_donors: Array
    ) -> Array | None:
        """The Gram matrices with the decoys', in which rows are as similar as their donors."""
        if not self.of_gram:
            return samples.grams
        assert samples.grams is not None and training.positions is not None
        grams = np.pad(samples.grams, [(0, 0), (0, 0), (0, len(self.of_gram))])
        for position, number in self.of_gram.items():
            original = samples.grams[
                :, :, self.schema.grams.index(self.members[number].original.name)
            ]
            columns = np.arange(original.shape[1])
            columns[training.positions] = training.positions[training_donors[number]]
            grams[:, :, position] = original[np.ix_(donors[number], columns)]
        return grams

    def _absent(self, samples: Samples, donors: Array) -> dict[str, Array]:
        """The marks of absent views and matrices. A row lacks a decoy if its donor lacks that."""
        absent = dict(samples.absent)
        for (name, original), rows in zip(self.members, donors):
            if original.kind in ("view", "gram") and original.name in samples.absent:
                absent[name] = samples.absent[original.name][rows]
        return absent


def _blocks(schema: Schema) -> list[_Block]:
    """The views, the groups, the features in neither, and the Gram matrices; no covariates."""
    views = [_Block("view", name, columns) for name, columns in schema.views.items()]
    groups = [_Block("group", name, columns) for name, columns in schema.groups.items()]
    taken = {j for block in (*views, *groups) for j in block.columns}
    loose = [j for j in schema.features if j not in taken]
    features = [_Block("feature", schema.columns[j].name, (j,)) for j in loose]
    return [*features, *views, *groups, *(_Block("gram", name) for name in schema.grams)]


def _donors(data: Dataset, count: int, rng: np.random.Generator) -> Array:
    """(count, n) Each row's donor, for each of `count` decoys.

    Subjects are permuted as wholes, so that a decoy varies as little within one as its original
    does. A subject takes its donor's rows in random order, and over again if they are too few.
    """
    donors = np.empty((count, len(data)), dtype=int)
    if not len(data):
        return donors
    subjects = group_labels(data)
    sizes = np.bincount(subjects)
    starts = np.cumsum(sizes) - sizes  # in any order of the rows that goes subject by subject
    place_in_subject = np.argsort(np.argsort(subjects, kind="stable")) - starts[subjects]
    shuffled = np.argsort(subjects)
    for of_decoy in donors:
        draws = rng.random(len(data))
        if len(sizes) < len(data):  # or else there is nothing to shuffle within a subject
            shuffled = np.lexsort((draws, subjects))
        giver = rng.permutation(len(sizes))[subjects]
        of_decoy[:] = shuffled[starts[giver] + place_in_subject % sizes[giver]]
    return donors
