"""Simulated tables whose true blocks are known, and what a rule selects in them."""

import numpy as np
from scipy.special import ndtr

from mklbench import make_dataset
from mklbench.extension.registry import registry
from mklbench.fitting.recipe import Options, Recipe, make_solvers
from mklbench.selection.blocks import Blocks
from mklbench.selection.fitter import Fitter
from mklbench.selection.rules import Selecting, choose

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


def prepared(data, penalty="mixed"):
    recipe = Recipe.of(data, Options(), "default", None, None)
    fitter = Fitter(registry().create("penalties", penalty), make_solvers("auto"))
    return Blocks.of(data, recipe), fitter


def outcome(data, truth, **settings):
    """The numbers of false and of true selections, and the bound on the first."""
    choice = choose(*prepared(data), Selecting(**settings), 0)
    selected = np.array([block.selected for block in choice.blocks])
    return (selected & ~truth).sum(), (selected & truth).sum(), choice.bound
