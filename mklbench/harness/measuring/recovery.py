"""How well a fit finds the kernels that are true in a design."""

import numpy as np
from sklearn.metrics import average_precision_score

from mklbench.core.arrays import Array
from mklbench.fitting.methods.fitted import FitPath, KernelDetails
from mklbench.harness.execution.unit import Case
from mklbench.kernels.kernel import origins
from mklbench.records.columns import PathRecovery, Recovery


def of_fit(case: Case, kernels: KernelDetails) -> Recovery | None:
    """How well a fit's kernels match the true ones.

    Return None if the truth is not known, or if a kernel stands for none of the dictionary's.
    """
    if not (case.knows_support and case.design):
        return None
    sizes = _in_dictionary(case, kernels, kernels.sizes)
    return None if sizes is None else support_scores(case.design.support(), sizes)


def along_path(case: Case, kernels: KernelDetails, path: FitPath) -> PathRecovery:
    """The support F1 at the one-SE lam and at the best lam, for a fit that `of_fit` can score."""
    assert case.design
    truth = case.design.support()
    scores = []
    for step_sizes in path.sizes:
        sizes = _in_dictionary(case, kernels, step_sizes)
        assert sizes is not None
        scores.append(_f1(truth, sizes > 0))
    one_se = None if path.within_one_error is None else scores[path.within_one_error]
    return PathRecovery(support_f1_one_se=one_se, support_f1_best=max(scores))


def support_scores(truth: Array, sizes: Array) -> Recovery:
    """How well the non-zero `sizes`, and their ranking, find the kernels marked in `truth`."""
    selected = sizes > 0
    hits = np.count_nonzero(truth & selected)
    return Recovery(
        support_precision=hits / np.count_nonzero(selected) if selected.any() else 0.0,
        support_recall=hits / np.count_nonzero(truth),
        support_f1=_f1(truth, selected),
        support_ap=float(average_precision_score(truth, sizes)),
    )


def _f1(truth: Array, selected: Array) -> float:
    hits = np.count_nonzero(truth & selected)
    return float(2 * hits / (np.count_nonzero(selected) + np.count_nonzero(truth)))


def _in_dictionary(case: Case, kernels: KernelDetails, sizes: Array) -> Array | None:
    """Add up the sizes of a fit's kernels under the dictionary's kernels that they stand for.

    Return None if one of them stands for no kernel of the dictionary.
    """
    dictionary = case.model_spec.kernels
    positions = origins(kernels.kernels, dictionary)
    if positions is None:
        return None
    return np.bincount(np.array(positions, int), sizes, len(dictionary))
