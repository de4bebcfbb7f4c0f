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
from mklbench.objective.cox import Cox
from mklbench.objective.losses import Loss, Squared
from mklbench.objective.theory import Assumption


class RealData(Named):
    """A fixed dataset that a plugin registers under a name.

    The first line of a subclass's docstring describes it in `mklbench list`, and its annotated
    attributes are parameters, as in ``name:key=value``.

    Parameters
    ----------
    decoys : int, optional
        The decoys that a study adds to it, in place of the study's own `--decoys`.
    decoy_draw : int, default=0
        Another number gives other decoys, on the same splits.
    train_rows : int, optional
        The most training rows of a random split. The test rows then take all the others.

    Attributes
    ----------
    name : str
        What `--datasets` calls it.
    """

    decoys: int | None = Field(default=None, ge=0)
    decoy_draw: int = Field(default=0, ge=0)
    train_rows: int | None = Field(default=None, ge=10)

    @abstractmethod
    def load(self) -> Dataset:
        """Read or download the data.

        Returns
        -------
        Dataset
            All its rows, which the study splits.

        Raises
        ------
        UnavailableError
            If the data cannot be had on this machine.
        """


class Suite(Named):
    """A name for several datasets.

    Attributes
    ----------
    name : str
        What `--datasets` calls it.
    members : tuple of str
        The datasets' names, with any parameters.
    default_of : tuple of str
        The kinds of study that run it when they are given no data.
    vary : dict of str to tuple of float
        The parameters that those studies then sweep, with their values.
    """

    members: ClassVar[tuple[str, ...]]
    default_of: ClassVar[tuple[str, ...]] = ()
    vary: ClassVar[dict[str, tuple[float, ...]]] = {}


class Design(Named):
    """A distribution with a known truth, from which each repeat draws new rows.

    A subclass gives `inputs`, `mean` and `support`. Its annotated attributes are further
    parameters, as in ``name:key=value``.

    Parameters
    ----------
    n : int, default=300
        The number of training rows in a comparison.
    loss : str, optional
        The loss of its paper, in place of the default. A study's own loss wins.

    Attributes
    ----------
    name : str
        What `--datasets` calls it.
    task : {"regression", "classification", "survival"}
        The kind of target. A classification has two classes.
    sizes : tuple of int
        The numbers of training rows along a learning curve.
    short_curve : int
        How many of those sizes `compare` takes, for the penalties whose theorems apply.
    curves_only : bool
        Whether `compare` draws only those curves on it, and compares no scores.
    axes : tuple of str
        The parameters in which a sweep measures a rate, as a curve does in `n`.
    """

    task: ClassVar[Task]
    sizes: ClassVar[tuple[int, ...]] = (100, 200, 400, 800, 1600)
    short_curve: ClassVar[int] = 4
    curves_only: ClassVar[bool] = False
    axes: ClassVar[tuple[str, ...]] = ()
    n: int = Field(default=300, ge=10)
    loss: str | None = None

    @abstractmethod
    def inputs(self, n: int, rng: np.random.Generator) -> Array:
        """Draw the features.

        Parameters
        ----------
        n : int
            The number of rows.
        rng : numpy.random.Generator
            The only source of randomness to use.

        Returns
        -------
        ndarray of shape (n, features)
        """

    @abstractmethod
    def mean(self, x: Array) -> Array:
        """Give E[y | x], where classes are -1 and +1. For survival, give the log hazard.

        Parameters
        ----------
        x : ndarray of shape (n, features)

        Returns
        -------
        ndarray of shape (n,)
        """

    @abstractmethod
    def support(self) -> Array:
        """Say which kernels of `dictionary` are true.

        Returns
        -------
        ndarray of bool, of shape (M,)
        """

    def dictionary(self) -> Dictionary:
        """Give the kernels in which the truth is stated.

        Returns
        -------
        Dictionary
            By default, one kernel on each feature.
        """
        return Additive()

    def errors(self, n: int, rng: np.random.Generator) -> Array:
        """Draw the noise of a regression, which must be symmetric.

        Parameters
        ----------
        n : int
            The number of rows.
        rng : numpy.random.Generator
            The only source of randomness to use.

        Returns
        -------
        ndarray of shape (n,)
            By default, standard normal.
        """
        return rng.standard_normal(n)

    def follow_up(self, n: int, rng: np.random.Generator) -> Array:
        """Draw the times at which rows are censored, where the baseline hazard is 1.

        Parameters
        ----------
        n : int
            The number of rows.
        rng : numpy.random.Generator
            The only source of randomness to use.

        Returns
        -------
        ndarray of shape (n,)
            By default, standard exponential.
        """
        return rng.exponential(size=n)

    def oracle(self, x: Array, loss: Loss) -> Array | None:
        """Give the best function in the kernels' span, against which excess risk is measured.

        Parameters
        ----------
        x : ndarray of shape (n, features)
        loss : Loss
            The loss under which it is best.

        Returns
        -------
        ndarray of shape (n,) or None
            Its values, or None if it has no closed form under this loss.
        """
        return self.mean(x) if type(loss) in (Squared, Cox) else None

    def meets(self, loss: Loss) -> tuple[Assumption, ...]:
        """List the theorems' assumptions that are known to hold in its own dictionary.

        Parameters
        ----------
        loss : Loss
            The study's loss.

        Returns
        -------
        tuple of Assumption
        """
        return ()

    def tau(self) -> float:
        """Give the rate at which the kernels' eigenvalues fall.

        Returns
        -------
        float
            The l-th eigenvalue falls as l^(-1/tau). It is 0 for Gaussian or finite-rank kernels.
        """
        return 0.0

    def truth_norms(self) -> Array | None:
        """Give the RKHS norms of the true components, under the normalised kernels.

        Returns
        -------
        ndarray of shape (M,) or None
            None if they are not known.
        """
        return None

    def draw(self, n: int, rng: np.random.Generator) -> Dataset:
        """Draw features and their targets.

        Parameters
        ----------
        n : int
            The number of rows.
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        Dataset
            Its features are called x1, x2 and so on.
        """
        x = self.inputs(n, rng)
        schema = Schema(tuple(Column(f"x{j + 1}") for j in range(x.shape[1])))
        if self.task == "regression":
            return Dataset(Samples(x), schema, self.mean(x) + self.errors(n, rng))
        if self.task == "survival":
            ends, followed = rng.exponential(np.exp(-self.mean(x))), self.follow_up(n, rng)
            target = np.column_stack([np.minimum(ends, followed), ends <= followed])
            return Dataset(Samples(x), schema, target, declared_task=self.task)
        positive = rng.random(n) < (1 + self.mean(x)) / 2
        return Dataset(Samples(x), schema, positive.astype(int), ("-1", "+1"))


class SparseDesign(Design):
    """A design with one kernel on each of M features, of which the first few matter.

    A subclass gives `inputs` and `mean`. See `Design` for the rest.

    Parameters
    ----------
    M : int, default=20
        The number of features, and of kernels.
    sparsity : int, default=4
        How many of them are true.
    """

    axes = ("M", "sparsity")
    M: int = Field(default=20, ge=1)
    sparsity: int = Field(default=4, ge=1)

    def model_post_init(self, context: object) -> None:
        if self.sparsity > self.M:
            raise InputError(f"{self.name}: sparsity {self.sparsity} exceeds M = {self.M}")

    def support(self) -> Array:
        """Mark the first `sparsity` kernels as true."""
        return np.arange(self.M) < self.sparsity
