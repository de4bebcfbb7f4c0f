"""Sparse additive truths on uniform features, and one with interactions that they cannot fit."""

from collections.abc import Iterator
from itertools import combinations
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from mklbench import (
    Array,
    Dictionary,
    Gaussian,
    InputError,
    Kernel,
    Schema,
    SparseDesign,
    Task,
    hookimpl,
)

# Each has mean 0 and variance 1 when x is uniform on [-1, 1].
SHAPES = (
    lambda x: np.sqrt(2) * np.sin(np.pi * x),
    lambda x: np.sqrt(5) * (3 * x**2 - 1) / 2,
    lambda x: np.sqrt(3) * x,
    lambda x: np.sqrt(2) * np.cos(np.pi * x),
)
TERMS = 30  # cosines in an effect of a set smoothness


class Windows(Dictionary):
    """A Gaussian on each feature, in groups of neighbouring features"""

    name = "windows"
    size: int = Field(default=5, ge=1)
    overlap: int = Field(default=0, ge=0)  # features that a group shares with the next

    def model_post_init(self, context: object) -> None:
        if self.overlap >= self.size:
            raise InputError(f"groups of {self.size} cannot overlap by {self.overlap}")

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        """One kernel for each feature, in the group of every window that covers the feature."""
        stride = self.size - self.overlap
        # A window that started within the last `overlap` features would add none of its own.
        starts = range(0, max(len(schema.features) - self.overlap, 1), stride)
        for position, j in enumerate(schema.features):
            groups = tuple(f"from {k + 1}" for k in starts if k <= position < k + self.size)
            yield Kernel(schema.columns[j].full_name, Gaussian(), (j,), groups=groups)


class UniformFeatures(SparseDesign):
    """A base for designs with features that are uniform on [-1, 1], and Gaussian noise."""

    task: ClassVar[Task] = "regression"
    noise: float = Field(default=0.5, gt=0)
    correlation: float = Field(default=0.0, ge=0, lt=1)  # of the normals behind every two features

    def inputs(self, n: int, rng: np.random.Generator) -> Array:
        own = rng.standard_normal((n, self.M))
        shared = rng.standard_normal((n, 1))
        normal = np.sqrt(1 - self.correlation) * own + np.sqrt(self.correlation) * shared
        return np.asarray(2 * ndtr(normal) - 1)

    def errors(self, n: int, rng: np.random.Generator) -> Array:
        return self.noise * rng.standard_normal(n)


class AdditiveRegression(UniformFeatures):
    """A sum of smooth effects with variance 1, plus Gaussian noise"""

    name = "additive-regression"
    smoothness: float | None = Field(default=None, gt=0)  # in derivatives; by default SHAPES
    smoothness_ratio: float | None = Field(default=None, ge=1)  # the first effect's over the last's
    size_ratio: float | None = Field(default=None, ge=1)  # likewise, of their standard deviations
    group_size: int | None = Field(default=None, ge=1)  # the truth fills the first groups
    overlap: int | None = Field(default=None, ge=0)

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        for key, needed in (("smoothness_ratio", "smoothness"), ("overlap", "group_size")):
            if getattr(self, key) and not getattr(self, needed):
                raise InputError(f"{self.name}: {key} needs a {needed}")

    def _falling(self, ratio: float | None) -> Array:
        """A factor for each true effect, which falls evenly on a log scale from 1 to 1 / ratio."""
        return np.geomspace(1, 1 / (ratio or 1), self.sparsity)

    def effect(self, j: int, x: Array) -> Array:
        """The effect of feature j at its values x, with mean 0 and variance 1."""
        if self.smoothness is None:
            return np.asarray(SHAPES[j % len(SHAPES)](x))
        # A cosine series whose k-th weight is k^-(s + 1/2) has, in the limit, s derivatives.
        k = np.arange(1, TERMS + 1)
        smoothness = self.smoothness * self._falling(self.smoothness_ratio)
        signs = np.random.default_rng(j).choice([-1, 1], TERMS)  # the same in every draw
        weights = signs * k ** -(smoothness[j] + 0.5)
        cosines = np.sqrt(2) * np.cos(np.pi * np.outer((x + 1) / 2, k))
        return np.asarray(cosines @ weights / np.linalg.norm(weights))

    def signal(self, x: Array) -> Array:
        """The sum of the true effects, scaled to variance 1 for independent features."""
        sizes = self._falling(self.size_ratio)
        effects = [size * self.effect(j, x[:, j]) for j, size in enumerate(sizes)]
        return np.asarray(np.sum(effects, axis=0) / np.linalg.norm(sizes))

    def mean(self, x: Array) -> Array:
        return self.signal(x)

    def dictionary(self) -> Dictionary:
        if self.group_size:
            return Windows(size=self.group_size, overlap=self.overlap or 0)
        return super().dictionary()


class Additive(AdditiveRegression):
    """The sign of a sum of smooth effects with variance 1, plus Gaussian noise"""

    name = "additive"
    task = "classification"
    noise: float = Field(default=0.3, gt=0)

    def mean(self, x: Array) -> Array:
        return np.asarray(2 * ndtr(self.signal(x) / self.noise) - 1)


class Sparse(Additive):
    """`additive` with 3 true features among 150, on 100 rows, under the hinge loss"""

    name = "sparse"
    short_curve = 0  # it would cost several times as much as the comparison
    loss: str | None = "hinge"
    n: int = Field(default=100, ge=10)
    M: int = Field(default=150, ge=1)
    sparsity: int = Field(default=3, ge=1)


class Dense(AdditiveRegression):
    """`additive-regression` in which all 20 features matter"""

    name = "dense"
    short_curve = 3
    sparsity: int = Field(default=20, ge=1)


class Pairs(Dictionary):
    """A Gaussian on each feature, and on each pair of features"""

    name = "pairs"

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        for size in (1, 2):
            for columns in combinations(schema.features, size):
                name = " x ".join(schema.columns[j].name for j in columns)
                yield Kernel(name, Gaussian(), columns)


class Interactions(UniformFeatures):
    """Products of pairs of features, with no main effects: additive methods learn nothing"""

    name = "interactions"
    M: int = Field(default=6, ge=2)
    sparsity: int = Field(default=2, ge=1)  # pairs: (x1, x2), (x3, x4), ...

    def model_post_init(self, context: object) -> None:
        if 2 * self.sparsity > self.M:
            raise InputError(f"{self.sparsity} pairs need M >= {2 * self.sparsity}")

    def mean(self, x: Array) -> Array:
        # The factor 3 gives each product variance 1.
        products = 3 * x[:, 0 : 2 * self.sparsity : 2] * x[:, 1 : 2 * self.sparsity : 2]
        return np.asarray(products.sum(axis=1) / np.sqrt(self.sparsity))

    def dictionary(self) -> Dictionary:
        return Pairs()

    def support(self) -> Array:
        true = {(2 * k, 2 * k + 1) for k in range(self.sparsity)}
        pairs = [pair in true for pair in combinations(range(self.M), 2)]
        singles = [False] * self.M
        return np.array(singles + pairs)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [Additive, AdditiveRegression, Sparse, Dense, Interactions]


@hookimpl
def mklbench_kernels() -> list[type]:
    return [Pairs, Windows]
