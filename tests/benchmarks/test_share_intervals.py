"""How often the 95% intervals of `evidence`'s shares of the variance hold the true ones."""

import os

import numpy as np
import pytest

import mklbench as mb

pytestmark = pytest.mark.filterwarnings("ignore")
DRAWS = int(os.environ.get("MKLBENCH_DRAWS", 200))


def random_effects(rng, n, ranks, shares, classes=False, skewed=False, overlap=0.0, subjects=0):
    """Gram matrices whose effects are drawn anew. `overlap` makes the last one like the first."""
    factors = [rng.normal(size=(n, rank)) for rank in ranks]
    if overlap:
        factors[-1] = np.sqrt(overlap) * factors[0] + np.sqrt(1 - overlap) * factors[-1]
    groups = np.arange(n) % subjects if subjects else None
    if subjects:
        factors = [factor[groups] + 0.5 * rng.normal(size=factor.shape) for factor in factors]
    factors = [(f - f.mean(axis=0)) / np.sqrt(f.var(axis=0).sum()) for f in factors]
    noise = rng.exponential(size=n) if skewed else rng.normal(size=n)
    if subjects:
        noise = (noise + rng.normal(size=subjects)[groups]) / np.sqrt(2)
    if classes:
        noise = rng.logistic(size=n) * np.sqrt(3) / np.pi
    y = np.sqrt(shares[-1]) * noise
    for factor, share in zip(factors, shares):
        y += np.sqrt(share) * factor @ rng.normal(size=factor.shape[1])
    estimator = mb.MKLClassifier if classes else mb.MKLRegressor
    target = y > np.quantile(y, classes) if classes else y
    grams = np.stack([factor @ factor.T for factor in factors], axis=2)
    model = estimator("evidence", kernels="precomputed").fit(grams, target, groups=groups)
    return shares, model.variance_share_intervals_


def curves(rng, n):
    """Views under the default kernels: a line, a wiggle, a flag with a category, and nothing."""
    views = {name: rng.normal(size=(n, 2)) for name in ("line", "wiggle", "flags", "idle")}
    views["flags"] = (views["flags"] > 1).astype(float)
    parts = [views["line"][:, 0], np.sin(2 * views["wiggle"][:, 0]), views["flags"].sum(axis=1)]
    model = mb.MKLRegressor("evidence").fit(views, sum(parts) + rng.normal(size=n))
    variances = np.array([*np.var(parts, axis=1), 0, 1])
    by_view = model.view_shares_[["low", "high"]].to_numpy()
    return variances / variances.sum(), np.vstack([by_view, model.variance_share_intervals_[-1]])


def additive(rng, n):
    """A kernel for each of four features, of which the last is idle."""
    x = rng.normal(size=(n, 4))
    parts = [x[:, 0], np.sin(2 * x[:, 1]), 0.3 * np.abs(x[:, 2])]
    model = mb.MKLRegressor("evidence", kernels="additive").fit(x, sum(parts) + rng.normal(size=n))
    variances = np.array([*np.var(parts, axis=1), 0, 1])
    return variances / variances.sum(), model.variance_share_intervals_


MIXED = [0.3, 0.2, 0, 0.5]
CASES = {
    "high ranks": lambda rng: random_effects(rng, 200, [100, 300, 50], MIXED),
    "low ranks": lambda rng: random_effects(rng, 100, [2, 5, 3], MIXED),
    "alike": lambda rng: random_effects(rng, 150, [30, 10, 30], MIXED, overlap=0.9),
    "skewed": lambda rng: random_effects(rng, 150, [30, 10, 30], MIXED, skewed=True),
    "subjects": lambda rng: random_effects(rng, 160, [30, 10, 30], MIXED, subjects=40),
    "classes": lambda rng: random_effects(rng, 200, [30, 10, 30], MIXED, classes=0.5),
    "rare class": lambda rng: random_effects(rng, 200, [30, 10, 30], MIXED, classes=0.9),
    "views": lambda rng: curves(rng, 150),
    "additive": lambda rng: additive(rng, 200),
}


@pytest.mark.parametrize("case", CASES)
def test_coverage(case, benchmark, record):
    def simulate():
        rng = np.random.default_rng(0)
        return [CASES[case](rng) for _ in range(DRAWS)]

    truths, ends = map(np.array, zip(*benchmark.pedantic(simulate)))
    covered = np.mean((ends[..., 0] <= truths) & (truths <= ends[..., 1]), axis=0)
    widths = np.median(ends[..., 1] - ends[..., 0], axis=0)
    record(coverage=str(covered.round(2)), median_width=str(widths.round(2)))
    assert covered.min() >= 0.88
