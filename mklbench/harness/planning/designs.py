"""What a dataset plugin is."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import Field

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.settings import Named
from mklbench.data.dataset import Column, Dataset, Samples, Schema
from mklbench.data.targets import Task
from mklbench.kernels.dictionaries import Additive, Dictionary
from mklbench.objective.losses import Loss, Squared
from mklbench.objective.theory import Assumption


class RealData(Named):
    @abstractmethod
    def load(self) -> Dataset: ...


class Suite(Named):
    """A name for several datasets."""

    members: ClassVar[tuple[str, ...]]
    default_of: ClassVar[tuple[str, ...]] = ()  # the kinds of study that run it when given no data
    vary: ClassVar[dict[str, tuple[float, ...]]] = {}  # what they then sweep


class Design(Named):
    """A distribution with a known truth. Each repeat draws new rows from it."""

    task: ClassVar[Task]
    sizes: ClassVar[tuple[int, ...]] = (100, 200, 400, 800, 1600)  # for learning curves
    short_curve: ClassVar[int] = 4  # how many of those `compare` takes
    axes: ClassVar[tuple[str, ...]] = ()  # parameters in which a sweep measures a rate, as in n
    n: int = Field(default=300, ge=10)
    loss: str | None = None  # its paper's, in place of the default; a study's own wins

    @abstractmethod
    def inputs(self, n: int, rng: np.random.Generator) -> Array:
        """(n, features)"""

    @abstractmethod
    def mean(self, x: Array) -> Array:
        """E[y | x], where classes are -1 and +1."""

    @abstractmethod
    def support(self) -> Array:
        """(M,) Which kernels of `dictionary` are true."""

    def dictionary(self) -> Dictionary:
        return Additive()

    def errors(self, n: int, rng: np.random.Generator) -> Array:
        """The noise of a regression. It must be symmetric."""
        return rng.standard_normal(n)

    def oracle(self, x: Array, loss: Loss) -> Array | None:
        """The best function in the kernels' span, if it has a closed form under this loss."""
        return self.mean(x) if type(loss) is Squared else None

    def meets(self, loss: Loss) -> tuple[Assumption, ...]:
        """The theorems' assumptions that are known to hold in its own dictionary."""
        return ()

    def tau(self) -> float:
        """The kernels' eigenvalues fall as l^(-1/tau); 0 for Gaussian or finite-rank ones."""
        return 0.0

    def truth_norms(self) -> Array | None:
        """(M,) The RKHS norms of the true components, under the normalised kernels."""
        return None

    def draw(self, n: int, rng: np.random.Generator) -> Dataset:
        x = self.inputs(n, rng)
        schema = Schema(tuple(Column(f"x{j + 1}") for j in range(x.shape[1])))
        if self.task == "regression":
            return Dataset(Samples(x), schema, self.mean(x) + self.errors(n, rng))
        positive = rng.random(n) < (1 + self.mean(x)) / 2
        return Dataset(Samples(x), schema, positive.astype(int), ("-1", "+1"))


class SparseDesign(Design):
    """One kernel on each of M features, of which the first `sparsity` matter."""

    axes = ("M", "sparsity")
    M: int = Field(default=20, ge=1)
    sparsity: int = Field(default=4, ge=1)

    def model_post_init(self, context: object) -> None:
        if self.sparsity > self.M:
            raise InputError(f"{self.name}: sparsity {self.sparsity} exceeds M = {self.M}")

    def support(self) -> Array:
        return np.arange(self.M) < self.sparsity
