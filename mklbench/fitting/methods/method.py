"""The interface of everything that learns: given a `Lesson`, a method returns a `Fitted`."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

from mklbench.core.settings import Named
from mklbench.data.targets import Task
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.methods.lesson import LamRule, Lesson
from mklbench.objective.losses import Loss
from mklbench.objective.penalty import Penalty
from mklbench.solvers.base import Solver


class Penalised(NamedTuple):
    """A penalty with the solvers to choose from, for those who fit it many times over."""

    penalty: Penalty
    solvers: tuple[Solver, ...]


class Method(Named):
    """A way of learning, which studies, the estimators and `mklbench fit` all take.

    A subclass needs only `name` and `fit`. Its annotated attributes are its parameters, and the
    first line of its docstring describes it in listings.

    Attributes
    ----------
    name : str
        What users call it by.
    display_name : str
        Its name in reports, if that differs. A subclass does not inherit it.
    source : str
        The paper that it is from.
    colour : str
        Its colour in figures.
    baseline : bool
        Whether it is shown apart from the penalties, and left out of `all`.
    by_default : bool
        Whether it is a baseline that every comparison has.
    default_for : tuple of str
        The tasks whose comparisons have it as a baseline, if not all do.
    featureless : bool
        Whether it uses no feature or kernel, only the covariates. Verdicts say if nothing beats it.
    storable : bool
        Whether its result has a `model`, and so can be saved. `KernelMatrices.fitted` and
        `Fitted.from_model` give such results.
    """

    display_name: ClassVar[str] = ""
    source: ClassVar[str] = ""
    colour: ClassVar[str] = ""
    baseline: ClassVar[bool] = False
    by_default: ClassVar[bool] = False
    default_for: ClassVar[tuple[Task, ...]] = ()
    featureless: ClassVar[bool] = False
    storable: ClassVar[bool] = False

    @abstractmethod
    def fit(self, lesson: Lesson) -> Fitted:
        """Learn from the lesson. In a study this runs in a worker, and is what is timed.

        Parameters
        ----------
        lesson : Lesson

        Returns
        -------
        Fitted

        Raises
        ------
        UnsupportedError
            For data that the method cannot take.
        """

    def check(self, lesson: Lesson) -> None:
        """Raise the `UnsupportedError` of `fit` early, before any study begins.

        Parameters
        ----------
        lesson : Lesson
            With a few rows of the data.
        """

    def why_unstorable(self, lesson: Lesson) -> str:
        """Tell, before the fit, why the model that `fit` would make could not be saved.

        Parameters
        ----------
        lesson : Lesson

        Returns
        -------
        str
            The reason, which is empty if it can be saved.
        """
        if self.storable:
            return ""
        return (
            "it gives only functions, and code is never stored; a Method that returns "
            "`lesson.kernels().fitted(...)` can set `storable = True`"
        )

    def lam_rule(self, asked: LamRule) -> LamRule | None:
        """Tell by which rule the method chooses lam.

        Parameters
        ----------
        asked : {"cv", "holdout", "schedule", "spectrum", "fixed"}
            The rule that the user has asked for.

        Returns
        -------
        str or None
            The rule that it follows in its place. None, the default, means that it has no lam.
        """
        return None

    def own_loss(self, asked: Loss) -> Loss:
        """Tell which loss the method fits under.

        Parameters
        ----------
        asked : Loss
            The loss that the user has asked for, which is also the default answer.

        Returns
        -------
        Loss
        """
        return asked

    def gives_probabilities(self, asked: Loss) -> bool:
        """Foretell whether a classifier will have `predict_proba`. Once fitted, its model decides.

        Parameters
        ----------
        asked : Loss
            The loss that the user has asked for.

        Returns
        -------
        bool
        """
        return self.own_loss(asked).log_odds

    def penalised(self) -> Penalised | None:
        """Give the penalty behind the method, which selection fits on many subsets of the data.

        Returns
        -------
        Penalised or None
            None, the default, means that the method cannot select.
        """
        return None

    def count_fits(self, lesson: Lesson) -> int:
        """Estimate the number of fits that `fit` makes, for a study's plan.

        Parameters
        ----------
        lesson : Lesson
            With a few rows of the data.

        Returns
        -------
        int
        """
        return 1
