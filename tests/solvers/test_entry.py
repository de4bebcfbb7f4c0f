"""Where a path begins."""

import numpy as np
import pytest

import mklbench as mb


@pytest.mark.filterwarnings("ignore::mklbench.EmptyModelWarning")
@pytest.mark.parametrize("penalty", ["mixed", "lp:p=4/3"])
@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared", "quantile"])
def test_a_feature_with_no_association_leaves_the_constant(penalty, loss):
    # A third of the rows are cases at either value of the flag.
    flag = np.repeat([0.0, 1.0, 0.0, 1.0], [14, 26, 7, 13])
    y = np.repeat([0, 1], [40, 20])
    estimator = mb.MKLClassifier if loss in ("logistic", "hinge") else mb.MKLRegressor
    model = estimator(penalty, loss=loss, kernels="linear").fit(flag[:, None], y)
    constant = {"logistic": np.log(1 / 2), "hinge": -1, "squared": 1 / 3, "quantile": 0}[loss]
    assert model.status_ == "ok"
    assert model.lam_ > 1e-6
    assert model.intercept_ == pytest.approx(constant, abs=1e-5)
    assert model.norms_.max() < 1e-6
