import pandas as pd

from mklbench import Experiment, Finding, Lab
from mklbench_papers.tabulated import against_paper, agreement, measured_errors, side_by_side

FEATURES = (25, 50, 100, 200, 400, 800)
METHODS = {"additive machine": "zhao-liu:n_basis=3", "linear L1-SVM": "linear-l1"}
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
        features, repeats = (FEATURES[:2], 5) if lab.quick else (FEATURES, 100)
        results = lab.study(
            "errors",
            datasets=["zhao-liu-a", "zhao-liu-b"],
            vary={"M": features},
            penalties=list(METHODS.values()),
            repeats=repeats,
            sizes=(),
            lam_rule="holdout",
            metric="accuracy",
            n_lams=16,
            validation_rows=1000,
            test_rows=2000,
        )
        cells = pd.DataFrame(
            [
                (f"{design}, {method}", d, published, *errors)
                for (design, method), row in PUBLISHED.items()
                for d, published in zip(features, row)
                for errors in [
                    measured_errors(results, f"zhao-liu-{design.lower()}:M={d}", METHODS[method])
                ]
            ],
            columns=["series", "features", "published", "measured", "half_width"],
        )
        series = list(cells["series"].unique())
        return Finding(
            [agreement(cells, "features", 0.03)],
            [
                side_by_side(cells, "features", "Test error, published / measured"),
                against_paper(cells, "features", [series[:2], series[2:]]),
            ],
            f"100 training rows, hinge loss, three spline functions for each feature, {repeats} repeats. "
            "lam is the best of 16 by accuracy on 1,000 held-out rows, and errors are on 2,000 more; "
            "those three numbers are our choices. The authors' SAM package smooths the hinge and does "
            "not orthonormalise its basis, so its objective differs from the one solved here.",
        )
