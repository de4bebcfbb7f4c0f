"""`kernels` as a list of names, functions, dictionaries and kernels."""

import numpy as np
import pandas as pd
import pytest

import mklbench as mb

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=40), "b": RNG.normal(size=40), "c": list("pq") * 20})
Y = X["a"] + np.sin(2 * X["b"])


def fitted(kernels):
    return mb.MKLRegressor("l1", lam=0.01, kernels=kernels).fit(X, Y)


@pytest.mark.parametrize(
    "kernels", [["linear", "gaussian"], (mb.Linear, mb.Gaussian()), "linear, gaussian"]
)
def test_each_function_goes_on_each_feature_and_a_category_is_taken_once(kernels):
    model = fitted(kernels)
    names = ["a (linear)", "b (linear)", "c", "a (gaussian)", "b (gaussian)"]
    assert model.kernel_names_.tolist() == names
    functions = [mb.Linear()] * 3 + [mb.Gaussian()] * 2
    by_hand = map(mb.Kernel, names, functions, [(0,), (1,), (2,), (0,), (1,)])
    assert model.objective_ == pytest.approx(fitted(list(by_hand)).objective_, rel=1e-6)


def test_only_names_that_clash_are_changed_and_never_the_users_own():
    own = mb.Kernel("a", mb.Laplacian(), (0,))
    names = fitted([own, "additive", "gaussian:on=all", "additive"]).kernel_names_
    assert names.tolist() == ["a", "a (additive)", "b", "c", "all features"]


@pytest.mark.parametrize(
    ("kernels", "words"), [([], "empty"), (["linear", 3], "3 is not a kernel"), (["lin"], "linear")]
)
def test_a_bad_list_is_explained(kernels, words):
    with pytest.raises(mb.InputError, match=words):
        fitted(kernels)


def test_the_best_single_kernel_is_searched_for_whatever_else_is_set():
    model = mb.MKLRegressor("best-single:target_scale=1", kernels="linear").fit(X, X["b"])
    assert model.kernel_names_.tolist() == ["b"]
