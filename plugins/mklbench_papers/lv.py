from dataclasses import replace
from typing import Any

import pandas as pd

from mklbench import Experiment, Finding, Lab, Picture, Regime, Table, Theory, panels, rankings
from mklbench_datasets.sobolev import SobolevClasses
from mklbench_papers import bernstein
from mklbench_papers.slopes import BANDS, Slopes, against, span
from mklbench_penalties.mixed import Mixed

ORDERS, SPARSITIES = (2, 4), (10, 50)
DECAYS = (0.25, 0.5, 0.75)
MIXED = {"mixed": "mixed"}


class AsPublished(Mixed):
    """The mixed norm with lam = n^(-1/(2(1+tau))) and gamma = lam^2, with no constant"""

    name = "lv"

    def theory(self, regime: Regime) -> Theory:
        lam = regime.n ** (-1 / (2 * (1 + regime.tau)))
        return replace(super().theory(regime), lam=lam, parameters={"gamma": lam**2})


class Lv(Experiment):
    """Lv et al.: the learning rate of the mixed norm"""

    name = "lv"
    source = "Lv, Wang, Liu and Liu, Improved Learning Rates of a Functional Lasso-type SVM"

    def run(self, lab: Lab) -> Finding:
        repeats = 2 if lab.quick else 5
        common = {"kind": "rates", "loss": "hinge", "repeats": repeats, "test_rows": 3000}
        parts = [part(lab, common) for part in (_in_n, _in_s_and_m, _margin, _gaussian, _splines)]
        return Finding(
            [paragraph for part in parts for paragraph in part.verdict],
            [item for part in parts for item in part.evidence],
            " ".join([f"{repeats} repeats, under the hinge loss.", *(p.method for p in parts)]),
        )


def _by_rule(frame: pd.DataFrame) -> str:
    scheduled, tuned = (frame[frame["lam_rule"] == rule] for rule in ("schedule", "holdout"))
    return f"{against(scheduled)} on its schedule, and {against(tuned)} with lam and gamma tuned"


def _in_n(lab: Lab, common: dict[str, Any]) -> Finding:
    results = lab.study(
        "n",
        datasets="sobolev-classes:n=50:M=4" if lab.quick else "sobolev-classes",
        vary={"decay": DECAYS[1:2] if lab.quick else DECAYS},
        sizes=(50, 100) if lab.quick else None,
        penalties="mixed,l1",
        **common,
    )
    slopes, (figure, grid) = Slopes(), panels(len(results.datasets), height=3.4, sharey=True)
    titles = {label: f"tau = {info.setting['decay']}" for label, info in results.datasets.items()}
    for axes, (dataset, title) in zip(grid, titles.items()):
        slopes.add(axes, title, results, [dataset], MIXED | {"l1": "l1"})
    mixed, l1 = (slopes.frame[slopes.frame["method"] == label] for label in ("mixed", "l1"))
    ranked = [f"{titles[dataset]}. {sentence}" for dataset, sentence in rankings(results)]
    return Finding(
        [
            f"Inside the theorem, the slope of `mixed` in n is {_by_rule(mixed)}. That of `l1` "
            f"is {against(l1)} under the two rules.",
            "\n".join(f"- {sentence}" for sentence in ranked),
        ],
        [slopes.table("Excess hinge risk in n, on `sobolev-classes`"), Picture("n", BANDS, figure)],
        "The paper has no design that meets its assumptions, so `sobolev-classes` is ours: f* is "
        "additive, has variance 1 and lies at the edge of an RKHS of 100 cosines with decay tau, "
        "and y is its sign where |f*| >= 1 and a coin toss elsewhere, so that f* minimises the "
        "hinge risk. Schedules have calibrated constants, and no radius. The bound of `mixed` is "
        "s (epsilon(K)^2 + log(M)/n), with epsilon from the kernels' eigenvalues.",
    )


def _in_s_and_m(lab: Lab, common: dict[str, Any]) -> Finding:
    n, sparsities, counts = (50, (3, 4), (3, 6)) if lab.quick else (400, (3, 6, 12), (5, 10, 20))
    design, slopes, (figure, grid) = f"sobolev-classes:n={n}", Slopes(), panels(2, height=3.2)
    sweeps = {
        "s": [f"{design}:M={sparsities[-1]}:sparsity={s}" for s in sparsities],
        "M": [f"{design}:M={M}" for M in counts],
    }
    datasets = sweeps["s"] + sweeps["M"]
    results = lab.study("s-and-m", datasets=datasets, sizes=[n], penalties="mixed", **common)
    for axes, name, x in zip(grid, sweeps, ("sparsity", "n_kernels")):
        slopes.add(axes, name, results, sweeps[name], MIXED, x)
    frames = slopes.frame.groupby("design", sort=False)
    return Finding(
        [f"In {name}, the slope of `mixed` is {_by_rule(frame)}." for name, frame in frames],
        [slopes.table(f"In s and in M, at n = {n}"), Picture("s-and-m", BANDS, figure)],
        f"The sweeps have tau = 0.5; that of s has M = {sparsities[-1]}, and that of M has s = 3.",
    )


def _margin(lab: Lab, _: dict[str, Any]) -> Finding:
    settings = [*((decay, 3) for decay in DECAYS), (0.5, 12), (0.5, 1)]
    rows, growth = 2000 if lab.quick else 50_000, {}
    for decay, s in settings:
        design = SobolevClasses(decay=decay, sparsity=s, M=s)
        growth[f"tau = {decay}, s = {s}"] = bernstein.flattest_growth(design, rows)
    ratios = pd.DataFrame(growth, [f"distance {t}" for t in bernstein.DISTANCES]).T
    kappas = pd.Series({design: bernstein.kappa(each) for design, each in growth.items()})
    return Finding(
        [
            "The theorem's rate needs the margin condition with kappa = 1. In the direction in "
            f"which the risk is flattest, kappa is measured as {span(kappas.iloc[:-1])}, and the "
            f"excess risk is at least {ratios.iloc[:-1].min(axis=None):.3f} times the squared "
            "distance from f*. With a single component, which is not used above, it is "
            f"{ratios.iloc[-1].min():.4f} times that. This is a numerical check, and no proof."
        ],
        [
            Table(
                "margin",
                "Excess risk over squared distance, in the flattest direction",
                ratios.map("{:.4f}".format)
                .assign(kappa=kappas.map("{:.2f}".format))
                .reset_index(names="design"),
            )
        ],
        f"The margin is checked on {rows:,} rows, along {bernstein.TERMS} cosines of each true "
        "feature and a constant.",
    )


def _gaussian(lab: Lab, common: dict[str, Any]) -> Finding:
    results = lab.study(
        "gaussian",
        datasets="gaussian-classes" + ":n=50:M=10" * lab.quick,
        sizes=(50, 100) if lab.quick else (200, 400, 800, 1600, 3200),
        penalties="mixed",
        lam_rule="schedule",
        **common,
    )
    slopes, (figure, (axes,)) = Slopes(), panels(1)
    slopes.add(axes, "Gaussian classes", results, list(results.datasets), MIXED)
    return Finding(
        [f"On Gaussian classes, where tau is 0, the slope in n is {against(slopes.frame)}."],
        [slopes.table("With linear kernels"), Picture("gaussian", BANDS, figure)],
        "Gaussian classes meets the margin condition, but its kernels are not bounded.",
    )


def _splines(lab: Lab, common: dict[str, Any]) -> Finding:
    M, repeats = (100, 2) if lab.quick else (1000, 3)
    results = lab.study(
        "splines",
        datasets=f"splines:M={M}",
        vary={"q": ORDERS, "sparsity": SPARSITIES},
        penalties=[AsPublished(radius=1)],
        sizes=(125, 250) if lab.quick else (125, 250, 500, 1000, 2000),
        lam_rule="schedule",
        constant=1,
        normalize=False,
        fit_intercept=False,
        **common | {"repeats": repeats},
    )
    slopes, (figure, grid) = Slopes(), panels(4, columns=2)
    for axes, (dataset, info) in zip(grid, results.datasets.items()):
        q, s = info.setting.values()
        title = f"q = {q} (tau = 1/{2 * q}), sparsity {s}"
        slopes.add(axes, title, results, [dataset], {"lv:radius=1": "mixed"})
    frame, rows = slopes.frame, results.rows
    largest, separable = rows[rows["n_train"] == rows["n_train"].max()], frame["exponent"] / 4
    nearer = (frame["slope"] - separable).abs() < (frame["slope"] - frame["theory"]).abs()
    return Finding(
        [
            "On the paper's own spline design, whose open choices are ours, the slope is "
            f"{against(frame)}. Noise-free labels have no finite hinge minimiser. A margin of "
            "width 1/c costs a hinge risk of about 1/c and a penalty of about lam c, which gives a "
            f"risk near sqrt(lam), a slope of {span(separable)}. {nearer.sum()} of the "
            f"{len(frame)} measured slopes are nearer to that than to the bound's.",
            f"There a true kernel and a false one have a cosine of up to "
            f"{largest['coherence'].max():.2f}, and at the largest n the support F1 is "
            f"{largest['support_f1'].mean():.2f}. Since the kernels have rank one, the design "
            "cannot tell `mixed` from `l1`.",
        ],
        [slopes.table("The paper's design"), Picture("splines", "Means with 95% bands.", figure)],
        f"The paper's design (section 4) has {repeats} repeats here, and {M:,} rank-one kernels "
        "from the spline kernel as printed. It leaves q, the sparsity, the weights and the label "
        "rule open, so these are ours: one draw of normal weights, and labels that part at the "
        "median of f*. The fit is its eq. 5, with radius 1, no intercept and no normalisation, at "
        "lam = n^(-1/(2(1+tau))) and gamma = lam^2.",
    )
