"""A unit's key changes with all that can change its numbers, and with nothing else."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import mklbench as mb
from mklbench.harness.caching import code
from mklbench.harness.caching.fingerprint import Fingerprint, data_hash
from mklbench.harness.planning.study import Study
from mklbench.studies import kind

PLUGIN = '''
import mklbench as mb
{top}

class Mine(mb.Penalty):
    """Words"""
    name = "mine"
    colour = "#000000"

    def formula(self, f):
        {inside}
        return {factor} * f.rkhs

@mb.hookimpl
def mklbench_penalties():
    return [Mine]
'''


def keys(penalties, **settings):
    study = Study(penalties=penalties, datasets="additive:M=4", baselines=(), sizes=(), repeats=1)
    return [unit.key for unit in kind.plan(study.but(**settings)).units]


@pytest.mark.parametrize(
    ("top", "inside", "factor"),
    [
        ("import key_helper", "", "key_helper.SLOPE"),
        ("from key_helper import slope", "", "slope()"),
        ("", "import key_helper", "key_helper.SLOPE"),
    ],
)
def test_a_helper_of_a_helper_counts_and_words_do_not(tmp_path, monkeypatch, top, inside, factor):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("key_helper", "key_constants"):
        sys.modules.pop(name, None)
    Path("key_constants.py").write_text("SLOPE = 1")
    Path("key_helper.py").write_text("from key_constants import SLOPE\ndef slope(): return SLOPE")
    Path("mine.py").write_text(source := PLUGIN.format(top=top, inside=inside, factor=factor))
    first = keys("mine,l1", plugins=["mine.py"])
    Path("mine.py").write_text(
        "# Note\n" + source.replace("Words", "Other").replace("#000", "#111")
    )
    Path("key_constants.py").write_text('"""Note"""\n\nSLOPE = 1  # note')
    assert keys("mine,l1", plugins=["mine.py"]) == first
    Path("key_constants.py").write_text("SLOPE = 30")
    mine, l1 = keys("mine,l1", plugins=["mine.py"])
    assert (mine == first[0], l1 == first[1]) == (False, True)


def in_notebook(factor, **parameters):
    cell = {"__name__": "__main__", "FACTOR": factor}
    source = PLUGIN.format(top="", inside="", factor="FACTOR")
    exec(source.replace("    colour", "    weights: object = None\n    colour"), cell)
    return cell["Mine"](**parameters)


def test_a_notebook_class_resumes_until_its_globals_or_a_long_array_change():
    assert keys([in_notebook(2)]) == keys([in_notebook(2)]) != keys([in_notebook(3)])
    ones, other = np.ones(5000), np.where(np.arange(5000) == 2500, 2.0, 1.0)
    assert keys([in_notebook(2, weights=ones)]) != keys([in_notebook(2, weights=other)])
    assert len(keys([in_notebook(2, weights=ones), in_notebook(2, weights=other)])) == 2


def test_the_function_that_makes_a_classs_annotations_does_not_count():
    def known(address):
        """As Python 3.14 builds a class, with a closure that differs in each process."""
        return str(Fingerprint(type("<Mine>", (), {"__annotate_func__": lambda format: address})))

    assert known(1) == known(2)


def test_a_comment_above_a_class_does_not_count():
    def known(lines, slope=1):
        source = "# note\n" * lines + f"class Mine:\n    def f(self): return {slope}\n    a = 2"
        return code.bytecode(compile(source, "mine.py", "exec"))

    assert known(0) == known(1) == known(300) != known(0, slope=2)


def test_an_estimator_is_known_by_its_parameters_and_functions():
    def known(C, function):
        return str(Fingerprint(make_pipeline(FunctionTransformer(function), SVC(C=C))))

    assert known(1, lambda x: x + 1) == known(1, lambda x: x + 1)
    assert len({known(1, lambda x: x + 1), known(2, lambda x: x + 1), known(1, np.sin)}) == 3


def test_a_numerical_library_counts(monkeypatch):
    before, version = keys("l1"), code.version
    monkeypatch.setattr(code, "version", lambda name: version(name) + ".1" * (name == "mlflow"))
    assert keys("l1") == before
    monkeypatch.setattr(code, "version", lambda name: version(name) + ".1" * (name == "scipy"))
    assert keys("l1") != before


@pytest.mark.parametrize(
    ("file", "counts"),
    [("output/tables.py", False), ("analysis/findings.py", False), ("data/splits.py", True)],
)
def test_only_the_code_that_fits_counts(monkeypatch, file, counts):
    before, read = keys("l1"), Path.read_bytes
    edited = Path(mb.__file__).parent / file
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"x = 1" * (path == edited))
    assert (keys("l1") != before) == counts


def test_the_hash_of_data_covers_sparse_cells_and_absent_views():
    data = mb.make_dataset(np.eye(9), np.arange(9.0))
    lacking = [{}, {"a": np.arange(9) == 0}, {"a": np.arange(9) == 1}]
    tables = [sparse.csr_array(np.eye(9)), sparse.csr_array(np.eye(9)[::-1]), np.eye(9)]
    each = [mb.Samples(table, absent=absent) for table in tables for absent in lacking]
    assert len({data_hash(replace(data, samples=samples)) for samples in each}) == 9
