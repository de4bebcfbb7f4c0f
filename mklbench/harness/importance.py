"""Which kernels and views a fit relies on, by name."""

from typing import Any

import numpy as np

from mklbench.data import Array, Dataset, Samples
from mklbench.metrics import Metric
from mklbench.training import Fit, Training
from mklbench.tuning import held_out_cost

MOST_EFFECTS = 12
MOST_REFITS = 20  # dropping each of hundreds of groups would cost more than the study


def views(
    training: Training, fit: Fit, test: Dataset, metric: Metric
) -> dict[str, dict[str, float]]:
    """Each view's norm, and how much worse the test rows fare after a refit without it."""
    labels = np.array([kernel.view for kernel in fit.space.kernels])
    names, factors = [str(name) for name in dict.fromkeys(labels) if name], fit.space.factors

    def costs(fitted: Fit) -> Array:
        scores = training.model(fitted).scores(test.samples)
        score = metric(test.target, scores) * (-1 if metric.greater_is_better else 1)
        return np.array([score, held_out_cost(training.recipe.by_loss, test, scores)[0]])

    found, with_all = {}, costs(fit) if names else None
    for name in names:
        rows = (labels == name)[factors.spectra.owner]
        found[name] = {
            "norm": float(np.sqrt(np.mean((fit.v[:, rows] @ factors.matrix[rows]) ** 2)))
        }
        if (labels != name).any() and len(names) <= MOST_REFITS:
            refit = training.refit(fit, labels != name) if found[name]["norm"] else fit
            if refit.converged:
                found[name] |= dict(
                    zip(("score_lost", "loss_added"), map(float, costs(refit) - with_all))
                )
    return found


def effects(training: Training, fit: Fit) -> dict[str, dict[str, Any]]:
    """The largest components of one numeric feature, over the middle 98% of its values."""
    schema, table = training.data.schema, training.data.samples.table
    sizes = fit.components
    single = [c for c in training.model(fit).components if c.kernel.is_univariate(schema)]
    found = {}
    for component in sorted(single, key=lambda c: -sizes.get(c.kernel.name, 0))[:MOST_EFFECTS]:
        x = np.linspace(*np.nanquantile(table[:, component.kernel.columns[0]], [0.01, 0.99]), 30)
        grid = Samples(np.broadcast_to(x[:, None], (len(x), table.shape[1])))
        found[component.kernel.name] = {
            "x": x.tolist(),
            "f": component(grid, training.encoder).tolist(),
        }
    return found
