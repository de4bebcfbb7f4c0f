"""The small problems and tables that plugins are checked on."""

from dataclasses import replace

import numpy as np

from mklbench.authoring.outcomes import Fault
from mklbench.core.arrays import Array
from mklbench.data.dataset import Column, Dataset, Samples, Schema
from mklbench.kernels.spectra import Spectra
from mklbench.objective.losses import Loss
from mklbench.objective.posing import pose
from mklbench.objective.problem import Problem

# Small enough to read a counter-example: four kernels, of which two form a group.
SPECTRA = Spectra(
    np.array([0.7, 0.3, 1.0, 0.9, 0.1, 1.0]), np.array([2, 1, 2, 1]), np.array([0, 0, 1, 2])
)
ROWS = 24
LAM_SHARE = 0.2  # fits are checked at this share of the lam where the path begins


def _draw() -> tuple[Array, Array]:
    """Draw the factors, and a noisy function of two of their kernels."""
    rng = np.random.default_rng(1)
    blocks = [np.linalg.qr(rng.normal(size=(ROWS, rank)))[0].T for rank in SPECTRA.ranks]
    factors = np.vstack(blocks) * np.sqrt(ROWS * SPECTRA.mu)[:, None]
    return factors, factors[0] + factors[2] + 0.7 * rng.normal(size=ROWS)


def targets(loss: Loss) -> dict[str, Array]:
    """Make an example of each kind of target that the loss takes, under its description."""
    _, y = _draw()
    if loss.task == "survival":
        return {"censored times": _censored(y)}
    if loss.task == "classification":
        candidates = {"classes": np.where(y > np.median(y), 1.0, -1.0)}
    else:
        standard = (y - y.mean()) / y.std()
        candidates = {
            "real numbers": y,
            "counts": np.floor(np.exp(1 + 1.2 * standard)),
            "positive numbers": np.exp(standard),
            "shares": 1 / (1 + np.exp(-standard)),
        }
    taken = {kind: values for kind, values in candidates.items() if _takes(loss, values)}
    if not taken:
        raise Fault(
            f"the {loss.name} loss takes none of {', '.join(candidates)}: its `domain` must "
            "enclose 0, and its `dual` be finite there"
        )
    return taken


def _censored(log_hazards: Array) -> Array:
    """(n, 2) Times that fall as the hazards rise, with ties. Every third is censored."""
    return np.column_stack([np.exp(-log_hazards).round(1), np.arange(len(log_hazards)) % 3 > 0])


def _takes(loss: Loss, y: Array) -> bool:
    """Whether the loss has a least value at each of these targets."""
    try:
        with np.errstate(all="ignore"):
            low, high = loss.domain(y)
            least = loss.dual(y, np.zeros(len(y)))
    except ValueError:  # its own check of the target
        return False
    return bool(np.all((low <= 0) & (high >= 0) & np.isfinite(least)))


def problems(loss: Loss) -> list[Problem]:
    """Make a small problem for each of the loss's `targets`."""
    factors, _ = _draw()
    intercept, weights = np.ones((1, ROWS)), np.full(ROWS, 1 / ROWS)
    return [pose(factors, SPECTRA, intercept, y, weights, loss) for y in targets(loss).values()]


def table(n: int, classes: int = 0, structured: bool = False) -> Dataset:
    """Make a table of n rows of positive features. It is a regression if `classes` is 0.

    A `structured` one also has a category, a view, a group and a covariate.
    """
    rng = np.random.default_rng(2)
    x = rng.uniform(0.1, 2, size=(n, 3))
    schema = Schema(tuple(map(Column, "abc")))
    y = x[:, 0] - x[:, 1] + 0.3 * rng.normal(size=n)
    if structured:
        x = np.column_stack([x, rng.uniform(0.1, 2, size=(n, 3)), np.arange(n) % 3])
        in_view = Column("d", view="v"), Column("e", view="v")
        columns = *schema.columns, *in_view, Column("f"), Column("g", ("red", "green", "blue"))
        schema = Schema(columns, groups={"pair": (1, 2)}, covariates=(5,))
    if not classes:
        return Dataset(Samples(x), schema, y)
    ranks = np.argsort(np.argsort(y))  # the classes are equal bands of y
    return Dataset(Samples(x), schema, ranks * classes // n, tuple("ABC"[:classes]))


def survival_table(n: int, structured: bool = False) -> Dataset:
    """Make the same table with censored times as its target."""
    data = table(n, structured=structured)
    return replace(data, target=_censored(data.target), declared_task="survival")
