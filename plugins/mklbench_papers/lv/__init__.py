"""Lv et al.'s claims on the mixed norm, tested on designs that meet their theorem."""

from mklbench import Experiment, Finding, Lab
from mklbench_papers import claims, fairness, slopes
from mklbench_papers.bench import under_each_seed
from mklbench_papers.lv import verdicts, views
from mklbench_papers.lv.studies import IN_N, STUDIES
from mklbench_papers.slopes import ROWS, where

METHOD = """\
The l-th eigenvalue of a kernel falls as l^(-1/tau), s kernels of M are true, and the excess risk \
is the hinge loss on new rows less that of the best function. The paper has no design that meets \
its assumptions, so these are ours. With tau > 0 the design is `sobolev-classes`: the best \
function is additive, has variance 1 and lies at the edge of an RKHS of cosines; y is its sign \
where it is at least 1 in size, and a coin toss elsewhere. With tau = 0 the kernels are linear, on \
two Gaussian classes; those meet the Bernstein condition, but are not bounded. Remark 5 prints the \
rate n^(-1/(1+2 tau)), and the faster one of Corollary 1 is tested.

The schedule is lam = a epsilon and gamma = b epsilon^2, where epsilon is the greater of \
n^(-1/(2(1+tau))) and sqrt(log(M)/n). Theorem 1 leaves a and b open. They are calibrated on three \
separate draws at the middle of each curve, and then held along it. The fits have an intercept and \
no radius. The exception is the fit with b = 1, which gets the least radius that holds the truth. \
The sweep of s has linear kernels only, and a signal of one strength. An interval is for the \
constants of its own seed, so two seeds can differ by more than their intervals allow.

Tuned fits choose lam, and gamma from its usual grid, on held-out draws. Kernels of unequal \
smoothness have tau = 3/4 and 1/4 in the map, with 30 terms, and 1/2 and 1/4 along the curve. \
`sparse` is tuned by cross-validation, as in `mklbench compare`.

Section 4 leaves open the order of its 1,000 spline kernels, the sparsity, the weights and the \
labels. Ours are normal weights, and labels without noise that part at the median. The fit is eq. \
5 as published. Such classes are separable, so the risk has no minimiser, and should fall only as \
n^(-1/(4(1+tau)))."""


class Lv(Experiment):
    """Lv et al.: the learning rate of the mixed norm"""

    name = "lv"
    source = "Lv, Wang, Liu and Liu, Improved Learning Rates of a Functional Lasso-type SVM"

    def run(self, lab: Lab) -> Finding:
        points = under_each_seed(lab, STUDIES)
        judged = verdicts.all_claims(points)
        ratios = views.ratios(points["risk_map"])
        leads = views.leads(points["accuracy_map"])
        in_n = {
            name: (design, where(points["in_n"], curve=name, penalty="mixed"))
            for name, (design, _) in IN_N.items()
        }
        curves = [
            (points["in_n"], ROWS),
            (points["in_s"], "sparsity"),
            (points["in_m"], "n_kernels"),
            (points["both_tuned"], ROWS),
            (points["splines"], ROWS),
        ]
        return Finding(
            opening=[claims.table(judged), views.figure(points)],
            verdict=[
                claims.summary(judged),
                claims.RULE,
                "**Where the mixed norm earns its second term.** As gamma grows it tends to "
                "L1-MKL, so a large calibrated constant before gamma means that the two are nearly "
                "one estimator there. The maps below tune both, and judge each cell by its own "
                "95% interval over both seeds. The mixed norm's excess risk over L1-MKL's is:",
                views.on_map(ratios, 1, mixed_is_above=False),
                "With Gaussian kernels, its lead in points of accuracy is:",
                views.on_map(leads, 0, mixed_is_above=True),
            ],
            evidence=[
                views.map_table(
                    "risk-map", "Excess risk of mixed over l1, with 95% intervals", ratios
                ),
                views.map_table("accuracy-map", "Points of accuracy, mixed less l1", leads),
                fairness.table(in_n),
                views.margin(lab.quick),
                slopes.runs("Every curve of the excess risk", curves),
            ],
            method=METHOD,
        )
