"""The default kernels on sequences and on markers, beside tuned single kernels."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, ShuffleSplit, StratifiedKFold
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from mklbench import MKLClassifier, MKLRegressor, Source, read_dataset

pytestmark = pytest.mark.filterwarnings("ignore")
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def sequences(path):
    data = read_dataset(Source(str(path)))
    return [data.samples.strings[key] for key in data.samples.table[:, 0]], data.target


def best_spectrum(train, y, test):
    """The k, and the test scores, of an SVC whose k and C are chosen by cross-validation."""
    found = []
    for k in range(1, 11):
        counter = CountVectorizer(analyzer="char", ngram_range=(k, k))
        counts = normalize(counter.fit_transform([*train, *test]).astype(float))
        gram = (counts @ counts[: len(train)].T).toarray()
        search = GridSearchCV(
            SVC(kernel="precomputed"), {"C": [0.1, 1, 10]}, cv=FOLDS, scoring="roc_auc"
        ).fit(gram[: len(train)], y)
        found.append((search.best_score_, k, search.decision_function(gram[len(train) :])))
    return max(found, key=lambda each: each[0])[1:]


@pytest.mark.parametrize("protein", ["CTCF", "EP300"])
def test_the_default_is_level_with_the_best_spectrum(real_data, record, benchmark, protein):
    """The default's lengths were chosen on CTCF's training file alone."""
    train, y = sequences(real_data / f"sequences/{protein}.train.fasta")
    test, truth = sequences(real_data / f"sequences/{protein}.test.fasta")
    model = benchmark.pedantic(MKLClassifier(text=0).fit, (train, y))
    ours = model.decision_function(test)
    k, rival = best_spectrum(train, y, test)
    draws = np.random.default_rng(0).integers(len(truth), size=(200, len(truth)))
    leads = [roc_auc_score(truth[i], ours[i]) - roc_auc_score(truth[i], rival[i]) for i in draws]
    auc, rival_auc = roc_auc_score(truth, ours), roc_auc_score(truth, rival)
    record(default=f"{auc:.4f}", svc=f"{rival_auc:.4f}", k=k, error_of_lead=float(np.std(leads)))
    assert auc > rival_auc - 2 * np.std(leads)


def wheat(real_data, trait):
    data = read_dataset(Source(str(real_data / "wheat.RData"), trait))
    return data.samples.table, data.target


def genotypes(real_data, causal):
    """Inbred wheat lines are crossed at random, which gives 0/1/2 with real linkage."""
    lines, _ = wheat(real_data, "1")
    rng = np.random.default_rng(causal)
    x = lines[rng.integers(len(lines), size=400)] + lines[rng.integers(len(lines), size=400)]
    value = x[:, rng.choice(x.shape[1], causal, replace=False)] @ rng.normal(size=causal)
    return x, value / value.std() + rng.normal(size=400)


def fingerprints(_, groups):
    """Sparse bits that are switched on by substructures, of which some pairs are active."""
    rng = np.random.default_rng(groups)
    bits = rng.random((groups, 1024)) < 0.01
    has = rng.random((400, groups)) < 6 / groups
    x = ((has @ bits.astype(int) > 0) | (rng.random((400, 1024)) < 0.01)).astype(float)
    value = has @ rng.normal(size=groups) + 2.0 * (has[:, :10] & has[:, 10:20]).sum(axis=1)
    return x, value / value.std() + 0.5 * rng.normal(size=400)


@pytest.mark.parametrize(
    ("make", "which"),
    [
        *((wheat, trait) for trait in "1245"),
        *((genotypes, causal) for causal in (10, 300)),
        *((fingerprints, groups) for groups in (30, 100)),
    ],
)
def test_the_default_on_markers(real_data, record, benchmark, make, which):
    x, y = make(real_data, which)
    models = {"default": MKLRegressor()}
    models |= {k: MKLRegressor("lp:p=2", kernels=k) for k in ("linear", "gaussian", "tanimoto")}

    def r2(model):
        scores = []
        for train, test in ShuffleSplit(3, test_size=0.3, random_state=0).split(x):
            model.fit({"markers": x[train]}, y[train])
            scores.append(r2_score(y[test], model.predict({"markers": x[test]})))
        return float(np.mean(scores))

    scores = benchmark.pedantic(lambda: {name: r2(model) for name, model in models.items()})
    record(**scores)
    assert scores["default"] > max(scores.values()) - 0.03
