"""Kernels on strings and on fingerprints, and text on its way through fits and saved models."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.svm import SVC

from mklbench import MKLClassifier, Source, make_dataset, read_dataset
from mklbench.core.errors import InputError, UnsupportedError
from mklbench.data.readers import read_samples
from mklbench.data.splits import holdout
from mklbench.harness.caching.fingerprint import data_hash
from mklbench.kernels.functions import KernelFunction, Tanimoto
from mklbench.kernels.spectrum import Spectrum
from mklbench.tracking.saved_model import load_model
from mklbench.tracking.serving import Served

PLUGIN = '''
import numpy as np
import mklbench as mb


class Shared(mb.KernelFunction):
    """The number of 6-mers that two strings share"""

    name = "shared"
    takes_text = True

    def __call__(self, x, z):
        left, right = ([{s[i : i + 6] for i in range(len(s) - 5)} for s in a[:, 0]] for a in (x, z))
        return np.array([[len(a & b) for b in right] for a in left], float)


@mb.hookimpl
def mklbench_kernels():
    return [Shared]
'''


def motifs(n, seed=0):
    """DNA in which class 1 has a motif, beside a number that says nothing."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2

    def dna(length):
        return "".join(rng.choice(list("ACGT"), length))

    strings = [dna(12) + ("TATAAAGG" if label else dna(8)) + dna(12) for label in y]
    return pd.DataFrame({"seq": strings, "age": rng.normal(size=n)}), y


def column(strings):
    return np.array(strings, object)[:, None]


@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("of", ["letters", "words"])
def test_the_spectrum_is_the_cosine_of_root_counts(of, k):
    rng = np.random.default_rng(k)
    tokens = list("aAbé𝄞") if of == "letters" else ["The ", "the, ", "x ", "naïve "]
    strings = ["".join(rng.choice(tokens, size)) for size in [0, 1, 3, *rng.integers(5, 60, 20)]]
    settings = {"analyzer": "char", "lowercase": False} if of == "letters" else {}
    counter = CountVectorizer(ngram_range=(k, k), token_pattern=None if settings else r"\w+")
    wanted = cosine_similarity(counter.set_params(**settings).fit_transform(strings).sqrt())
    got = Spectrum(k=k, of=of)(column(strings[:9]), column(strings[4:]))
    np.testing.assert_allclose(got, wanted[:9, 4:], atol=1e-12)


def test_dna_has_no_case_and_either_strand_will_do():
    x = column(["AACGG", "aacgg", "CCGTT", "AACGU"])
    np.testing.assert_allclose(Spectrum(k=3, of="dna")(x, x)[0], [1, 1, 0, 2 / 3])
    np.testing.assert_allclose(Spectrum(k=3, of="strands")(x, x)[0, :3], 1)
    assert not Spectrum(k=9, of="dna")(x[:1], x[:1]).any()


def test_tanimoto_is_jaccards_index():
    x = (np.random.default_rng(0).random((20, 30)) < 0.2).astype(float)
    x[:2] = 0
    wanted = 1 - cdist(x > 0, x > 0, "jaccard")
    np.testing.assert_allclose(Tanimoto()(x, x), wanted)
    np.testing.assert_allclose(Tanimoto()(sparse.csr_array(x), sparse.csr_array(x)), wanted)


def test_a_fit_on_strings_is_the_svc_on_their_kernel():
    (X, y), (new, _) = motifs(60), motifs(20, seed=1)
    kernel = Spectrum(k=3, of="dna")
    settings = {"lam": 0.01, "loss": "hinge", "normalize": False, "rank_tol": 1e-12, "tol": 1e-9}
    model = MKLClassifier("lp:p=2", kernels=kernel, text=0, **settings).fit(list(X["seq"]), y)
    x, z = column(X["seq"]), column(new["seq"])
    svc = SVC(C=1 / (2 * 60 * 0.01), kernel="precomputed", tol=1e-9).fit(kernel(x, x), y)
    got = pickle.loads(pickle.dumps(model)).decision_function(list(new["seq"]))
    np.testing.assert_allclose(got, svc.decision_function(kernel(z, x)), atol=1e-4)


def test_the_default_finds_a_motif_and_takes_gaps_and_new_letters():
    (X, y), (new, truth) = motifs(80), motifs(40, seed=1)
    X.loc[3, "seq"] = None
    model = MKLClassifier("l1", text=["seq"]).fit(X, y)
    assert model.score(new, truth) >= 0.95
    assert model.kernel_names_[model.norms_.argmax()].startswith("seq (")
    new.loc[:2, "seq"] = [None, "", "an unseen 𝄞"]
    scores = model.decision_function(new)
    assert np.isfinite(scores).all()
    np.testing.assert_allclose(model.decision_function(new[:1]), scores[:1])


@pytest.mark.parametrize(
    ("strings", "kind"),
    [(["a b", "c d e"], "words"), (["acgt", "GGTN"], "dna"), (["MKVL", "c1ccccc1O"], "letters")],
)
def test_the_kind_of_text_follows_from_the_strings(strings, kind):
    data = make_dataset(pd.DataFrame({"t": strings * 3}), np.arange(6.0), text="t")
    assert data.schema.columns[0].text == kind


class Numeric(KernelFunction):
    name = "numeric"

    def __call__(self, x, z):
        return x @ z.T


@pytest.mark.filterwarnings("ignore::mklbench.core.errors.SuspectColumnWarning")
@pytest.mark.parametrize(
    ("settings", "columns", "message"),
    [
        (
            {"kernels": "gaussian", "text": "seq"},
            ["seq", "age"],
            "none of these kernels takes text",
        ),
        ({"kernels": Numeric(), "text": "seq"}, ["seq"], "takes_text = True"),
        ({"kernels": "spectrum", "text": "seq"}, ["seq", "age"], "only text, and not 'age'"),
        ({"kernels": "spectrum"}, ["seq"], "name their columns with --text"),
        ({"kernels": Numeric()}, ["seq"], "takes numbers, not the categories 'seq'"),
        ({"penalty": "gaussian", "text": "seq"}, ["seq", "age"], "the data has text"),
        ({"penalty": "forest", "text": "seq"}, ["seq", "age"], "the data has text"),
    ],
)
def test_a_kernel_that_cannot_take_a_column_says_so(settings, columns, message):
    X, y = motifs(30)
    with pytest.raises(UnsupportedError, match=message):
        MKLClassifier(**settings).fit(X[columns], y)


def test_kernels_for_text_and_for_numbers_go_together():
    X, y = motifs(30)
    X["site"] = list("abc") * 10
    model = MKLClassifier("l1", kernels=[Numeric(), "spectrum:k=4"], text="seq", lam=0.05)
    assert list(model.fit(X, y).kernel_names_) == ["age", "site (equal levels)", "seq (4-mers)"]
    with pytest.raises(InputError, match="'age', which holds numbers"):
        MKLClassifier(text="age").fit(X, y)


def test_other_strings_are_other_data_and_repeated_ones_stay_together():
    X, y = motifs(60)
    data = make_dataset(pd.concat([X[["seq"]]] * 2, ignore_index=True), [*y, *y], text="seq")
    train, test = holdout(data, 0.3, 0)
    assert not set(train % 60) & set(test % 60)
    changed = X.assign(seq=X["seq"] + "A")
    assert len({data_hash(make_dataset(each, y, text="seq")) for each in (X, changed)}) == 2


def test_a_plugin_gets_the_strings_and_its_model_is_saved_and_served(cli):
    Path("shared.py").write_text(PLUGIN)
    (X, y), (new, truth) = motifs(60), motifs(30, seed=1)
    X[["seq"]].assign(y=y).to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    cli("plugin check shared --plugin shared.py")  # which exits with 1 on a fault
    words = "--data train.csv --target y --text seq --kernels shared,spectrum:k=4 --penalty lp:p=2"
    cli(f"fit --plugin shared.py {words} --lam 0.01 --out model")
    cli("predict model --plugin shared.py --data new.csv --out p.csv")
    written = pd.read_csv("p.csv")
    assert (written["prediction"] == truth).mean() > 0.9
    served = Served(load_model("model")).predict(new[["seq"]])
    np.testing.assert_allclose(served["score 1"], written["score 1"], rtol=1e-5)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_new_text_may_come_alone_in_its_file(tmp_path, separator):
    reviews = [f'a good, "fine" film {i}' for i in range(8)]
    table = pd.DataFrame({"review": reviews, "y": np.sin(np.arange(8))})
    table.to_csv(tmp_path / "a", index=False, sep=separator)
    table["review"].to_csv(tmp_path / "b", index=False, sep=separator)
    schema = read_dataset(Source(str(tmp_path / "a"), "y", text=("review",))).schema
    new = read_samples(Source(str(tmp_path / "b")), schema).samples
    assert [new.strings[key] for key in new.table[:, 0]] == reviews


def test_a_fixed_test_set_brings_its_own_strings(tmp_path):
    (X, y), (new, truth) = motifs(20), motifs(10, seed=1)
    X.assign(y=y).to_csv(tmp_path / "a.csv", index=False)
    new.assign(y=truth).to_csv(tmp_path / "b.csv", index=False)
    source = Source(str(tmp_path / "a.csv"), "y", test=str(tmp_path / "b.csv"), text=("seq",))
    samples = read_dataset(source).samples
    assert [samples.strings[key] for key in samples.table[:, 0]] == [*X["seq"], *new["seq"]]


def test_a_missing_string_adds_nothing_to_a_prediction():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    seqs = ["".join(rng.choice(list("ACGT"), 20)) + "TATAAAGG" * label for label in y]
    model = MKLClassifier("l1", lam=0.01, text=["seq"]).fit(pd.DataFrame({"seq": seqs}), y)
    parts = model.contributions(pd.DataFrame({"seq": [seqs[0], "", None]}))
    assert parts[0].any() and not parts[1:].any()
