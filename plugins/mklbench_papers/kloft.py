import pandas as pd

from mklbench import Experiment, Finding, Lab
from mklbench_papers.tabulated import against_paper, agreement, measured_errors, side_by_side

INFORMATIVE = (50, 28, 18, 9, 4, 1)
PUBLISHED = {
    "1": (0.203, 0.158, 0.128, 0.099, 0.066, 0.041),
    "4/3": (0.120, 0.101, 0.084, 0.066, 0.053, 0.048),
    "2": (0.071, 0.075, 0.078, 0.083, 0.100, 0.171),
}


class Kloft(Experiment):
    """Kloft et al.: which p suits which sparsity"""

    name = "kloft"
    source = "Kloft, Brefeld, Sonnenburg and Zien, JMLR 12, 2011, figure 3a"

    def run(self, lab: Lab) -> Finding:
        repeats = 3 if lab.quick else 100
        results = lab.study(
            "errors",
            datasets="kloft",
            vary={"sparsity": INFORMATIVE},
            penalties=[f"lp:p={p}" for p in PUBLISHED],
            repeats=repeats,
            sizes=(),
            lam_rule="holdout",
            metric="accuracy",
            n_lams=12,
            validation_rows=10_000,
        )
        x = "informative"
        cells = pd.DataFrame(
            [
                (
                    f"p = {p}",
                    s,
                    published,
                    *measured_errors(results, f"kloft:sparsity={s}", f"lp:p={p}"),
                )
                for p, row in PUBLISHED.items()
                for s, published in zip(INFORMATIVE, row)
            ],
            columns=["series", x, "published", "measured", "half_width"],
        )
        best = {
            source: cells.loc[cells.groupby(x, sort=False)[source].idxmin(), "series"].tolist()
            for source in ("published", "measured")
        }
        same = sum(a == b for a, b in zip(*best.values()))
        return Finding(
            [
                agreement(cells, x, 0.03),
                f"The p with the least error is the paper's at {same} of {len(INFORMATIVE)} sparsities. "
                f"From {INFORMATIVE[0]} informative features down to 1 it is: {', '.join(best['measured'])}.",
            ],
            [
                side_by_side(cells, x, "Test error, published / measured"),
                against_paper(cells, x, [list(cells["series"].unique())]),
            ],
            f"50 training rows, 50 features with a linear kernel each, hinge loss, {repeats} repeats. lam is "
            "the best of 12 by accuracy on 10,000 held-out rows, and errors are on 10,000 more. p is the "
            "block norm. The published errors are read off a figure, to about 0.005. The Bayes error is 0.040.",
        )
