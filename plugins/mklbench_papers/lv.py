"""Lv et al.'s learning rate of the mixed norm, measured inside and outside its theorem."""

from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from mklbench import Experiment, Finding, Lab, Picture, Regime, Table, Theory, panels, ruled_out
from mklbench_datasets.sobolev import SobolevClasses
from mklbench_datasets.splines import Splines
from mklbench_papers import bernstein, checks
from mklbench_papers.slopes import BANDS, Slopes, by_check, span
from mklbench_penalties.mixed import Mixed

# Of the paper's spline design.
ORDERS = (2, 4)
SPARSITIES = (10, 50)
# Of `sobolev-classes`.
DECAYS = (0.25, 0.5, 0.75)
MIXED = {"mixed": "mixed"}


class AsPublished(Mixed):
    """The mixed norm with lam = n^(-1/(2(1+tau))) and gamma = lam^2"""

    name = "lv"

    def theory(self, regime: Regime) -> Theory:
        """The paper's schedule. `regime.unit` is the study's constant, as the hinge has slope 1."""
        lam = regime.n ** (-1 / (2 * (1 + regime.tau)))
        return replace(super().theory(regime), lam=regime.unit * lam, parameters={"gamma": lam**2})


class Lv(Experiment):
    """Lv et al.: the learning rate of the mixed norm"""

    name = "lv"
    source = "Lv, Wang, Liu and Liu, Improved Learning Rates of a Functional Lasso-type SVM"

    def run(self, lab: Lab) -> Finding:
        common = {"loss": "hinge", "repeats": 2 if lab.quick else 5, "test_rows": 3000}
        parts = [
            _in_n(lab, common),
            _in_s_and_m(lab, common),
            _margin(lab),
            _gaussian(lab, common),
            _splines(lab, common),
        ]
        return Finding.joined(
            f"{common['repeats']} repeats in each run, under the hinge loss. Runs with a changed "
            "constant have the rows of seed 0.",
            parts,
        )


def _in_n(lab: Lab, common: dict[str, Any]) -> Finding:
    """The slopes of `mixed` and `l1` in n, on a design that meets the theorem."""
    base = SobolevClasses(n=50, M=4) if lab.quick else SobolevClasses()
    decays = DECAYS[1:2] if lab.quick else DECAYS
    designs = {f"tau = {decay}": base.but(decay=decay).spec for decay in decays}
    points = checks.curves(
        lab,
        "n",
        datasets=list(designs.values()),
        sizes=(50, 100) if lab.quick else None,
        penalties=MIXED | {"l1": "l1"},
        **common,
    )
    by_design = {title: points[points["dataset"] == label] for title, label in designs.items()}
    slopes = Slopes()
    figure, grid = panels(len(designs), height=3.4, sharey=True)
    for axes, (title, design_points) in zip(grid, by_design.items()):
        slopes.add(axes, title, design_points)
    ranking, table = _ranking(by_design)
    return Finding(
        [
            *(
                f"Inside the theorem, at tau = {', '.join(map(str, decays))}, the slope of "
                f"`{method}` in n is:\n\n{by_check(frame)}"
                for method, frame in slopes.frame.groupby("penalty", sort=False)
            ),
            ranking,
        ],
        [*slopes.tables("In n, on `sobolev-classes`"), table, Picture("n", BANDS, figure)],
        "The paper has no design that meets its assumptions, so `sobolev-classes` is ours: f* is "
        "additive, has variance 1 and lies at the edge of an RKHS of 100 cosines with decay tau, "
        "and y is its sign where |f*| >= 1 and a coin toss elsewhere, so that f* minimises the "
        "hinge risk. Schedules have no radius, and constants that are calibrated under each seed. "
        "The bound of `mixed` is s (epsilon(K)^2 + log(M)/n), with epsilon from the kernels' "
        "eigenvalues.",
    )


def _ranking(by_design: dict[str, pd.DataFrame]) -> tuple[str, Table]:
    """Say which of `mixed` and `l1` is clearly behind the other, in level or in slope.

    The table has every run, and the sentence only what holds in all of them.
    """
    verdicts = pd.DataFrame(
        [
            (title, measure, f"{rule}, {run}", ", ".join(behind) or "neither")
            for title, points in by_design.items()
            for (rule, run), run_points in points.groupby(["lam_rule", "run"], sort=False)
            for measure, behind in ruled_out(run_points).items()
        ],
        columns=["design", "in", "run", "behind"],
    )
    table = verdicts.pivot_table("behind", ["design", "in"], "run", "first", sort=False)
    lasting = [
        f"`{row.iloc[0]}` is behind in {measure} at {title}"
        for (title, measure), row in table.iterrows()
        if row.nunique() == 1 and row.iloc[0] != "neither"
    ]
    return (
        "Rankings of the two that hold in every run, which is under both rules for lam, both "
        f"seeds and all three constants: {'; '.join(lasting) or 'none, in level or in slope'}.",
        Table("behind", "The penalty that is clearly behind the other", table.reset_index()),
    )


def _in_s_and_m(lab: Lab, common: dict[str, Any]) -> Finding:
    """The slopes of `mixed` in the number of true kernels, and in that of all kernels."""
    n = 50 if lab.quick else 400
    sparsities = (3, 4) if lab.quick else (3, 6, 12)
    counts = (3, 6) if lab.quick else (5, 10, 20)
    slopes = Slopes()
    figure, grid = panels(2, height=3.2)
    sweeps = {
        "s": [SobolevClasses(n=n, M=sparsities[-1], sparsity=s).spec for s in sparsities],
        "M": [SobolevClasses(n=n, M=M).spec for M in counts],
    }
    datasets = sweeps["s"] + sweeps["M"]
    points = checks.curves(
        lab, "s-and-m", constants=False, datasets=datasets, sizes=[n], penalties=MIXED, **common
    )
    for axes, (name, labels), x in zip(grid, sweeps.items(), ("sparsity", "n_kernels")):
        slopes.add(axes, name, points[points["dataset"].isin(labels)], x)
    frames = slopes.frame.groupby("design", sort=False)
    return Finding(
        [f"In {name}, the slope of `mixed` is:\n\n{by_check(frame)}" for name, frame in frames],
        [*slopes.tables(f"In s and in M, at n = {n}"), Picture("s-and-m", BANDS, figure)],
        f"The sweeps have tau = 0.5; that of s has M = {sparsities[-1]}, and that of M has s = 3. "
        "Their constants are not changed.",
    )


def _margin(lab: Lab) -> Finding:
    """A numerical check that `sobolev-classes` meets the margin condition."""
    # Pairs of a decay and a sparsity. The last, with one component, lies outside the theorem.
    settings = [*((decay, 3) for decay in DECAYS), (0.5, 12), (0.5, 1)]
    rows = 2000 if lab.quick else 50_000
    growth = {}
    for decay, s in settings:
        design = SobolevClasses(decay=decay, sparsity=s, M=s)
        growth[f"tau = {decay}, s = {s}"] = bernstein.flattest_growth(design, rows)
    ratios = pd.DataFrame(growth, [f"distance {t}" for t in bernstein.DISTANCES]).T
    kappas = pd.Series({design: bernstein.kappa(each) for design, each in growth.items()})
    cells = ratios.map("{:.4f}".format).assign(kappa=kappas.map("{:.2f}".format))
    caption = "Excess risk over squared distance, in the flattest direction"
    return Finding(
        [
            "The theorem's rate needs the margin condition with kappa = 1. In the direction in "
            f"which the risk is flattest, kappa is measured as {span(kappas.iloc[:-1])}, and the "
            f"excess risk is at least {ratios.iloc[:-1].min(axis=None):.3f} times the squared "
            "distance from f*. With a single component, which is not used above, it is "
            f"{ratios.iloc[-1].min():.4f} times that. This is a numerical check, and no proof."
        ],
        [Table("margin", caption, cells.reset_index(names="design"))],
        f"The margin is checked on {rows:,} rows, along {bernstein.TERMS} cosines of each true "
        "feature and a constant.",
    )


def _gaussian(lab: Lab, common: dict[str, Any]) -> Finding:
    """The slope in n with linear kernels, on two Gaussian classes."""
    points = checks.curves(
        lab,
        "gaussian",
        datasets="gaussian-classes:n=50:M=10" if lab.quick else "gaussian-classes",
        sizes=(50, 100) if lab.quick else (200, 400, 800, 1600, 3200),
        penalties=MIXED,
        lam_rule="schedule",
        **common,
    )
    slopes = Slopes()
    figure, (axes,) = panels(1)
    slopes.add(axes, "Gaussian classes", points)
    return Finding(
        [f"On Gaussian classes, where tau is 0, the slope in n is:\n\n{by_check(slopes.frame)}"],
        [*slopes.tables("With linear kernels"), Picture("gaussian", BANDS, figure)],
        "Gaussian classes meets the margin condition, but its kernels are not bounded.",
    )


def _splines(lab: Lab, common: dict[str, Any]) -> Finding:
    """The slopes in n on the paper's own design, fitted as published."""
    M = 100 if lab.quick else 1000
    repeats = 2 if lab.quick else 3
    orders = ORDERS[:1] if lab.quick else ORDERS
    designs = {
        f"q = {q} (tau = 1/{2 * q}), sparsity {s}": Splines(M=M, q=q, sparsity=s).spec
        for q, s in product(orders, SPARSITIES)
    }
    common = common | {"repeats": repeats}
    points = checks.curves(
        lab,
        "splines",
        datasets=list(designs.values()),
        penalties={"mixed": AsPublished(radius=1)},
        sizes=(125, 250) if lab.quick else (125, 250, 500, 1000, 2000),
        lam_rule="schedule",
        constant=1,
        normalize=False,
        fit_intercept=False,
        **common,
    )
    slopes = Slopes()
    figure, grid = panels(len(designs), columns=2)
    for axes, (title, label) in zip(grid, designs.items()):
        slopes.add(axes, title, points[points["dataset"] == label])
    frame = slopes.frame
    largest = points[points["n_train"] == points["n_train"].max()]
    # The bound falls as lam^2, and the risk of separable classes as sqrt(lam).
    separable = frame["exponent"] / 4
    nearer = (frame["slope"] - separable).abs() < (frame["slope"] - frame["theory"]).abs()
    return Finding(
        [
            "On the paper's own spline design, whose open choices are ours, the slope is:\n\n"
            + by_check(frame),
            "Noise-free labels have no finite hinge minimiser. A margin of "
            "width 1/c costs a hinge risk of about 1/c and a penalty of about lam c, which gives a "
            f"risk near sqrt(lam), a slope of {span(separable)}. {nearer.sum()} of the "
            f"{len(frame)} measured slopes are nearer to that than to the bound's.",
            f"There a true kernel and a false one have a cosine of up to "
            f"{largest['coherence'].max():.2f}, and at the largest n the support F1 is "
            f"{largest['support_f1'].mean():.2f}. Since the kernels have rank one, the design "
            "cannot tell `mixed` from `l1`.",
        ],
        [
            *slopes.tables("The paper's design"),
            Picture("splines", "Means over both seeds, with 95% bands.", figure),
        ],
        f"The paper's design (section 4) has {repeats} repeats here, and {M:,} rank-one kernels "
        "from the spline kernel as printed. It leaves q, the sparsity, the weights and the label "
        "rule open, so these are ours: one draw of normal weights, and labels that part at the "
        "median of f*. The fit is its eq. 5, with radius 1, no intercept and no normalisation, at "
        "lam = n^(-1/(2(1+tau))) and gamma = lam^2. The checks change lam alone.",
    )
