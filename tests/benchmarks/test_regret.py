"""Tuning regret: the tuned fit's test error, less the best on a dense grid."""

import json
import subprocess

import numpy as np
import pytest
import tuned_errors

from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import ModelSpec, Options, make_kernels, make_loss, make_solvers
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter

pytestmark = pytest.mark.filterwarnings("ignore")
DENSE = 30  # values of lam, for each setting in the penalty's grid


def least_error(penalty, loss, design, train, test):
    kernels = make_kernels(design.dictionary(), train)
    model_spec = ModelSpec(Options(n_lams=DENSE), kernels, make_loss(loss, train.task))
    rows, solvers, errors = Training(train, model_spec), make_solvers("auto"), []
    for variant in registry().create("penalties", penalty).variants(kernels):
        lams = make_fitter(solvers).lams(rows, variant)
        fits = list(make_fitter(solvers).path(rows, variant, lams, model_spec.options.tuning_stop))
        errors += [
            tuned_errors.error(design, test, f[:, 0]) for f in rows.scores(fits, test.samples)
        ]
    return min(errors)


@pytest.fixture(scope="module")
def released_errors(released_python):
    return json.loads(subprocess.check_output([released_python, tuned_errors.__file__]))


@pytest.mark.parametrize("penalty", tuned_errors.PENALTIES)
def test_regret_is_below_the_releases(benchmark, record, released_errors, penalty):
    now = benchmark.pedantic(
        lambda: {loss: tuned_errors.tuned_errors(penalty, loss) for loss in tuned_errors.LOSSES}
    )
    changes = []
    for loss, errors in now.items():
        least = np.mean([least_error(penalty, loss, *case) for case in tuned_errors.cases()])
        before = released_errors[loss][penalty]
        changes.append(change := np.subtract(errors, before))
        record(
            loss=loss,
            regret=np.mean(errors) - least,
            released=np.mean(before) - least,
            standard_error=change.std(ddof=1) / np.sqrt(len(change)),
        )
    assert np.mean(changes) < 0
