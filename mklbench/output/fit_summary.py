"""What `mklbench fit` says of its model, as lines of text."""

from collections.abc import Iterator, Sequence

from mklbench.fitting.assessment import FOLDS, Assessment
from mklbench.fitting.coefficients import Coefficient
from mklbench.fitting.methods.all_rows import FullFit
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.model import KernelModel, Model
from mklbench.fitting.shares import Share, VarianceShares
from mklbench.output.text import printable

MOST_BLOCKS = 10
MOST_TARGETS = 30


def headline(fitted: Fitted, name: str) -> str:
    """The setting that the method `name` came to, and how its fit ended."""
    setting = f"{name}:{fitted.parameters}" if fitted.parameters else name
    solver, kernels = fitted.solver_details(), fitted.kernel_details()
    if solver and solver.penalty:
        setting = f"{solver.penalty.spec} at lam {solver.lam:.3g}"
    facts = [f"{fitted.status} ({fitted.shortfall})" if fitted.shortfall else fitted.status]
    if fitted.gap is not None:
        facts.append(f"gap {fitted.gap:.0e}")
    if kernels:
        facts.append(f"{kernels.support.sum()} of {len(kernels.kernels)} kernels kept")
    return f"{setting}: {', '.join(facts)}."


def held_out_lines(assessment: Assessment, final: FullFit, name: str) -> Iterator[str]:
    """The scores of the method `name` beside the baseline's, and the verdict on them."""
    baseline = "the covariates alone" if _has_covariates(final) else "a constant"
    folds = f"{assessment.folds} of {FOLDS}" if assessment.folds < FOLDS else assessment.folds
    rows = assessment.n_scored
    yield f"Held-out scores, on {rows} rows in {folds} folds, each learnt anew from the others:"
    method_scores = [f"{score:.4g}" for score, _ in assessment.scores.values()]
    baseline_scores = [f"{score:.4g}" for _, score in assessment.scores.values()]
    yield from _table(
        [["", *assessment.scores], [name, *method_scores], [baseline, *baseline_scores]]
    )
    yield from _target_lines(assessment, final.model)
    if not assessment.converged:
        yield "Some of those fits fell short of their tolerance."

    gain = assessment.gain
    change = (
        f"the {assessment.loss_name} changes by {-gain.value:+.3g} ±{gain.half_width:.2g} (95%)"
    )
    has_components = bool(assessment.blocks) or final.fitted.norms is not None
    if isinstance(final.model, KernelModel) and has_components:
        yield from _kernel_verdict(assessment, baseline, change)
    elif gain.is_shown:
        yield f"It improves on {baseline}: {change}."
    elif gain.value or gain.half_width:  # else it is the baseline itself
        yield f"It cannot be shown to improve on {baseline}: {change}."


def _has_covariates(final: FullFit) -> bool:
    return bool(final.lesson.data.schema.fitted_covariates)


def _target_lines(assessment: Assessment, model: Model) -> Iterator[str]:
    """A table of the method's scores on each of several targets."""
    names = model.target_type.names
    if not names:
        return
    yield "Those are means over the targets, which score:"
    rows = [
        [name, *(f"{score:.4g}" for score in scores)]
        for name, *scores in zip(names[:MOST_TARGETS], *assessment.by_target.values())
    ]
    yield from _table([["", *assessment.by_target], *rows])
    if len(names) > MOST_TARGETS:
        yield f"  and {len(names) - MOST_TARGETS} more, which `mklbench compare` lists"


def _kernel_verdict(assessment: Assessment, baseline: str, change: str) -> Iterator[str]:
    """Lines on whether the kernels beat the baseline, and if so which blocks are shown to help."""
    if not assessment.kernels_help:
        yield f"The kernels add nothing that can be shown to {baseline}: {change}."
        if assessment.blocks:
            yield "That some were kept is no finding."
        return
    yield f"The kernels improve on {baseline}: {change}."
    if assessment.parts_cancel:
        yield "Their parts largely cancel one another, so none can be judged alone."
        yield "`mklbench select` tests which features or views matter."
        return
    shown = [(block, gain) for block, gain in assessment.blocks.items() if gain.is_shown]
    shown.sort(key=lambda item: -item[1].value)
    if shown:
        yield "The held-out loss rises by this much without the part of each view or kernel:"
        yield from _table(
            [
                [block, f"{gain.value:.3g}", f"±{gain.half_width:.2g}"]
                for block, gain in shown[:MOST_BLOCKS]
            ]
        )
    if len(shown) > MOST_BLOCKS:
        yield f"  and {len(shown) - MOST_BLOCKS} more"
    unshown = len(assessment.blocks) - len(shown)
    if unshown:
        yield f"No use can be shown for {unshown} of the {len(assessment.blocks)} that were kept."


def share_lines(shares: VarianceShares, model: Model) -> Iterator[str]:
    """Tables of the largest shares of the variance: by view, if there are views, and by kernel."""
    what = "the latent score's variance" if model.classes else "the variance"
    left = " that the covariates leave" if model.schema.covariates else ""
    # Views that are each one kernel, as Gram matrices are, would give the same table twice.
    has_views = bool(shares.views) and shares.views.keys() != shares.kernels.keys()
    tables = {"view": shares.views} if has_views else {}
    for noun, by_name in (tables | {"kernel": shares.kernels}).items():
        yield f"Shares of {what}{left}, by {noun}, with 95% intervals:"
        ranked = sorted(by_name.items(), key=lambda item: -item[1].value)
        shown = [*ranked[:MOST_BLOCKS], ("noise", shares.noise)]
        rows = [_share_row(name, share) for name, share in shown]
        rest = [share.value for _, share in ranked[MOST_BLOCKS:]]
        if rest:
            rows.insert(-1, [f"{len(rest)} more", f"{sum(rest):.1%}", ""])
        yield from (line.rstrip() for line in _table(rows))


def _share_row(name: str, share: Share) -> list[str]:
    return [name, f"{share.value:.1%}", f"{share.low:.1%} to {share.high:.1%}"]


def coefficient_lines(coefficients: Sequence[Coefficient], model: KernelModel) -> Iterator[str]:
    """A table of the covariates' coefficients, with a column for each output, if there are any."""
    if not coefficients:
        return
    rows = [
        [f"{covariate}, {contrast}", *(f"{value:.4g}" for value in values)]
        for covariate, contrast, values in coefficients
    ]
    if model.target_type.n_outputs > 1:
        rows.insert(0, ["", *model.target_type.output_names])
    yield f"The covariates' coefficients in this model, as changes in {_output_words(model)}:"
    yield from _table(rows)


def _output_words(model: KernelModel) -> str:
    """What the model's outputs are, as a phrase."""
    score = "log-odds" if model.log_odds else "score"
    if model.target_type.output_words:
        return model.target_type.output_words
    if model.target_type.favoured:
        return f"the {score} of {printable(model.target_type.favoured)}"
    if model.classes:
        return f"each class's {score} against the rest"
    if model.link:
        return f"its output on the scale of the {model.link.name} loss"
    return "its prediction"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The lines of a table, with names on the left and numbers set to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    name_width, *widths = (max(map(len, column)) for column in zip(*cells))
    for name, *numbers in cells:
        yield "  ".join(["", name.ljust(name_width), *map(str.rjust, numbers, widths)])
