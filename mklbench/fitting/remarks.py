"""What the user of a fit must be told."""

from collections.abc import Iterator

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import EmptyModelWarning, RankWarning, SeparationWarning
from mklbench.data.dataset import Dataset
from mklbench.fitting.fit import Fit
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter


def remarks(training: Training, fit: Fit, tuned: bool) -> Iterator[Warning]:
    if fit.converged and not fit.norms.any():
        yield EmptyModelWarning(f"no kernel was selected: {_why_empty(training, fit, tuned)}")
    if fit.space.factors.cut.any() and not fit.rank_is_enough:
        yield RankWarning(_rank(training, fit))
    data = training.data
    for rows in training.loss_rows if data.schema.covariates else ():
        if len(rows.separated):
            yield SeparationWarning(
                f"{_separator(data, rows.separated)}, so half a row of the other outcome was "
                "added there to keep the fit finite"
            )


def _why_empty(training: Training, fit: Fit, tuned: bool) -> str:
    solvers, stop = [fit.solver], training.model_spec.options.stop
    path = make_fitter(solvers).path(
        training, fit.penalty, make_fitter(solvers).lams(training, fit.penalty), stop
    )
    if (useful := next((other for other in path if other.norms.any()), None)) is None:
        return f"at no lam does any lower the {training.model_spec.loss.name} loss on these rows"
    if tuned:
        return "no fit with kernels did better on held-out rows"
    return (
        f"lam={np.max(fit.lam):.3g} is too large, and "
        f"lam={useful.lam:.3g} selects {useful.norms.any(axis=0).sum()}"
    )


def _rank(training: Training, fit: Fit) -> str:
    factors = fit.space.factors
    worst = int(np.argmax(factors.errors * factors.cut))
    remedy = (
        "without max_rank (--max-rank) it grows as needed"
        if training.model_spec.options.max_rank
        else "more memory or max_rank (--max-rank) raises it"
    )
    return (
        f"the rank limit of {fit.space.rank} leaves out {factors.errors[worst]:.1%} of the trace "
        f"of {fit.space.kernels[worst].name}, which may change the result; {remedy}"
    )


def _separator(data: Dataset, separated: Array) -> str:
    covariates = data.samples.table[:, list(data.schema.covariates)]
    covariates = covariates if isinstance(covariates, np.ndarray) else covariates.toarray()
    columns = [data.schema.columns[j] for j in data.schema.covariates]
    marked, found = np.isin(np.arange(len(data)), separated), []
    for column, values in zip(columns, covariates.T):
        distinct = np.unique(values[~np.isnan(values)])
        for value in distinct if column.levels or len(distinct) == 2 else ():
            rows = values == value
            if marked[rows].all():
                level = repr(column.levels[int(value)]) if column.levels else f"{value:g}"
                found.append(f"{column.full_name!r} = {level}")
    if found:
        return f"the covariate level {', '.join(found[:5])} decides a class in every training row"
    names = ", ".join(repr(column.full_name) for column in columns[:5])
    return f"the covariates {names} decide a class in {len(separated)} training rows"
