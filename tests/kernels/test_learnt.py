"""Kernels that learn from the labels: what they are shown, and what `learnt` finds."""

import numpy as np
import pytest
from scipy.optimize import check_grad
from sklearn.gaussian_process import kernels as reference

import mklbench as mb
from mklbench.kernels import length_scales

SEEN = []


class Spy(mb.LearningFunction):
    """A linear kernel that notes the rows that it learns from."""

    name = "spy"

    def __call__(self, x, z):
        return x @ z.T

    def learn(self, rows):
        SEEN.append(rows)
        return mb.Linear()


@pytest.fixture
def seen():
    SEEN.clear()
    return SEEN


def test_it_learns_once_in_each_fold_and_once_on_all_rows_that_have_weight(seen):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(70, 3)), rng.normal(size=70)
    kernels = [mb.Kernel("spy", Spy(), (0, 1))]
    model = mb.MKLRegressor("average", kernels=kernels, covariates=[2])
    model.fit(x, y + 9 * x[:, 2], sample_weight=np.arange(70) < 60)
    assert sorted(len(rows.x) for rows in seen) == [40, 40, 40, 60]
    assert all(rows.y.std() < 1.5 for rows in seen)  # the covariate's part is gone


def test_selection_shows_it_no_label(seen):
    x = np.random.default_rng(0).normal(size=(60, 4))
    kernels = [mb.Kernel(view, Spy(), (j, j + 1), view=view) for view, j in (("a", 0), ("b", 2))]
    mb.MKLSelector(mb.MKLRegressor("l1", kernels=kernels)).fit(x, x[:, 0] + x[:, 1])
    assert not seen


def test_the_kernel_is_scikit_learns():
    x = np.random.default_rng(0).normal(size=(20, 3))
    wanted = reference.Matern(np.sqrt(3) * np.array([1, 2, 5]), nu=1.5)(x)
    assert mb.Matern(length_scales=(1, 2, 5))(x, x) == pytest.approx(wanted)


def test_the_gradients_are_right():
    rng = np.random.default_rng(0)
    x, to_ranks, y = rng.normal(size=(3, 20, 3))
    same_subject = np.kron(np.eye(10), np.ones((2, 2)))
    part = length_scales._Part(x, to_ranks, y, rng.uniform(0.5, 2, 20), same_subject)
    for cost in length_scales._prior, lambda at: length_scales._PartFit(part, at).cost():
        at = rng.normal(size=8) / 3
        assert check_grad(lambda p, f=cost: f(p)[0], lambda p, f=cost: f(p)[1], at) < 1e-4


@pytest.mark.parametrize("method", ["l1", "evidence"])
def test_it_finds_a_pair_among_irrelevant_features(method):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, size=(600, 20))
    y = np.sin(3 * x[:, 0]) * x[:, 1] + 0.05 * rng.normal(size=600)
    fixed, learnt = (
        mb.MKLRegressor(method, kernels=kernels).fit(x[:200], y[:200])
        for kernels in ("default", "learnt")
    )
    assert fixed.score(x[200:], y[200:]) < 0.4 and learnt.score(x[200:], y[200:]) > 0.9
    assert set(np.argsort(learnt.model_.kernels[-1].function.length_scales)[:2]) == {0, 1}


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_get_one_length_scale_and_no_confidence(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(300, 10)), rng.integers(2, size=300)
    rows = mb.Labelled(x[:150], (y - y.mean())[:150, None], np.ones(150), np.arange(150))
    assert len(set(mb.Matern().learn(rows).length_scales)) == 1
    model = mb.MKLClassifier("evidence", kernels="learnt").fit(x[:150], y[:150])
    assert np.mean((model.predict_proba(x[150:])[:, 1] - y[150:]) ** 2) < 0.28
