"""Which kernels and views a fit relies on, by name.

A component's norm here is its root mean square on the test rows. On the training rows a narrow
kernel that has only memorised noise would look as large as one that predicts.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.fit import Fit
from mklbench.fitting.metrics import rowwise_metric
from mklbench.fitting.model import Model
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import mean_loss
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.records.details import Effect, Reliance, ViewUse

MOST_EFFECTS = 12
MOST_REFITS = 20  # dropping each of hundreds of groups would cost more than the study


def _size(values: Array, test: Dataset) -> float:
    """The root mean square of (n,) or (outputs, n) values on the test rows."""
    return float(np.sqrt(np.average(values**2, axis=-1, weights=test.weights).mean()))


def reliance(training: Training, fit: Fit, test: Dataset, with_effects: bool) -> Reliance:
    """Each selected kernel's norm: over all outputs, for each class, and summed within its view."""
    model, sizes = training.model(fit), dict[str, float]()
    by_class: dict[str, dict[str, float]] = {}
    sums: dict[str, Array] = {}
    for component in model.components:
        kernel, values = component.kernel, component(test.samples, model.encoder)
        sizes[kernel.name] = _size(values, test)
        for label, own in zip(model.classes, values) if len(values) > 1 else ():
            if own.any():
                by_class.setdefault(label, {})[kernel.name] = _size(own, test)
        if kernel.view:
            sums[kernel.view] = sums.get(kernel.view, 0) + values
    by_view = {view: _size(values, test) for view, values in sums.items()}
    return Reliance(
        components=sizes,
        classes=by_class,
        views=_views(training, fit, test, by_view),
        effects=_effects(model, training.data.samples, sizes) if with_effects else {},
    )


def _views(
    training: Training, fit: Fit, test: Dataset, sizes: dict[str, float]
) -> dict[str, ViewUse]:
    """Each view's norm, and how much worse the test rows fare after a refit without it."""
    labels, metric = np.array([k.view for k in fit.space.kernels]), rowwise_metric(test.task)
    names = [str(name) for name in dict.fromkeys(labels) if name]
    found = {name: ViewUse(selected=name in sizes, norm=sizes.get(name, 0.0)) for name in names}
    if not 0 < len(names) <= MOST_REFITS or len(set(labels)) < 2:
        return found

    def costs(fitted: Fit) -> Array:
        model = training.model(fitted)
        scores, outputs = training.scores([fitted], test.samples)[0], model.outputs(test.samples)
        score = metric.weighted(test.target, scores, test.weights)
        cost = -score if metric.greater_is_better else score
        return np.array([cost, mean_loss(training.model_spec, test, outputs)])

    with_all = costs(fit)
    for name in names:
        refit = (
            make_fitter([fit.solver]).refit(training, fit, labels != name) if name in sizes else fit
        )
        if refit.converged:
            lost, added = costs(refit) - with_all
            found[name] = found[name].but(score_lost=lost, loss_added=added)
    return found


def _effects(model: Model, samples: Samples, sizes: dict[str, float]) -> dict[str, Effect]:
    """The largest components of one numeric feature, over the middle 98% of its values."""
    single = [c for c in model.components if c.kernel.is_univariate(model.schema)]
    found, table = {}, samples.table
    for component in sorted(single, key=lambda c: -sizes[c.kernel.name])[:MOST_EFFECTS]:
        values = model.encoder.values(samples, np.array(component.kernel.columns))
        low, high = np.nanquantile(values, [0.01, 0.99])
        x = np.linspace(low, high, 30)
        grid = Samples(np.broadcast_to(x[:, None], (len(x), table.shape[1])))
        f = component(grid, model.encoder)
        found[component.kernel.name] = Effect(x=x.tolist(), f=f.tolist())
    return found
