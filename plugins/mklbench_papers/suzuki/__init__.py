"""Suzuki's claims on lp-MKL, tested in n, M, p and the truth's norm."""

import pandas as pd

from mklbench import Experiment, Finding, Lab, Picture, Table, panels
from mklbench_papers import claims, fairness, slopes
from mklbench_papers.bench import under_each_seed
from mklbench_papers.slopes import RISK, ROWS, where
from mklbench_papers.suzuki import verdicts
from mklbench_papers.suzuki.studies import OTHER_DECAYS, POWERS, STUDIES, TRUTHS, USUAL, design

METHOD = """\
The k-th eigenvalue of each of the M kernels falls as k^(-1/s), and p is the norm on the \
components. The paper has no experiment, so the design, `sobolev`, is ours, after its section 4: \
independent uniform features, each with a zero-mean RKHS of cosines, true components of norm 1 at \
its edge, and uniform noise of deviation 0.5. A sparse truth has one component, and a dense one M. \
The excess risk is the squared L2 error. Unless the table says otherwise, s = 1/2 and M = 4; at \
s = 3/4, M = 2.

lam is the paper's, times a constant that is calibrated for each p on three separate draws of \
1,000 rows. The curves in M and in the norm hold the geometric mean of those constants, and have \
2,400 rows, which meets the condition of eq. 10. Tuned fits choose lam on 2,000 held-out rows."""


class Suzuki(Experiment):
    """Suzuki: the learning rate of lp-MKL in n, M and p"""

    name = "suzuki"
    source = "Suzuki, Fast Learning Rate of lp-MKL and its Minimax Optimality"

    def run(self, lab: Lab) -> Finding:
        points = under_each_seed(lab, STUDIES)
        judged = verdicts.all_claims(points)
        scheduled, other_decays = points["on_schedule"], points["other_decays"]
        in_n = {
            **{t: (design(t, 4), where(scheduled, axis=ROWS, curve=t)) for t in TRUTHS},
            **{k: (each, where(other_decays, curve=k)) for k, each in OTHER_DECAYS.items()},
        }
        curves = [(rows, axis) for axis, rows in scheduled.groupby("axis", sort=False)]
        return Finding(
            opening=[claims.table(judged), _figure(scheduled, other_decays)],
            verdict=[claims.summary(judged), claims.RULE],
            evidence=[
                _over_p(points["tuned"]),
                fairness.table(in_n),
                slopes.runs("Every curve of the error", [*curves, (other_decays, ROWS)]),
            ],
            method=METHOD,
        )


def _figure(scheduled: pd.DataFrame, other_decays: pd.DataFrame) -> Picture:
    """The rates in n in the first row, and those in M and in the norm in the second."""
    figure, grid = panels(6, height=3.1, width=10.5)
    for column, truth in enumerate(TRUTHS):
        in_n = {p: where(scheduled, axis=ROWS, curve=truth, penalty=p) for p in POWERS}
        claimed = [slopes.exponent(curve) for curve in in_n.values()]
        slopes.draw(grid[column], f"In n, {truth} truth", in_n, claimed=claimed)
        in_m = {p: where(scheduled, axis="n_kernels", curve=truth, penalty=p) for p in POWERS}
        claimed = [verdicts.m_slope(truth, p) for p in POWERS.values()]
        slopes.draw(grid[3 + column], f"In M, {truth} truth", in_m, "n_kernels", claimed)
    decays = {name: where(other_decays, curve=name) for name in OTHER_DECAYS}
    claimed = [slopes.exponent(curve) for curve in decays.values()]
    slopes.draw(grid[2], f"In n, at other decays, {USUAL}", decays, claimed=claimed)
    in_norm = {USUAL: where(scheduled, axis="truth_norm")}
    slopes.draw(grid[5], "In the truth's norm", in_norm, "truth_norm", [verdicts.NORM_SLOPE])
    return Picture("rates", slopes.LINES, figure)


def _over_p(tuned: pd.DataFrame) -> Table:
    """The mean error of each p with lam tuned, by truth and seed."""
    means = tuned.pivot_table(RISK, ["curve", "seed"], "penalty", sort=False)
    cells = means.map("{:.4f}".format).rename_axis(index=["truth", "seed"], columns=None)
    return Table("over-p", "The error with lam tuned", cells.reset_index().astype(str))
