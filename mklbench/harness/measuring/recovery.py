"""How well a fit finds the kernels that are true in a design."""

import numpy as np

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
    positions = origins(kernels.kernels, case.model_spec.kernels)
    if positions is None:
        return None
    return support_scores(case.design.support(), _in_dictionary(case, positions, kernels.sizes))


def along_path(case: Case, kernels: KernelDetails, path: FitPath) -> PathRecovery:
    """The support F1 at the one-SE lam and at the best lam, for a fit that `of_fit` can score."""
    assert case.design
    truth = case.design.support()
    positions = origins(kernels.kernels, case.model_spec.kernels)
    assert positions is not None
    scores = [_f1(truth, _in_dictionary(case, positions, sizes) > 0) for sizes in path.sizes]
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
        support_ap=_average_precision(truth, sizes),
    )


def _f1(truth: Array, selected: Array) -> float:
    hits = np.count_nonzero(truth & selected)
    return float(2 * hits / (np.count_nonzero(selected) + np.count_nonzero(truth)))


def _average_precision(truth: Array, sizes: Array) -> float:
    """The mean, over the true kernels, of the share of true ones among those at least as large.

    This is scikit-learn's score, whose checks of its input take far longer.
    """
    ranked, ranked_true = np.sort(sizes), np.sort(sizes[truth])
    as_large = len(ranked) - np.searchsorted(ranked, ranked_true)
    true_as_large = len(ranked_true) - np.searchsorted(ranked_true, ranked_true)
    return float(np.mean(true_as_large / as_large))


def _in_dictionary(case: Case, positions: list[int], sizes: Array) -> Array:
    """Add up the sizes of a fit's kernels at the positions of those that they stand for."""
    return np.bincount(np.array(positions, int), sizes, len(case.model_spec.kernels))
