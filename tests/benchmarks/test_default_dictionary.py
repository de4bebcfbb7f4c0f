"""The default dictionary against scikit-learn's tuned Gaussian SVM or kernel ridge."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mklbench import half_width
from mklbench.harness.study import Study
from mklbench.harness.worker import Worker
from mklbench.studies import kind

MAIN = "l1,raskutti,mixed,lp,zhao-liu"
# The best of fewer penalties is a harder test, and a quicker one on the larger sets.
FILES = {
    "sonar.csv": MAIN,
    "ionosphere.csv": MAIN,
    "airfoil_self_noise.dat": "l1,mixed",
    "winequality-red.csv": "l1,mixed",
}


def rival(train, test):
    """Accuracy, or minus the RMSE. It has the exact kernel, and a grid of 5 widths and 8 lams."""
    scaler = StandardScaler().fit(train.samples.table)
    x, new = scaler.transform(train.samples.table), scaler.transform(test.samples.table)
    gammas = 0.5 / x.shape[1] / np.array([0.125, 0.25, 0.5, 1, 2]) ** 2
    if train.classes:
        search = GridSearchCV(
            SVC(),
            {"gamma": gammas, "C": np.geomspace(0.1, 1000, 8)},
            cv=StratifiedKFold(3, shuffle=True, random_state=0),
        )
        return search.fit(x, train.target).score(new, test.target)
    grid, mean = {"gamma": gammas, "alpha": np.geomspace(1e-4, 10, 8)}, train.target.mean()
    search = GridSearchCV(
        KernelRidge(kernel="rbf"), grid, cv=KFold(3, shuffle=True, random_state=0)
    )
    return -np.sqrt(
        np.mean((search.fit(x, train.target - mean).predict(new) + mean - test.target) ** 2)
    )


@pytest.mark.parametrize("file", FILES)
def test_best_penalty_is_no_worse(benchmark, record, real_data, file):
    files = {"data": str(real_data / "uci" / file), "target": "last"}
    plan = kind.plan(Study(files=files, penalties=FILES[file], baselines=()))
    worker, ours, theirs = Worker(plan.kit), {name: [] for name in plan.entrants}, []

    def run():
        for unit in plan.units:
            row = worker.run(unit).record.row()
            ours[unit.method].append(row["accuracy"] if "accuracy" in row else -row["rmse"])
            if unit.method == "l1":
                theirs.append(rival(worker.rows.training.data, worker.rows.test))

    benchmark.pedantic(run)
    best = max(ours, key=lambda name: np.mean(ours[name]))
    lead = np.array(ours[best]) - theirs
    width = half_width(lead, 3 / 7)
    record(
        best=best,
        ours=abs(np.mean(ours[best])),
        theirs=abs(np.mean(theirs)),
        lead=lead.mean(),
        half_width=width,
    )
    assert lead.mean() + width >= 0
