"""The columns of results.csv, in the groups that are measured together.

A field is a column. With a `Quantity` it is averaged, compared and charted; without one it is a
setting. Each metric is a further column, which its own class describes.
"""

import math
import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal, get_args

from mklbench.records.frozen import Frozen, Number


@dataclass(frozen=True)
class Quantity:
    """How a measured column is named, shown and judged."""

    heading: str  # of a table's column
    title: str  # in a sentence, or on an axis
    key: str  # in MLflow
    better: Literal["higher", "lower"] | None = None
    brief: bool = False  # shown without an interval
    certifies: bool = False  # it is a guarantee, so its worst value over the repeats is shown

    @property
    def sign(self) -> int:
        """The factor that makes more better."""
        return -1 if self.better == "lower" else 1


def _error(title: str, name: str) -> Quantity:
    """An error on the test rows, of which less is better."""
    return Quantity(title, title, f"test/{name}", "lower")


def _support(heading: str, title: str, name: str) -> Quantity:
    """A measure of recovery, of which more is better."""
    return Quantity(heading, title, f"support/{name}", "higher")


def _cost(heading: str, key: str) -> Quantity:
    """A cost of fitting, of which less is better. It is shown without an interval."""
    return Quantity(heading, heading, key, "lower", brief=True)


def _trait(name: str, family: str) -> Quantity:
    """A quantity of which neither more nor less is better. `family` starts its key in MLflow."""
    return Quantity(name, name, f"{family}/{name}")


class Tested(Frozen):
    """The sizes of a split, and the loss on its test rows."""

    test_loss: Annotated[Number | None, _error("test loss", "loss")] = None
    n_train: int
    n_test: int


class Covered(Frozen):
    """How a regression's prediction intervals fare on the test rows."""

    coverage: Annotated[Number, Quantity("coverage", "coverage", "test/coverage")]
    interval_width: Annotated[Number, Quantity("width", "interval width", "test/interval_width")]


class Recovery(Frozen):
    """How well the selected kernels match a design's true ones."""

    support_precision: Annotated[Number, _support("precision", "support precision", "precision")]
    support_recall: Annotated[Number, _support("recall", "support recall", "recall")]
    support_f1: Annotated[Number, _support("support F1", "support F1", "f1")]
    support_ap: Annotated[Number, _support("AP", "ranking of kernels (AP)", "ap")]


class PathRecovery(Frozen):
    """How well the true kernels are found at other values of lam than the tuned one."""

    support_f1_one_se: Annotated[Number | None, _support("F1 one SE", "one SE", "f1_one_se")]
    support_f1_best: Annotated[Number, _support("F1 best on path", "best on path", "f1_best")]


class Discoveries(Frozen):
    """How well the blocks that a rule selects match a design's true ones."""

    rule_false: Annotated[int, Quantity("false", "false selections", "support/false", "lower")]
    rule_bound: Annotated[Number, Quantity("bound", "their bound", "support/bound")]
    rule_fdr: Annotated[Number, Quantity("FDR", "false discovery rate", "support/fdr", "lower")]
    rule_power: Annotated[Number, _support("power", "power", "power")]


class FinalFit(Frozen):
    """The final fit of a method that has kernels. A penalty's has every field."""

    n_selected: Annotated[int, _cost("kept", "sparsity/kernels_kept")]
    n_kernels: int | None = None  # a packed unit leaves it out
    gap: Annotated[Number | None, replace(_cost("gap", "solver/gap"), certifies=True)]
    iterations: Annotated[int | None, _cost("iterations", "solver/iterations")] = None
    objective: Annotated[Number | None, _trait("objective", "solver")] = None
    lam: Number | None = None
    lam_at_edge: bool | None = None
    solver: str | None = None
    slow_solver: bool | None = None
    rank: Annotated[int | None, _trait("rank", "kernels")] = None
    factor_error: Annotated[Number | None, _trait("factor_error", "kernels")] = None


class Decoyed(Frozen):
    """How many of the decoys that were added to the data a method has kept."""

    decoys_kept: Annotated[int, _cost("decoys kept", "sparsity/decoys_kept")]


class Effort(Frozen):
    """The time that a method took, and the parameters that it came to."""

    seconds: Annotated[Number, _cost("seconds", "time/seconds")]
    fit_seconds: Annotated[Number | None, _cost("fit seconds", "time/fit_seconds")] = None
    tuning_seconds: Annotated[Number | None, _cost("tuning seconds", "time/tuning_seconds")] = None
    parameters: str


class Excess(Frozen):
    """How far a fit falls short of a design's best possible function."""

    excess_risk: Annotated[Number, _error("excess risk", "excess_risk")]
    l2_error: Annotated[Number | None, _error("squared L2 error", "l2_error")] = None
    excess_error: Annotated[Number | None, _error("excess misclassification", "excess_error")] = (
        None
    )


class Claim(Frozen):
    """What a penalty's theory claims, and how far the kernels meet its assumptions."""

    exponent: Annotated[Number | None, _trait("exponent", "theory")] = None
    bound: Annotated[Number | None, _trait("bound", "theory")] = None
    outside: str | None = None  # what the theorem lacks
    tau: Annotated[Number, _trait("tau", "kernels")]
    incoherence: Annotated[Number | None, _trait("incoherence", "kernels")] = None
    coherence: Annotated[Number | None, _trait("coherence", "kernels")] = None


class Beside(Frozen):
    """The constants of a schedule, and the errors with lam tuned on held-out draws instead."""

    constant: Number | None = None  # before lam
    other_constants: str | None = None  # as in "gamma=8:c=0.1"
    test_noise: Number | None = None  # the test rows' part of the excess risk's standard error
    tuned_excess_risk: Annotated[
        Number | None, _error("excess risk with lam tuned", "tuned_excess_risk")
    ] = None
    tuned_l2_error: Number | None = None
    tuned_excess_error: Number | None = None


class Measured(Frozen):
    """The groups of columns of one unit. One that does not apply is None, and its cells empty."""

    tested: Tested | None = None
    covered: Covered | None = None
    recovery: Recovery | None = None
    path_recovery: PathRecovery | None = None
    discoveries: Discoveries | None = None
    solved: FinalFit | None = None
    decoyed: Decoyed | None = None
    effort: Effort | None = None
    excess: Excess | None = None
    claim: Claim | None = None
    beside: Beside | None = None


# Each field of `Measured` has the type `Group | None`.
GROUPS: dict[str, type[Frozen]] = {
    name: get_args(field.annotation)[0] for name, field in Measured.model_fields.items()
}
COLUMNS = [name for group in GROUPS.values() for name in group.model_fields]
# These are filled only on learning curves.
CURVE_COLUMNS = [*Excess.model_fields, *Claim.model_fields, *Beside.model_fields]
# By column, the `Quantity` that its field is annotated with.
QUANTITIES = {
    name: note
    for group in GROUPS.values()
    for name, field in group.model_fields.items()
    for note in field.metadata
    if isinstance(note, Quantity)
}
COSTS = ("n_selected", "decoys_kept", "gap", "seconds")  # shown after the scores
_LIMITS = {
    **dict.fromkeys(("accuracy", "balanced_accuracy", "auc", "c_index"), (0.0, 1.0)),
    **dict.fromkeys((*Recovery.model_fields, *PathRecovery.model_fields), (0.0, 1.0)),
    **dict.fromkeys(("rmse", "mse", "integrated_brier", "test_loss"), (0.0, math.inf)),
    "decoys_kept": (0.0, math.inf),
    "coverage": (0.0, 1.0),
    "interval_width": (0.0, math.inf),
    "pearson": (-1.0, 1.0),
    "r2": (-math.inf, 1.0),
}


def limits(name: str) -> tuple[float, float]:
    """The least and the greatest value of a score, as far as they are known."""
    return _LIMITS.get(name, (-math.inf, math.inf))


def of_metric(name: str, heading: str = "", higher: bool | None = None) -> Quantity:
    """The quantity for a metric's column. `higher` says whether more is better, if it is known."""
    is_acronym = heading[:1].isupper()
    title = heading if is_acronym else name.replace("_", " ")
    key = re.sub(r"\W+", "-", name, flags=re.ASCII)  # MLflow takes few other characters
    quantity = Quantity(heading or name, title, f"test/{key}")
    if higher is None:
        return quantity
    return replace(quantity, better="higher" if higher else "lower")
