"""Which kernels and views a fit relies on, by name.

A component's norm here is its root mean square on the test rows. On the training rows a narrow
kernel that has only memorised noise would look as large as one that predicts.
"""

from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.folds import mean_loss
from mklbench.fitting.metrics import Metric
from mklbench.fitting.model import Model
from mklbench.fitting.training import Fit, Training

MOST_EFFECTS = 12
MOST_REFITS = 20  # dropping each of hundreds of groups would cost more than the study


def _size(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def norms(model: Model, test: Samples) -> dict[str, Any]:
    """Of each selected kernel: over all outputs, for each class, and summed within its view."""
    found: dict[str, Any] = {"components": {}, "classes": {}}
    sums: dict[str, Array] = {}
    for component in model.components:
        kernel, values = component.kernel, component(test, model.encoder)
        found["components"][kernel.name] = _size(values)
        for label, own in zip(model.classes, values) if len(values) > 1 else ():
            if own.any():
                found["classes"].setdefault(label, {})[kernel.name] = _size(own)
        if kernel.view:
            sums[kernel.view] = sums.get(kernel.view, 0) + values
    return found | {"views": {view: _size(values) for view, values in sums.items()}}


def views(
    training: Training, fit: Fit, test: Dataset, metric: Metric, sizes: dict[str, float]
) -> dict[str, dict[str, float]]:
    """Each view's norm, and how much worse the test rows fare after a refit without it."""
    labels = np.array([kernel.view for kernel in fit.space.kernels])
    names = [str(name) for name in dict.fromkeys(labels) if name]
    found = {
        name: {"selected": float(name in sizes), "norm": sizes.get(name, 0.0)} for name in names
    }
    if not 0 < len(names) <= MOST_REFITS or len(set(labels)) < 2:
        return found

    def costs(fitted: Fit) -> Array:
        model = training.model(fitted)
        scores, outputs = model.scores(test.samples), model.outputs(test.samples)
        score = metric(test.target, scores) * (-1 if metric.greater_is_better else 1)
        return np.array([score, mean_loss(training.recipe, test, outputs)])

    with_all = costs(fit)
    for name in names:
        refit = training.refit(fit, labels != name) if name in sizes else fit
        if refit.converged:
            found[name]["score_lost"], found[name]["loss_added"] = costs(refit) - with_all
    return found


def effects(model: Model, table: Array, sizes: dict[str, float]) -> dict[str, dict[str, Any]]:
    """The largest components of one numeric feature, over the middle 98% of its values."""
    single = [c for c in model.components if c.kernel.is_univariate(model.schema)]
    found = {}
    for component in sorted(single, key=lambda c: -sizes[c.kernel.name])[:MOST_EFFECTS]:
        low, high = np.nanquantile(table[:, component.kernel.columns[0]], [0.01, 0.99])
        x = np.linspace(low, high, 30)
        grid = Samples(np.broadcast_to(x[:, None], (len(x), table.shape[1])))
        f = component(grid, model.encoder)
        found[component.kernel.name] = {"x": x.tolist(), "f": f.tolist()}
    return found
