from mklbench import Experiment, Finding, Lab, Picture, Regime, Results, Theory, panels
from mklbench_papers.slopes import Slopes, span, tally
from mklbench_penalties.mixed import Mixed

ORDERS, SPARSITIES = (2, 4), (10, 50)
RIVALS = ("mixed", "raskutti", "l1", "zhao-liu")


class AsPublished(Mixed):
    """The mixed norm with lam = n^(-1/(2(1+tau))) and gamma = lam^2, with no constant"""

    name = "lv"

    def theory(self, regime: Regime) -> Theory:
        lam = regime.n ** (-1 / (2 * (1 + regime.tau)))
        return Theory(lam, {"gamma": lam**2}, -1 / (1 + regime.tau))


class Lv(Experiment):
    """Lv et al.: the learning rate of the mixed norm"""

    name = "lv"
    source = (
        "Lv, Wang, Liu and Liu, Improved Learning Rates of a Functional Lasso-type SVM, figure 1"
    )

    def run(self, lab: Lab) -> Finding:
        repeats, M = (3, 100) if lab.quick else (20, 1000)
        common = {
            "kind": "rates",
            "loss": "hinge",
            "repeats": repeats,
            "sizes": (125, 250, 500) if lab.quick else None,
        }
        own = lab.study(
            "splines",
            datasets=f"splines:M={M}",
            vary={"q": ORDERS, "sparsity": SPARSITIES},
            penalties=[AsPublished(), AsPublished(radius=1)],
            normalize=False,
            fit_intercept=False,
            test_rows=5000,
            **common,
        )
        others = lab.study(
            "others", datasets=["gaussian-classes", "additive"], penalties=RIVALS, **common
        )

        splines, (figure, grid) = Slopes(), panels(4, columns=2)
        for axes, (dataset, info) in zip(grid, own.datasets.items()):
            q, s = info.setting.values()
            title = f"q = {q} (tau = 1/{2 * q}), sparsity {s}"
            splines.add_all(
                axes, title, own, dataset, {"lv": "no radius", "lv:radius=1": "radius 1"}
            )
        designs, (second, grid) = Slopes(), panels(2, height=3.2)
        for axes, dataset in zip(grid, others.datasets):
            designs.add_all(axes, dataset, others, dataset, {name: name for name in RIVALS})

        caption = (
            "Mean excess hinge risk. Dotted lines have the claimed slopes, from each curve's "
            "first point."
        )
        return Finding(
            _verdict(splines, designs, own),
            [
                splines.table("The paper's design: slope of the excess hinge risk in n"),
                Picture("splines", caption, figure),
                designs.table("Two other designs, each penalty on its own schedule"),
                Picture("others", caption, second),
            ],
            f"{repeats} repeats. The paper's design has {M:,} rank-one kernels from the spline "
            "kernel as printed. It leaves q, the sparsity, the weights and the label rule open, "
            "so these are ours: one draw of normal weights, and labels that part at the median "
            "of f*. The fit is its eq. 5, with no intercept and no normalisation, at lam = "
            "n^(-1/(2(1+tau))) and gamma = lam^2. The claim is Corollary 1 with kappa = 1. The "
            "other designs use the defaults of `mklbench rates`. Gaussian classes has rank-one "
            "kernels, on which `l1`, `mixed` and `raskutti` are one estimator up to the scale of "
            "lam.",
        )


def _verdict(splines: Slopes, designs: Slopes, own: Results) -> list[str]:
    frame, others = splines.frame, designs.frame.set_index(["design", "method"])
    free, bounded = (
        frame.loc[frame["method"] == label, "slope"] for label in ("no radius", "radius 1")
    )
    confirmed = "confirmed" if (frame["verdict"] == "consistent").all() else "not confirmed"
    largest = own.rows[own.rows["n_train"] == own.rows["n_train"].max()]
    gaussian, additive = (
        others.loc[design, "mixed"] for design in ("gaussian-classes", "additive")
    )
    separable, coherence = frame["claim"] / 4, largest["coherence"].max()
    nearer = (frame["slope"] - separable).abs() < (frame["slope"] - frame["claim"]).abs()
    collinear = (
        "nearly collinear, so that it cannot measure recovery" if coherence > 0.9 else "distinct"
    )
    return [
        f"On the paper's own design the claimed rate is {confirmed}. The slope is {span(free)} "
        f"without the radius and {span(bounded)} with it, where {span(frame['claim'])} is claimed "
        f"({tally(frame)}).",
        "The design lies outside the theorem. Noise-free labels have no finite hinge minimiser, so "
        "its assumptions fail. A margin of width 1/c costs a hinge risk of about 1/c and a "
        f"penalty of about lam c, which gives a risk near sqrt(lam), a slope of {span(separable)}. "
        f"{nearer.sum()} of the {len(frame)} measured slopes are nearer to that than to the claim.",
        f"Its kernels are {collinear} (cosine {coherence:.2f} between a true and a false one), and "
        f"at the largest n the support F1 is {largest['support_f1'].mean():.2f}. Since they have "
        "rank one, it cannot tell `mixed` from `l1`.",
        "On Gaussian classes, where the Bernstein condition holds, `mixed` has the slope "
        f"{gaussian.slope:.2f} ({gaussian.low:.2f} to {gaussian.high:.2f}) against a claim of "
        f"{gaussian.claim:.2f}. On the nonlinear additive design it has {additive.slope:.2f} "
        f"({additive.low:.2f} to {additive.high:.2f}) against {additive.claim:.2f}.",
    ]
