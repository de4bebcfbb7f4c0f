"""Which kernels and views a fit relies on, by name.

A component's norm here is its root mean square on the test rows. On the training rows a narrow
kernel that has only memorised noise would look as large as one that predicts.
"""

from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.methods.fitted import Fitted, KernelDetails
from mklbench.fitting.metrics import Metric
from mklbench.fitting.model import KernelModel
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import mean_loss
from mklbench.records.details import Effect, Reliance, ViewUse

MOST_EFFECTS = 12
EFFECT_POINTS = 30
EFFECT_QUANTILES = (0.01, 0.99)  # of a feature, between which its effect is drawn
MOST_REFITS = 20  # dropping each of hundreds of groups would cost more than the study


def reliance(
    fitted: Fitted, training: Training, test: Dataset, metric: Metric, with_effects: bool
) -> Reliance:
    """Each selected kernel's norm: over all outputs, for each class, and summed within its view.

    A method whose model does not give the components is taken at its own word for the norms.
    """
    model, kernels = fitted.model, fitted.kernel_details()
    if not (isinstance(model, KernelModel) and kernels):
        stated = fitted.norms or {}
        return Reliance(components={name: norm for name, norm in stated.items() if norm})

    norms: dict[str, float] = {}
    by_class: dict[str, dict[str, float]] = {}
    view_sums: dict[str, Array] = {}
    for component in model.components:
        kernel = component.kernel
        values = component(test.samples, model.encoder)
        norms[kernel.name] = _norm(values, test)
        for output_name, of_class in zip(model.target_type.output_names, values):
            if len(values) > 1 and of_class.any():
                by_class.setdefault(output_name, {})[kernel.name] = _norm(of_class, test)
        if kernel.view:
            view_sums[kernel.view] = view_sums.get(kernel.view, 0) + values
    view_norms = {view: _norm(values, test) for view, values in view_sums.items()}
    return Reliance(
        components=norms,
        classes=by_class,
        views=_views(fitted, kernels, view_norms, training.model_spec, test, metric),
        effects=_effects(model, training.data.samples, norms) if with_effects else {},
    )


def _norm(values: Array, test: Dataset) -> float:
    """The root mean square of (n,) or (outputs, n) values on the test rows."""
    return float(np.sqrt(np.average(values**2, axis=-1, weights=test.weights).mean()))


def _views(
    fitted: Fitted,
    kernels: KernelDetails,
    norms: dict[str, float],
    model_spec: ModelSpec,
    test: Dataset,
    metric: Metric,
) -> dict[str, ViewUse]:
    """Each view's norm, and how much worse the test rows fare after a refit without it.

    `norms` has only the selected views. One that is not selected needs no refit, and loses nothing.
    """
    kernel_views = np.array([kernel.view for kernel in kernels.kernels])
    views = [str(view) for view in dict.fromkeys(kernel_views) if view]
    uses = {view: ViewUse(selected=view in norms, norm=norms.get(view, 0.0)) for view in views}
    refit_has_kernels = len(set(kernel_views)) > 1
    if not (refit_has_kernels and 0 < len(views) <= MOST_REFITS):
        return uses

    solver = fitted.solver_details()
    if solver:  # it may have a loss of its own
        model_spec = replace(model_spec, loss=solver.loss)
    with_all = _costs(fitted, model_spec, test, metric)
    for view in views:
        refitted = fitted.refit(kernel_views != view) if view in norms else fitted
        if refitted and not refitted.shortfall:
            score_lost, loss_added = _costs(refitted, model_spec, test, metric) - with_all
            uses[view] = uses[view].but(score_lost=score_lost, loss_added=loss_added)
    return uses


def _costs(fitted: Fitted, model_spec: ModelSpec, test: Dataset, metric: Metric) -> Array:
    """Two costs on the test rows: the score, signed so that less is better, and the mean loss."""
    outputs = fitted.outputs(test.samples)
    score = metric.weighted(test.target, fitted.scores(test.samples, outputs), test.weights)
    cost = -score if metric.greater_is_better else score
    return np.array([cost, mean_loss(model_spec, test, outputs)])


def _effects(model: KernelModel, samples: Samples, norms: dict[str, float]) -> dict[str, Effect]:
    """The curves of the largest components that are functions of one numeric feature."""
    univariate = [part for part in model.components if part.kernel.is_univariate(model.schema)]
    univariate.sort(key=lambda part: -norms[part.kernel.name])
    effects = {}
    for component in univariate[:MOST_EFFECTS]:
        values = model.encoder.values(samples, np.array(component.kernel.columns))
        low, high = np.nanquantile(values, EFFECT_QUANTILES)
        x = np.linspace(low, high, EFFECT_POINTS)
        # The component reads one column, so all may hold x.
        grid = Samples(np.broadcast_to(x[:, None], (len(x), samples.table.shape[1])))
        f = component(grid, model.encoder)
        effects[component.kernel.name] = Effect(x=x.tolist(), f=f.tolist())
    return effects
