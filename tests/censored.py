"""Simulated views with censored times or counts, in which it is known which views matter."""

import numpy as np
import pandas as pd

from mklbench import MKLRegressor, MKLSelector, MKLSurvival

SETTINGS = (
    "plain",
    "censoring by a view",
    "censoring by a flag",
    "few events",
    "tied times",
    "a confounder",
    "a true view",
    "a wide true view",
    "crossing hazards",
    "subjects",
)
COUNT_SETTINGS = ("exposure by a view", "rare counts", "overdispersed", "a true view")


def structured(events, times):
    return np.rec.fromarrays([events, times], [("event", bool), ("time", float)]).view(np.ndarray)


def four_views(rng, n):
    return {
        "normal": rng.normal(size=(n, 3)),
        "skewed": rng.lognormal(0, 1.2, size=(n, 2)),
        "flags": (rng.random((n, 4)) < [0.02, 0.03, 0.05, 0.2]).astype(float),
        "wide": rng.normal(size=(n, 60)),
    }


def censored(setting, seed, n=150):
    """X, y, the estimator, the rows' subjects, and the views that matter."""
    rng = np.random.default_rng(seed)
    X, covariates, subjects, true = four_views(rng, n), None, None, set()
    log_hazard, followed, shape = np.zeros(n), rng.exponential(2, n), 1
    if setting in ("censoring by a view", "a true view", "crossing hazards"):
        followed = 0.6 * np.exp(1.2 * X["normal"][:, 0])
    if setting == "censoring by a flag":
        followed = np.where(X["flags"][:, 3] > 0, 5, 0.3) * rng.uniform(0.5, 1, n)
    if setting == "few events":
        followed = 0.08 * np.exp(0.7 * X["normal"][:, 0])
    if setting == "a confounder":
        age = X["normal"][:, 0] + 0.5 * rng.normal(size=n)
        X["clinic"], covariates = age[:, None], ["clinic"]
        log_hazard = 0.7 * age + 0.3 * age**2
        followed = followed * np.exp(0.5 * X["normal"][:, 1])
    if setting == "crossing hazards":
        stage = rng.integers(2, size=n)
        X["clinic"], covariates, shape = stage[:, None].astype(float), ["clinic"], 0.6 + stage
    if setting == "a true view":
        log_hazard, true = 0.8 * np.log(X["skewed"][:, 0]), {"skewed"}
    if setting == "a wide true view":
        log_hazard, true = X["wide"][:, :30].sum(axis=1) / 4, {"wide"}
    if setting == "subjects":
        subjects = np.arange(n) // 3
        X = {name: view[subjects] for name, view in X.items()}
        log_hazard = rng.normal(size=n)[subjects]
    ends = rng.exponential(np.exp(-log_hazard)) ** (1 / shape)
    if setting == "tied times":
        ends, followed = np.ceil(2 * ends), np.ceil(2 * np.exp(X["normal"][:, 0]))
    y = structured(ends <= followed, np.minimum(ends, followed))
    return X, y, MKLSurvival(covariates=covariates), subjects, true


def counted(setting, seed, n=150):
    """The same for counts, whose exposure follows the view `normal`."""
    rng = np.random.default_rng(seed)
    X, true = four_views(rng, n), set()
    years = np.exp(X["normal"][:, 0] + 0.5 * rng.normal(size=n))
    rates = np.full(n, 0.1 if setting == "rare counts" else 2.0)
    if setting == "overdispersed":
        rates *= rng.gamma(1, size=n)
    if setting == "a true view":
        rates, true = rates * X["skewed"][:, 0] ** 0.4, {"skewed"}
    X["time"] = pd.DataFrame({"years": years})
    y = rng.poisson(years * rates).astype(float)
    return X, y, MKLRegressor(exposure="time: years"), None, true


def selections(X, y, estimator, subjects, true, **settings):
    """The numbers of false and of true views that are selected."""
    selected = set(MKLSelector(estimator, **settings).fit(X, y, groups=subjects).selected_)
    return len(selected - true), len(selected & true)
