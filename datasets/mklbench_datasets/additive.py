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


class AdditiveRegression(SparseDesign):
    """A sum of smooth effects with variance 1, plus Gaussian noise"""

    name = "additive-regression"
    task: ClassVar[Task] = "regression"
    noise: float = Field(default=0.5, gt=0)
    correlation: float = Field(default=0.0, ge=0, lt=1)  # of the normals behind every two features

    def inputs(self, n: int, rng: np.random.Generator) -> Array:
        own, shared = rng.standard_normal((n, self.M)), rng.standard_normal((n, 1))
        normal = np.sqrt(1 - self.correlation) * own + np.sqrt(self.correlation) * shared
        return np.asarray(2 * ndtr(normal) - 1)

    def signal(self, x: Array) -> Array:
        effects = [SHAPES[j % len(SHAPES)](x[:, j]) for j in range(self.sparsity)]
        return np.asarray(np.sum(effects, axis=0) / np.sqrt(self.sparsity))

    def mean(self, x: Array) -> Array:
        return self.signal(x)

    def errors(self, n: int, rng: np.random.Generator) -> Array:
        return self.noise * rng.standard_normal(n)


class Additive(AdditiveRegression):
    """The sign of a sum of smooth effects with variance 1, plus Gaussian noise"""

    name = "additive"
    task = "classification"
    noise: float = Field(default=0.3, gt=0)

    def mean(self, x: Array) -> Array:
        return np.asarray(2 * ndtr(self.signal(x) / self.noise) - 1)


class Pairs(Dictionary):
    """A Gaussian on each feature, and on each pair of features"""

    name = "pairs"

    def kernels(self, schema: Schema) -> Iterator[Kernel]:
        for size in (1, 2):
            for columns in combinations(schema.features, size):
                name = " x ".join(schema.columns[j].name for j in columns)
                yield Kernel(name, Gaussian(), columns)


class Interactions(AdditiveRegression):
    """Products of pairs of features, with no main effects: additive methods learn nothing"""

    name = "interactions"
    M: int = Field(default=6, ge=2)
    sparsity: int = Field(default=2, ge=1)  # pairs: (x1, x2), (x3, x4), ...

    def model_post_init(self, context: object) -> None:
        if 2 * self.sparsity > self.M:
            raise InputError(f"{self.sparsity} pairs need M >= {2 * self.sparsity}")

    def signal(self, x: Array) -> Array:
        products = 3 * x[:, 0 : 2 * self.sparsity : 2] * x[:, 1 : 2 * self.sparsity : 2]
        return np.asarray(products.sum(axis=1) / np.sqrt(self.sparsity))

    def dictionary(self) -> Dictionary:
        return Pairs()

    def support(self) -> Array:
        true = {(2 * k, 2 * k + 1) for k in range(self.sparsity)}
        pairs = [pair in true for pair in combinations(range(self.M), 2)]
        return np.array([False] * self.M + pairs)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [Additive, AdditiveRegression, Interactions]


@hookimpl
def mklbench_kernels() -> list[type]:
    return [Pairs]
