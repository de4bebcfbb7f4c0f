"""Simulated tables whose true blocks are known, and what a rule selects in them."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mklbench import make_dataset
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import ModelSpec, Options
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.selection.blocks import Blocks
from mklbench.selection.rules import Selecting, choose
from mklbench.selection.side_fits import SideFits

SETTINGS = ("signal", "none", "correlated", "chain", "subjects", "subjects-none")
VIEWS = {name: list(range(20 * i, 20 * i + 20)) for i, name in enumerate(["real", "a", "b", "c"])}


def _normals(rng, setting, rows, shape):
    """Correlated along the first axis of `shape`, or within subjects of three rows."""
    x = rng.normal(size=(rows, *shape))
    if setting == "correlated":
        x = 0.3**0.5 * x + 0.7**0.5 * rng.normal(size=(rows, 1, *shape[1:]))
    for j in range(1, shape[0] * (setting == "chain")):  # only neighbours are closely correlated
        x[:, j] = 0.7 * x[:, j - 1] + 0.51**0.5 * x[:, j]
    if not setting.startswith("subjects"):
        return x.reshape(rows, -1), None
    subjects = np.arange(rows) // 3
    return (0.2**0.5 * x + 0.8**0.5 * rng.normal(size=x.shape)[subjects]).reshape(
        rows, -1
    ), subjects


def _noise(rng, rows, subjects):
    """A subject's rows have all of it in common."""
    noise = rng.normal(size=rows)
    return noise if subjects is None else noise[subjects]


def features(setting, seed):
    """As the design `additive`: 300 rows and 20 features, of which four matter."""
    rng = np.random.default_rng(seed)
    normals, subjects = _normals(rng, setting, 300, (20,))
    x, real = 2 * ndtr(normals) - 1, not setting.endswith("none")
    signal = registry().create("datasets", "additive").signal(x)
    y = real * signal + 0.3 * _noise(rng, 300, subjects) > 0
    return make_dataset(x, y, split_by=subjects), np.arange(20) < 4 * real


def views(setting, seed, task="classification"):
    """120 rows and four views of 20 features. Five features of the first matter."""
    rng = np.random.default_rng(seed)
    x, subjects = _normals(rng, setting, 120, (4, 20))
    real = not setting.endswith("none")
    y = real * x[:, :5].sum(axis=1) + _noise(rng, 120, subjects)
    y = y > 0 if task == "classification" else y
    return make_dataset(x, y, groups=VIEWS, split_by=subjects), np.arange(4) < real


TARGETS = {
    "balanced": lambda effect, rng: _upper(effect + rng.logistic(size=len(effect)), 0.5),
    "rare": lambda effect, rng: _upper(effect + rng.logistic(size=len(effect)), 0.07),
    "skewed": lambda effect, rng: np.exp(effect + 1.5 * rng.normal(size=len(effect))),
    "heavy-tailed": lambda effect, rng: effect + rng.standard_t(2, size=len(effect)),
}
FEATURES = {
    "normal": lambda x, rng: x,
    "skewed": lambda x, rng: np.exp(1.5 * x),
    "flags": lambda x, rng: 1.0 * (ndtr(x) > 1 - rng.uniform(0.02, 0.1)),
    "levels": lambda x, rng: pd.Categorical(rng.permutation(20)[(20 * ndtr(x)).astype(int)]),
}
COVARIATES = {
    "none": lambda z: 0 * z,
    "linear": lambda z: 2 * z,
    "curved": lambda z: 1.5 * np.abs(z) + 1.5 * np.sin(2 * z),
    "missing": lambda z: 2 * z,
}
CELLS = list(product(TARGETS, [*FEATURES, "mixed"], COVARIATES))


def _upper(values, share):
    return values > np.quantile(values, 1 - share)


def awkward(target, features, covariate, seed, true=0):
    """200 rows and 20 features, of which the first `true` matter.

    Every other feature goes with one number, at a correlation of 0.8. That number is the covariate,
    if there is one, so those features predict the target and add nothing.
    """
    rng = np.random.default_rng([seed, CELLS.index((target, features, covariate))])
    z, x = rng.normal(size=200), rng.normal(size=(20, 200))
    x[::2] = 0.8 * z + 0.6 * x[::2]
    kinds = np.repeat(list(FEATURES), 2).tolist() * 3 if features == "mixed" else [features] * 20
    table = pd.DataFrame({f"x{j}": FEATURES[kinds[j]](x[j], rng) for j in range(20)})
    effect = COVARIATES[covariate](z) + sum(_effect(table[f"x{j}"], rng) for j in range(true))
    y = TARGETS[target](effect, rng)
    features_to_keep = list(table)  # by chance a rare flag can equal a rare target
    if covariate == "none":
        return make_dataset(table, y, keep=features_to_keep), np.arange(20) < true
    table["z"] = np.where(rng.random(200) < 0.2, np.nan, z) if covariate == "missing" else z
    return make_dataset(table, y, covariates="z", keep=features_to_keep), np.arange(20) < true


def _effect(column, rng):
    """Of a standard deviation of about 1.5."""
    if column.dtype == "category":
        return 1.5 * rng.normal(size=20)[column.to_numpy(int)]
    ranks = column.rank().to_numpy()
    return 1.5 * (ranks - ranks.mean()) / (ranks.std() or 1)


def prepared(data, penalty="mixed"):
    model_spec = ModelSpec.of(data, Options(), "default", None, None)
    fitter = SideFits(registry().create("penalties", penalty), make_fitter())
    return Blocks.of(data, model_spec), fitter


def outcome(data, truth, **settings):
    """The numbers of false and of true selections, and the bound on the first."""
    choice = choose(*prepared(data), Selecting(**settings), 0)
    selected = np.array([block.selected for block in choice.blocks])
    return (selected & ~truth).sum(), (selected & truth).sum(), choice.bound
