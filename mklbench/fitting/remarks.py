"""What the user of a fit must be told."""

from collections.abc import Iterator

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import EmptyModelWarning, RankWarning, SeparationWarning
from mklbench.data.dataset import Dataset
from mklbench.fitting.fit import Fit, Space
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter

MOST_NAMED = 5  # the covariates or levels that one message lists


def remarks(training: Training, fit: Fit, tuned: bool) -> Iterator[Warning]:
    """Yield warnings of an empty model, a rank that was cut, and covariates that separate."""
    if fit.converged and not fit.norms.any():
        yield EmptyModelWarning(f"no kernel was selected: {_why_empty(training, fit, tuned)}")
    if fit.space.factors.cut.any() and not fit.rank_is_enough:
        yield what_was_cut(training, fit.space)
    yield from on_separation(training)


def on_separation(training: Training) -> Iterator[Warning]:
    """Yield a warning for each output whose class the covariates decide in some rows."""
    data = training.data
    if not data.schema.covariates:
        return
    for rows in training.loss_rows:
        if len(rows.separated):
            yield SeparationWarning(
                f"{_separator(data, rows.separated)}, so half a row of the other outcome was "
                "added there to keep the fit finite"
            )


def _why_empty(training: Training, fit: Fit, tuned: bool) -> str:
    """Say why no kernel was selected, by looking along the path for a fit that selects one."""
    lams = make_fitter([fit.solver]).lams(training, fit.penalty)
    stop = training.model_spec.options.stop
    path = make_fitter([fit.solver]).path(training, fit.penalty, lams, stop)
    useful = next((other for other in path if other.norms.any()), None)
    if useful is None:
        return f"at no lam does any lower the {training.model_spec.loss.name} loss on these rows"
    if tuned:
        return "no fit with kernels did better on held-out rows"
    return (
        f"lam={np.max(fit.lam):.3g} is too large, and "
        f"lam={useful.lam:.3g} selects {useful.norms.any(axis=0).sum()}"
    )


def what_was_cut(training: Training, space: Space) -> RankWarning:
    """Say which kernel loses most to the limit on the rank, and how to raise the limit."""
    factors = space.factors
    worst = int(np.argmax(np.where(factors.cut, factors.errors, 0)))
    kernel = space.kernels[worst]
    remedy = (
        "without max_rank (--max-rank) it grows as needed"
        if training.model_spec.options.max_rank
        else "max_rank (--max-rank) raises it, at a cost in time and memory"
    )
    return RankWarning(
        f"the rank limit of {space.limits.of(kernel)} leaves out {factors.errors[worst]:.1%} "
        f"of the trace of {kernel.name}, which may change the result; {remedy}"
    )


def _separator(data: Dataset, separated: Array) -> str:
    """Say which covariates, or which of their levels, decide the class of the separated rows."""
    levels = _deciding_levels(data, separated)
    certainty = data.target_type.certainty
    if levels:
        listed = ", ".join(levels[:MOST_NAMED])
        return f"the covariate level {listed} decides {certainty} in every training row"
    named = data.schema.covariates[:MOST_NAMED]
    listed = ", ".join(repr(data.schema.columns[j].full_name) for j in named)
    return f"the covariates {listed} decide {certainty} in {len(separated)} training rows"


def _deciding_levels(data: Dataset, separated: Array) -> list[str]:
    """Name the levels of categorical or two-valued covariates whose rows are all separated."""
    covariates = data.samples.table[:, list(data.schema.covariates)]
    covariates = covariates if isinstance(covariates, np.ndarray) else covariates.toarray()
    is_separated = np.isin(np.arange(len(data)), separated)
    found = []
    for j, values in zip(data.schema.covariates, covariates.T):
        column = data.schema.columns[j]
        distinct = np.unique(values[~np.isnan(values)])
        if not column.levels and len(distinct) != 2:
            continue
        for value in distinct:
            if is_separated[values == value].all():
                level = repr(column.levels[int(value)]) if column.levels else f"{value:g}"
                found.append(f"{column.full_name!r} = {level}")
    return found
