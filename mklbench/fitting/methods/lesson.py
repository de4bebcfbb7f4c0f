"""What a method is given to learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset
from mklbench.data.splits import Split
from mklbench.data.splits import folds as draw_folds
from mklbench.fitting.methods.kernel_matrices import KernelMatrices
from mklbench.fitting.model import KernelModel
from mklbench.fitting.model_building import model_without_kernels
from mklbench.fitting.model_spec import make_kernels
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import Fold, tuning_folds
from mklbench.objective.losses import Loss
from mklbench.objective.theory import Regime

LamRule = Literal["cv", "holdout", "schedule", "spectrum", "fixed"]
SCHEDULES = ("schedule", "spectrum")


@dataclass(frozen=True, eq=False)
class Lesson:
    """All that a method may learn from. Every method gets the same rows, folds and seed.

    Most methods need only `data`, `seed`, `cv()` and `kernels()`.

    Attributes
    ----------
    training : Training
        The rows as the built-in solvers take them.
    seed : int
        For everything that is random.
    folds : callable
        Gives the inner folds as the built-in tuning takes them. They are made on first use.
    rule : {"cv", "holdout", "schedule", "spectrum", "fixed"} or None
        How lam is to be chosen, as the method's `lam_rule` has answered.
    lam : float, ndarray or None
        The weight of the penalty, under the rule "fixed".
    regime : Regime or None
        What a theory's schedule for lam is stated in, on a design's learning curve.
    splits : sequence of (ndarray, ndarray) or None
        The user's own folds, if any.
    """

    training: Training
    seed: int
    folds: Callable[[], Sequence[Fold]]
    rule: LamRule | None = None
    lam: float | Array | None = None
    regime: Regime | None = None
    splits: Sequence[Split] | None = None

    @property
    def data(self) -> Dataset:
        """The training rows, with their target."""
        return self.training.data

    @property
    def weights(self) -> Array:
        """Each row's weight in the loss, which is its own weight times that of its class."""
        return self.training.weights

    @property
    def loss(self) -> Loss:
        """The loss that the user has chosen, or the default for the target."""
        return self.training.model_spec.loss

    @property
    def learning(self) -> "Lesson":
        """The same lesson, in which kernels that can learn from the labels do, in each fold too."""
        training = self.training.learning()
        if training is self.training:
            return self
        return replace(self, training=training, folds=partial(_learning_folds, self.folds))

    def cv(self, count: int | None = None) -> list[Split]:
        """Give the inner folds in the form that scikit-learn takes as `cv`.

        Parameters
        ----------
        count : int, optional
            The number of folds. By default they are those that the penalties are tuned on.

        Returns
        -------
        list of (ndarray, ndarray)
            Each fold's training rows and held-out rows, as positions in `data`.
        """
        if count is None and self.splits is not None:
            return list(self.splits)
        return draw_folds(self.data, count or self.training.model_spec.options.folds, self.seed)

    def kernels(self) -> KernelMatrices:
        """Give the dictionary's kernels, normalised and factored as the penalties get them.

        Returns
        -------
        KernelMatrices
            Their names, and their Gram matrices or factors for the training rows and new rows.
        """
        training = self.learning.training
        return KernelMatrices(training, training.factored(training.model_spec.kernels))

    def with_kernels(self, kernels: Any) -> "Lesson":
        """Give the same lesson with other kernels.

        Parameters
        ----------
        kernels : str or Dictionary
            As `--kernels` takes them.

        Returns
        -------
        Lesson
            With the same rows, whose inner folds are those of `cv()`.
        """
        model_spec = replace(self.training.model_spec, kernels=make_kernels(kernels, self.data))
        training = Training(self.data, model_spec)
        return make_lesson(training, self.seed, self.rule, self.lam, self.splits)

    def all_as_covariates(self) -> "Lesson":
        """Give the same lesson, in which every feature but text is a covariate.

        Returns
        -------
        Lesson
            Its `covariates_only` is the plain linear model.
        """
        schema = self.data.schema
        linear = {*schema.covariates, *schema.without_text().features}
        schema = replace(schema, covariates=tuple(sorted(linear)), groups={})
        training = Training(replace(self.data, schema=schema), self.training.model_spec)
        return make_lesson(training, self.seed, splits=self.splits)

    def covariates_only(self) -> KernelModel:
        """Fit the intercept and the covariates under the lesson's loss, with no kernel.

        Returns
        -------
        KernelModel
            A model that `Fitted.from_model` takes. Without covariates it is a constant.
        """
        return model_without_kernels(self.training)


def make_lesson(
    training: Training,
    seed: int,
    rule: LamRule | None = None,
    lam: float | Array | None = None,
    splits: Sequence[Split] | None = None,
) -> Lesson:
    """A lesson whose folds are `splits`, or else are drawn from the seed."""
    return Lesson(training, seed, _LazyFolds(training, seed, splits), rule, lam, splits=splits)


def _learning_folds(folds: Callable[[], Sequence[Fold]]) -> list[Fold]:
    return [replace(fold, training=fold.training.learning()) for fold in folds()]


@dataclass(eq=False)
class _LazyFolds:
    """Makes the folds when first called. Unlike a cached function, it can be pickled."""

    training: Training
    seed: int
    splits: Sequence[Split] | None

    @cached_property
    def _folds(self) -> list[Fold]:
        return tuning_folds(self.training, self.seed, self.splits)

    def __call__(self) -> list[Fold]:
        return self._folds
