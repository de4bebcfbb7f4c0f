"""The studies behind the page on Suzuki. Each gives its points under one seed.

The column `curve` names the points that belong together.
"""

from fractions import Fraction

import pandas as pd

from mklbench_datasets.sobolev import Sobolev
from mklbench_papers.bench import Bench, constants_of

POWERS = {f"p = {p}": float(Fraction(p)) for p in ("1", "4/3", "2", "4")}
PENALTIES = {label: f"lp:p={label.removeprefix('p = ')}" for label in POWERS}
USUAL = "p = 4/3"  # where one p stands for all
TRUTHS = ("sparse", "dense")
TWO_DECADES = (100, 200, 400, 1000, 3000, 10_000)
MIDDLE = 1000  # the n at which constants are calibrated
# By the name of their curves. The roughest kernel needs more terms for its decay to last.
OTHER_DECAYS = {
    "s = 1/4": Sobolev(n=MIDDLE, decay=0.25),
    "s = 3/4": Sobolev(n=MIDDLE, M=2, sparsity=2, decay=0.75, terms=300),
}
COUNTS = (1, 3, 6, 12)
SWEEP_ROWS = 2400  # enough for eq. 10 at every one of the counts
NORMS = (0.25, 0.5, 1.0, 2.0)
TEST_ROWS = 4000


def design(truth: str, M: int, n: int = MIDDLE) -> Sobolev:
    """The design with one true component, or with M."""
    return Sobolev(n=n, M=M, sparsity=M if truth == "dense" else 1)


def _on_four(bench: Bench, truth: str) -> pd.DataFrame:
    """Every p along n, on four kernels."""
    points = bench.points(
        f"n-{truth}",
        TWO_DECADES,
        datasets=design(truth, 4, bench.size(MIDDLE, 40)).spec,
        penalties=PENALTIES,
        repeats=30 if truth == "sparse" else 16,
        test_rows=TEST_ROWS,
    )
    return points.assign(curve=truth)


def on_schedule(bench: Bench) -> pd.DataFrame:
    """The curves in n, in M and in the truth's norm, which the column `axis` tells apart.

    The last two hold the constant that was calibrated for the first.
    """
    curves = []
    for truth in TRUTHS:
        in_n = _on_four(bench, truth)
        held = {"constant": constants_of(in_n), "test_rows": TEST_ROWS}
        in_m = bench.points(
            f"m-{truth}",
            [SWEEP_ROWS],
            datasets=[design(truth, M).spec for M in bench.size(COUNTS, COUNTS[:2])],
            penalties=PENALTIES,
            repeats=30 if truth == "sparse" else 20,
            **held,
        )
        curves += [in_n.assign(axis="n_train"), in_m.assign(axis="n_kernels", curve=truth)]
        if truth == "dense":
            curves.append(_in_norm(bench, held).assign(axis="truth_norm", curve=truth))
    return pd.concat(curves)


def _in_norm(bench: Bench, held: dict[str, object]) -> pd.DataFrame:
    """One p along the norm of a dense truth."""
    norms = {Sobolev(truth_norm=norm).spec: norm for norm in bench.size(NORMS, NORMS[:2])}
    points = bench.points(
        "norm",
        [SWEEP_ROWS],
        datasets=list(norms),
        penalties={USUAL: PENALTIES[USUAL]},
        repeats=24,
        **held,
    )
    return points.assign(truth_norm=points["dataset"].map(norms))


def other_decays(bench: Bench) -> pd.DataFrame:
    """One p along n, with smoother and with rougher kernels."""
    curves = {bench.size(each, each.but(n=40)).spec: name for name, each in OTHER_DECAYS.items()}
    points = bench.points(
        "decay",
        TWO_DECADES,
        datasets=list(curves),
        penalties={USUAL: PENALTIES[USUAL]},
        repeats=24,
        test_rows=TEST_ROWS,
    )
    return points.assign(curve=points["dataset"].map(curves))


def tuned(bench: Bench) -> pd.DataFrame:
    """Every p with lam tuned, on the most kernels."""
    curves = {design(truth, bench.size(COUNTS[-1], 3)).spec: truth for truth in TRUTHS}
    points = bench.points(
        "tuned",
        [300],
        datasets=list(curves),
        penalties=PENALTIES,
        lam_rule="holdout",
        repeats=10,
        test_rows=TEST_ROWS,
    )
    return points.assign(curve=points["dataset"].map(curves))


STUDIES = {study.__name__: study for study in (on_schedule, other_decays, tuned)}
