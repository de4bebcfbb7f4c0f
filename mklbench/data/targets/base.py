"""What the rest of the framework may ask of a kind of target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from mklbench.core.arrays import Array


@dataclass(frozen=True)
class TargetType(ABC):
    """A kind of outcome, such as classes or numbers.

    A model has one function for each of the target's *outputs*. `values` below are those of
    `Dataset.target`. Losses and metrics lie above this package, so they go by their names.
    """

    task: ClassVar[str]  # the name by which users, losses and metrics refer to it
    default_loss: ClassVar[str]
    main_score: ClassVar[str]  # what verdicts rest on, unless the user asks for another
    row_score: ClassVar[str]  # the plainest score that is a mean over single rows
    explained_score: ClassVar[str]  # one whose best value is 1, whatever the target's units
    # Where room is short, these follow the judged scores: without a known truth, and with one.
    brief_scores: ClassVar[tuple[str, ...]] = ()
    brief_scores_with_truth: ClassVar[tuple[str, ...]] = ()
    has_units: ClassVar[bool]  # whether the values can be rescaled, or lie far from the others

    classes: tuple[str, ...] = ()  # the names that the values stand for, if they are positions

    @property
    def output_names(self) -> tuple[str, ...]:
        """The name of each output, such as its class. A lone output has no name."""
        return ("",)

    @property
    def n_outputs(self) -> int:
        """The number of functions in a model, and of columns in its scores."""
        return len(self.output_names)

    @property
    def description(self) -> str:
        """A few words for a table of datasets."""
        return self.task

    @property
    def favoured(self) -> str:
        """The class that a high value of a lone output predicts, or "" if there is none."""
        return ""

    @abstractmethod
    def loss_targets(self, values: Array) -> Array:
        """(outputs, n) The y that each output's loss is given."""

    @abstractmethod
    def predicted(self, scores: Array) -> Array:
        """(n,) The values that (n, outputs) scores predict."""

    def labels(self, values: Array) -> Array:
        """(n,) The values as the user wrote them."""
        return values

    def strata(self, values: Array) -> Array | None:
        """(n,) Integers from 0 whose shares every split keeps, or None if there are none."""
        return None
