"""What the rest of the framework may ask of a kind of target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.labellings import row_ranks


@dataclass(frozen=True)
class TargetType(ABC):
    """A kind of outcome, such as classes, numbers or censored times.

    A model has one function for each of the target's *outputs*. They are found by solving one
    *problem* each, or one for all. `values` below are those of `Dataset.target`, whose first axis
    runs over the rows. Losses and metrics lie above this package, so they go by their names.
    """

    task: ClassVar[str]  # the name by which users, losses and metrics refer to it
    default_loss: ClassVar[str]
    main_score: ClassVar[str]  # what verdicts rest on, unless the user asks for another
    row_score: ClassVar[str]  # the plainest score, which is a mean over single rows if any is
    explained_score: ClassVar[str]  # one whose best value is 1, whatever the target's units
    summary_scores: ClassVar[tuple[str, ...]]  # those that `mklbench fit` shows
    # Where room is short, these follow the judged scores: without a known truth, and with one.
    brief_scores: ClassVar[tuple[str, ...]] = ()
    brief_scores_with_truth: ClassVar[tuple[str, ...]] = ()
    has_units: ClassVar[bool]  # whether it is one number, which can be rescaled or lie far out
    # Whether a row's outcome counts only in comparison with other rows'. A model then has a
    # baseline hazard in place of an intercept, and one row alone has no score.
    is_censored: ClassVar[bool] = False
    output_words: ClassVar[str] = ""  # what an output is, if that is the same under every loss
    certainty: ClassVar[str] = ""  # what covariates decide, in the rows that they separate

    classes: tuple[str, ...] = ()  # the names that the values stand for, if they are positions
    names: tuple[str, ...] = ()  # of the targets, if there are several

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

    # For splits and guards

    def strata(self, values: Array) -> Array | None:
        """(n,) Integers from 0 whose shares every split keeps, or None if there are none."""
        return None

    def keys(self, values: Array) -> Array:
        """(n,) Numbers that are equal where the targets are."""
        if values.ndim == 1:
            return values
        without_gaps = np.nan_to_num(values, nan=np.inf)
        return row_ranks(without_gaps)

    # For fitting

    @abstractmethod
    def loss_targets(self, values: Array) -> Array:
        """(problems, n, ...) The y of each problem."""

    def loss_outputs(self, outputs: Array) -> Array:
        """(problems, n, ...) The f of each problem, from (n, outputs) outputs."""
        return outputs.T

    def posed(self, by_row: Array, units: Array | float) -> Array:
        """A problem's y or f as the solvers take it, in these units of the outputs."""
        return by_row / units

    def spreads(self, values: Array) -> tuple[float, ...]:
        """The unit in which tuning takes each output, if they must be made comparable."""
        return ()

    def numbers(self, values: Array) -> Array:
        """(outputs, n) Plain numbers that rise with each output, for what takes no loss."""
        return self.loss_targets(values)

    def sides(self, y: Array) -> Array | None:
        """(n,) The direction, -1 or 1, in which f could go for ever and lower a row's loss.

        It is 0 for a row that has none. None says that no row has.
        """
        return None

    def contrary(self, y: Array) -> Array:
        """The y of these rows with the other outcome, for a target that has `sides`."""
        raise NotImplementedError

    def for_scikit_learn(self, values: Array) -> Array:
        """The values as the `y` of an estimator."""
        return values

    # For tables of predictions

    @abstractmethod
    def predicted(self, scores: Array) -> Array:
        """(n, ...) What (n, outputs) scores predict."""

    def labels(self, values: Array) -> Array:
        """The values as the user wrote them."""
        return values

    def truth_columns(self, values: Array) -> dict[str, Array]:
        """The values as the columns of a table."""
        return {"truth": self.labels(values)}

    def prediction_columns(self, scores: Array, joint: str = "_") -> dict[str, Array]:
        """What the scores predict, as the columns of a table. `joint` precedes an output's name."""
        return {"prediction": self.labels(self.predicted(scores))}
