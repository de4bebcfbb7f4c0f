"""Anything that can be compared: given training rows, it returns scores for new rows."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from mklbench.core.arrays import Array
from mklbench.core.settings import Named
from mklbench.data import splits
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.methods.learning import TunedFit
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import Fold
from mklbench.objective.theory import Regime, Theory

LamRule = Literal["cv", "holdout", "schedule", "spectrum", "fixed"]
SCHEDULES = ("schedule", "spectrum")


@dataclass(frozen=True, eq=False)
class Lesson:
    """All that a method may learn from. Every method gets the same rows, folds and seed."""

    training: Training
    seed: int
    folds: Callable[[], Sequence[Fold]]  # made on first use, and then shared
    rule: LamRule | None = None
    lam: float | None = None  # under the rule `fixed`
    regime: Regime | None = None  # on a design's learning curve

    @property
    def data(self) -> Dataset:
        return self.training.data

    def cv(self, count: int | None = None) -> list[splits.Split]:
        """The inner folds as rows of `data`, which scikit-learn takes as `cv`."""
        return splits.folds(self.data, count or self.training.model_spec.options.folds, self.seed)


@dataclass(frozen=True, eq=False)
class Fitted:
    # (n, 1) values or scores of the second class, or (n, classes) for three classes or more
    outputs: Callable[[Samples], Array]
    parameters: str = ""  # those that it came to
    shortfall: str = ""  # how it failed to converge, if it did
    on_loss_scale: bool = True  # whether the study's loss means anything for the outputs
    tuning_seconds: float | None = None
    # From rows and their outputs to what decides the class, and what metrics see.
    scores: Callable[[Samples, Array], Array] = lambda _, outputs: outputs
    norms: Mapping[str, float] | None = None  # of the dictionary's kernels that it uses, by name
    gap: float | None = None  # its relative duality gap
    tuned_fit: TunedFit | None = None  # of a penalty, whose path and refits are measured too
    theory: Theory | None = None


class Method(Named):
    """Only `name` and `fit` are required. All but `lam_rule` runs in a worker."""

    display_name: ClassVar[str] = ""  # in reports, if not the name; a subclass does not inherit it
    source: ClassVar[str] = ""
    colour: ClassVar[str] = ""
    baseline: ClassVar[bool] = False  # shown apart from the penalties, and left out of `all`
    by_default: ClassVar[bool] = False  # a baseline that every comparison has

    @abstractmethod
    def fit(self, lesson: Lesson) -> Fitted:
        """This is what is timed. Raise UnsupportedError for data that the method cannot take."""

    def check(self, lesson: Lesson) -> None:
        """Raise that error early. It is given a few rows, before any study begins."""

    def lam_rule(self, asked: LamRule) -> LamRule | None:
        """The rule that it follows in place of the study's. None if it has no lam."""
        return None

    def count_fits(self, lesson: Lesson) -> int:
        return 1
