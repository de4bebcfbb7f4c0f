"""What `mklbench fit` says of its model, as lines of text."""

from collections.abc import Iterator, Sequence

from mklbench.fitting.assessment import FOLDS, Assessment
from mklbench.fitting.coefficients import Coefficient
from mklbench.fitting.methods.learning import TunedFit
from mklbench.fitting.model import Model
from mklbench.output.text import printable

MOST_BLOCKS = 10


def headline(tuned_fit: TunedFit) -> str:
    """The setting that was fitted, and how the solver ended."""
    fit = tuned_fit.fit
    return (
        f"{fit.penalty.spec} at lam {fit.lam:.3g}: {tuned_fit.status}, gap {fit.gap:.0e}, "
        f"{len(fit.components)} of {len(fit.space.kernels)} kernels kept."
    )


def held_out_lines(found: Assessment, tuned_fit: TunedFit) -> Iterator[str]:
    """The scores beside the baseline's, the verdict, and the blocks that bear it out."""
    baseline = "the covariates alone" if tuned_fit.model.schema.covariates else "a constant"
    folds = f"{FOLDS} folds" if found.folds == FOLDS else f"{found.folds} of {FOLDS} folds"
    yield f"Held-out scores, on {found.rows} rows in {folds}, each learnt anew from the others:"
    own, plain = ([f"{value:.4g}" for value in side] for side in zip(*found.scores.values()))
    yield from _table([["", *found.scores], [tuned_fit.fit.penalty.name, *own], [baseline, *plain]])
    if not found.converged:
        yield "Some of those fits fell short of their tolerance."
    change = f"the loss changes by {-found.gain.value:+.3g} ±{found.gain.half_width:.2g} (95%)"
    if found.kernels_help:
        yield f"The kernels improve on {baseline}: {change}."
        yield from _block_lines(found)
        return
    yield f"The kernels add nothing that can be shown to {baseline}: {change}."
    if found.blocks:
        yield "That some were kept is no finding."


def _block_lines(found: Assessment) -> Iterator[str]:
    shown = [(name, gain) for name, gain in found.blocks.items() if gain.is_shown]
    shown.sort(key=lambda item: -item[1].value)
    if shown:
        yield "The held-out loss rises by this much without the part of each view or kernel:"
        yield from _table(
            [[name, f"{g.value:.3g}", f"±{g.half_width:.2g}"] for name, g in shown[:MOST_BLOCKS]]
        )
    if len(shown) > MOST_BLOCKS:
        yield f"  and {len(shown) - MOST_BLOCKS} more"
    unshown = len(found.blocks) - len(shown)
    if unshown:
        yield f"No use can be shown for {unshown} of the {len(found.blocks)} that were kept."


def coefficient_lines(found: Sequence[Coefficient], model: Model) -> Iterator[str]:
    """A table with a column for each output. There is none without covariates."""
    if not found:
        return
    rows = [[f"{c.covariate}, {c.contrast}", *(f"{x:.4g}" for x in c.values)] for c in found]
    score = "log-odds" if model.log_odds else "score"
    if len(model.classes) > 2:
        changed = f"each class's {score} against the rest"
        rows.insert(0, ["", *model.classes])
    elif model.classes:
        changed = f"the {score} of {printable(model.classes[1])}"
    else:
        changed = "its prediction"
    yield f"The covariates' coefficients in this model, as changes in {changed}:"
    yield from _table(rows)


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Names on the left, and numbers set to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    name_width, *widths = (max(map(len, column)) for column in zip(*cells))
    for name, *numbers in cells:
        yield "  ".join(["", name.ljust(name_width), *map(str.rjust, numbers, widths)])
