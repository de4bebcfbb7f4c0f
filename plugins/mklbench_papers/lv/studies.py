"""The studies behind the page on Lv et al. Each gives its points under one seed.

The column `curve` names the points that belong together.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import pandas as pd

from mklbench import Regime, SparseDesign, Theory
from mklbench_datasets.additive import Sparse
from mklbench_datasets.gaussian import GaussianClasses, Kloft
from mklbench_datasets.sobolev import SobolevClasses
from mklbench_datasets.splines import Splines
from mklbench_papers.bench import Bench, constants_of
from mklbench_penalties.mixed import Mixed

BOTH = {"mixed": "mixed", "l1": "l1"}
ONE_CONSTANT = "mixed, gamma = epsilon^2"
TWO_DECADES = (100, 200, 400, 1000, 3000, 10_000)
# The curves in n. A design's own n, at which the constants are calibrated, is in their middle.
HEADLINE = "tau = 1/2"
IN_N: dict[str, tuple[SparseDesign, Sequence[int]]] = {
    "tau = 0": (GaussianClasses(n=4000, M=50), (400, 1200, 4000, 12_000, 40_000)),
    "tau = 1/4": (SobolevClasses(n=1000, M=6, decay=0.25), TWO_DECADES),
    HEADLINE: (SobolevClasses(n=1000, M=6), TWO_DECADES),
    "tau = 3/4": (SobolevClasses(n=600, M=5, decay=0.75, terms=200), (60, 200, 600, 2000, 6000)),
}
# The kernels of the map, by the decay of the true ones and of the false ones.
EQUAL, ROUGH_TRUTH = "equal smoothness", "true kernels rougher"
KERNELS = {EQUAL: (0.5, None), ROUGH_TRUTH: (0.75, 0.25), "true kernels smoother": (0.25, 0.75)}
MAP_COUNTS, MAP_SIZES = (10, 40, 150), (100, 300)


class OneConstant(Mixed):
    """The mixed norm with gamma = epsilon^2, so that only lam has a free constant"""

    name = "one-constant"

    def theory(self, regime: Regime) -> Theory:
        return replace(super().theory(regime), free={})


class AsPublished(Mixed):
    """The mixed norm with lam = n^(-1/(2(1+tau))) and gamma = lam^2"""

    name = "lv"

    def theory(self, regime: Regime) -> Theory:
        """The paper's schedule. `regime.unit` is the study's constant, as the hinge has slope 1."""
        lam = regime.n ** (-1 / (2 * (1 + regime.tau)))
        return replace(super().theory(regime), lam=regime.unit * lam, parameters={"gamma": lam**2})


def in_n(bench: Bench) -> pd.DataFrame:
    """The mixed norm on its schedule at each decay and, on the same rows at one, two rivals."""
    curves = []
    for number, (curve, (design, sizes)) in enumerate(IN_N.items(), 1):
        penalties: dict[str, object] = {"mixed": "mixed"}
        if isinstance(design, SobolevClasses) and curve == HEADLINE:
            # The paper's ball, as small as it can be and still hold the truth.
            radius = round(1.01 * float(design.truth_norms().max()), 2)
            penalties |= {"l1": "l1", ONE_CONSTANT: OneConstant(radius=radius)}
        points = bench.points(
            f"n-{number}",
            sizes,
            datasets=bench.size(design, design.but(n=40, M=5)).spec,
            penalties=penalties,
            repeats=24 if isinstance(design, SobolevClasses) else 40,
            test_rows=20_000 if isinstance(design, SobolevClasses) else 50_000,
            validation_rows=4000,
        )
        curves.append(points.assign(curve=curve))
    return pd.concat(curves)


def _sweep(
    bench: Bench, name: str, middle: SparseDesign, key: str, values: Sequence[int], repeats: int
) -> pd.DataFrame:
    """The mixed norm along one parameter, with the constants that were calibrated at `middle`.

    They are held, since the theorem's constants depend on neither s nor M.
    """
    middle = bench.size(middle, middle.but(n=40, M=5, sparsity=3))
    designs = {middle.but(**{key: value}).spec: value for value in bench.size(values, (3, 5))}
    common = {"penalties": {"mixed": "mixed"}, "test_rows": 2000, "validation_rows": 1000}
    first = bench.points(f"{name}-constants", [middle.n], datasets=middle.spec, repeats=1, **common)
    points = bench.points(
        name,
        [middle.n],
        datasets=list(designs),
        constant=constants_of(first),
        repeats=repeats,
        **common,
    )
    return points.assign(**{key: points["dataset"].map(designs)})


def in_s(bench: Bench) -> pd.DataFrame:
    """The number of true kernels, which share a signal of one strength, with M = 5 n."""
    middle = Kloft(n=400, M=2000, sparsity=6)
    return _sweep(bench, "s", middle, "sparsity", (2, 4, 8, 16), 10).assign(curve="tau = 0")


def in_m(bench: Bench) -> pd.DataFrame:
    """The number of kernels, up to many times n, with linear and with smooth kernels."""
    linear = GaussianClasses(n=200, M=1600)
    smooth = SobolevClasses(n=200, M=400, decay=0.25, terms=20)
    return pd.concat(
        [
            _sweep(bench, "m-1", linear, "M", (400, 1600, 6400), 40).assign(curve="tau = 0"),
            _sweep(bench, "m-2", smooth, "M", (100, 400, 1600), 24).assign(curve="tau = 1/4"),
        ]
    )


def both_tuned(bench: Bench) -> pd.DataFrame:
    """Learning curves of `mixed` and `l1`, both tuned, on kernels of one smoothness and of two."""
    designs = {
        EQUAL: (SobolevClasses(M=6, decay=0.25), (100, 400, 1600, 6400)),
        ROUGH_TRUTH: (SobolevClasses(M=30, decay=0.5, false_decay=0.25), (100, 400, 1600)),
    }
    curves = [
        bench.points(
            f"tuned-{number}",
            sizes,
            datasets=bench.size(design, design.but(M=5)).spec,
            penalties=BOTH,
            lam_rule="holdout",
            repeats=10,
            test_rows=10_000,
        ).assign(curve=curve)
        for number, (curve, (design, sizes)) in enumerate(designs.items(), 1)
    ]
    return pd.concat(curves)


def risk_map(bench: Bench) -> pd.DataFrame:
    """`mixed` and `l1`, both tuned, by the kernels' smoothness, their number and n."""
    curves = {
        SobolevClasses(M=M, decay=true, false_decay=false, terms=30).spec: curve
        for curve, (true, false) in KERNELS.items()
        for M in bench.size(MAP_COUNTS, [5])
    }
    points = bench.points(
        "map",
        MAP_SIZES,
        datasets=list(curves),
        penalties=BOTH,
        lam_rule="holdout",
        repeats=10,
        test_rows=2000,
        validation_rows=1000,
    )
    return points.assign(curve=points["dataset"].map(curves))


def accuracy_map(bench: Bench) -> pd.DataFrame:
    """The same sizes of `sparse`, with its Gaussian kernels, as `compare` tunes and scores them."""
    cells = product(bench.size(MAP_SIZES, [40]), bench.size(MAP_COUNTS, [5]))
    results = bench.study(
        "sparse",
        datasets=[Sparse(n=n, M=M).spec for n, M in cells],
        penalties=BOTH,
        repeats=10,
        sizes=(),
        details=False,
        test_rows=2000,
    )
    return results.rows.query("status == 'ok'").assign(curve="sparse")


def splines(bench: Bench) -> pd.DataFrame:
    """The design of section 4, fitted as published."""
    settings = bench.size(list(product((2, 4), (10, 50))), [(2, 10)])
    curves = {
        Splines(M=bench.size(1000, 20), q=q, sparsity=s).spec: f"tau = 1/{2 * q}, s = {s}"
        for q, s in settings
    }
    points = bench.points(
        "splines",
        (125, 500, 2000),
        datasets=list(curves),
        penalties={"mixed": AsPublished(radius=1)},
        constant=1,
        normalize=False,
        fit_intercept=False,
        repeats=3,
        test_rows=3000,
    )
    return points.assign(curve=points["dataset"].map(curves))


STUDIES = {
    study.__name__: study
    for study in (in_n, in_s, in_m, both_tuned, risk_map, accuracy_map, splines)
}
