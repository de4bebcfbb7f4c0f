"""Zhao and Liu's two simulations, beside their published errors."""

import numpy as np
import pandas as pd
from sklearn.svm import LinearSVC

from mklbench import Array, Dataset, Design, Experiment, Finding, Lab, Results
from mklbench_datasets.zhao_liu import ZhaoLiuA, ZhaoLiuB
from mklbench_papers.tabulated import against_paper, agreement, measured_errors, side_by_side

FEATURES = (25, 50, 100, 200, 400, 800)
MARGIN = 0.03  # between two errors that agree
METHODS = {"additive machine": "zhao-liu:n_basis=3", "linear L1-SVM": "linear-l1"}
# Test errors by design and method, with each number of features.
PUBLISHED = {
    ("A", "additive machine"): (0.181, 0.193, 0.198, 0.208, 0.214, 0.218),
    ("A", "linear L1-SVM"): (0.304, 0.313, 0.301, 0.306, 0.324, 0.323),
    ("B", "additive machine"): (0.180, 0.201, 0.207, 0.214, 0.232, 0.233),
    ("B", "linear L1-SVM"): (0.423, 0.427, 0.421, 0.424, 0.431, 0.422),
}


class ZhaoLiu(Experiment):
    """Zhao and Liu: the sparse additive machine against the linear L1-SVM"""

    name = "zhao-liu"
    source = "Zhao and Liu, Sparse Additive Machine, AISTATS 2012"

    def run(self, lab: Lab) -> Finding:
        features = FEATURES[:2] if lab.quick else FEATURES
        repeats = 5 if lab.quick else 100
        results = lab.study(
            "errors",
            datasets=["zhao-liu-a", "zhao-liu-b"],
            vary={"M": features},
            penalties=list(METHODS.values()),
            repeats=repeats,
            sizes=(),
            details=False,
            lam_rule="holdout",
            loss="hinge",
            metric="accuracy",
            n_lams=16,
            validation_rows=1000,
            test_rows=2000,
        )
        cells = _cells(results, features)
        series = list(cells["series"].unique())
        series_by_design = [series[:2], series[2:]]
        agreements = [_method_agreement(method, cells) for method in METHODS]
        linear_checks = [
            _linear_checks(name, design, cells, repeats)
            for name, design in (("A", ZhaoLiuA()), ("B", ZhaoLiuB()))
        ]
        return Finding(
            [*agreements, *linear_checks],
            [],
            f"100 training rows, hinge loss, three spline functions for each feature, {repeats} "
            "repeats. lam is the best of 16 by accuracy on 1,000 held-out rows, and errors are "
            "on 2,000 more; those three numbers are our choices. The authors' SAM package "
            "smooths the hinge and does not orthonormalise its basis, so its objective differs "
            "from the one solved here.",
            opening=[
                side_by_side(cells, "features", MARGIN),
                against_paper(cells, "features", series_by_design),
            ],
        )


def _cells(results: Results, features: tuple[int, ...]) -> pd.DataFrame:
    """The published and the measured error, for each design, method and number of features."""
    rows = []
    for (design, method), errors in PUBLISHED.items():
        for count, published in zip(features, errors):
            dataset = f"zhao-liu-{design.lower()}:M={count}"
            measured = measured_errors(results, dataset, METHODS[method])
            rows.append((f"{design}, {method}", count, published, *measured))
    return pd.DataFrame(rows, columns=["series", "features", "published", "measured", "half_width"])


def _method_agreement(method: str, cells: pd.DataFrame) -> str:
    """Say how well one method's measured errors agree with the published ones, on both designs."""
    own_cells = cells[cells["series"].str.endswith(method)]
    heading = method[0].upper() + method[1:]  # `capitalize` would spoil "L1-SVM"
    return f"{heading}. {agreement(own_cells, 'features', MARGIN)}"


def _centred(data: Dataset) -> tuple[Array, Array]:
    """The features about their mean of 0.5, and the classes."""
    return data.samples.table - 0.5, data.target


def _liblinear_error(train: Dataset, held_out: Dataset, test: Dataset) -> float:
    """The test error of liblinear's L1-SVM, with the C that is best on the held-out rows."""
    fits = (
        LinearSVC(penalty="l1", C=C, max_iter=100_000, random_state=0).fit(*_centred(train))
        for C in np.geomspace(0.02, 10, 16)
    )
    best = max(fits, key=lambda fit: fit.score(*_centred(held_out)))
    return float(1 - best.score(*_centred(test)))


def _linear_checks(name: str, design: Design, cells: pd.DataFrame, repeats: int) -> str:
    """Judge the paper's linear L1-SVM against a constant rule, liblinear's L1-SVM and ours."""
    rng = np.random.default_rng(0)
    test = design.draw(20_000, rng)
    errors = []
    for _ in range(repeats):
        train = design.draw(100, rng)
        held_out = design.draw(1000, rng)
        errors.append(_liblinear_error(train, held_out, test))
    liblinear = float(np.mean(errors))
    constant = min(test.target.mean(), 1 - test.target.mean())
    cell = cells[cells["series"] == f"{name}, linear L1-SVM"].iloc[0]
    judgement = judge_baseline(cell.published, constant, liblinear, cell.measured)
    return (
        f"On {name} with {cell.features} features, always predicting the larger class errs "
        f"{constant:.3f}, scikit-learn's L1 LinearSVC {liblinear:.3f} and our linear L1-SVM "
        f"{cell.measured:.3f}. {judgement}"
    )


def judge_baseline(published: float, constant: float, theirs: float, ours: float) -> str:
    """Say whether the published error of the linear L1-SVM is higher than it need be.

    The other errors are those of always predicting the larger class, of liblinear (`theirs`) and
    of mklbench's linear L1-SVM (`ours`).
    """
    if published <= max(theirs, ours) + MARGIN:
        return f"The paper's {published:.3f} is not clearly above what both solvers reach."
    above = f"The paper's {published:.3f} is above both by more than {MARGIN}"
    if published >= constant - MARGIN:
        return f"{above}, and near the constant rule's: that baseline had learnt almost nothing."
    return f"{above}, though well below the constant rule's."
