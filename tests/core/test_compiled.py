"""Each run imports three small modules afresh, as a new process would, and shares Numba's cache."""

import importlib
import sys
import tempfile

import numba
import pytest

HEAD = "from mklbench.core.compiled import compiled, subroutine\n"
FILES = {
    "chain_constants": "SCALE = 2\nUNUSED = 0\n",
    "chain_inner": HEAD + "@subroutine\ndef inner(x):\n    return x + 1\n",
    "chain_middle": HEAD + "from chain_inner import inner\n"
    "@compiled\ndef middle(x):\n    return below(x)\n"
    "@subroutine\ndef below(x):\n    return inner(x)\n",
    "chain_outer": HEAD + "from chain_constants import SCALE\nfrom chain_middle import middle\n"
    "@compiled\ndef outer(x):\n    return SCALE * middle(x)\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Makes an edit. Returns outer(1), and whether its machine code came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    files = dict(FILES)

    def after_edit(old="", new=""):
        for name, text in files.items():
            files[name] = text.replace(old, new)
            (tmp_path / f"{name}.py").write_text(files[name])
        importlib.invalidate_caches()
        outer = importlib.import_module("chain_outer").outer
        value = outer(1)
        for name in files:
            del sys.modules[name]
        return value, bool(outer.stats.cache_hits)

    return after_edit


def test_the_cache_is_renewed_by_what_the_machine_code_holds_and_nothing_else(run):
    folder_of_others = numba.config.CACHE_DIR
    assert run() == (4, False)
    assert run() == (4, True)
    assert run("UNUSED = 0", "UNUSED = 10") == (4, True)
    assert run("x + 1", "x + 100") == (202, False)
    assert run("SCALE = 2", "SCALE = 30") == (3030, False)
    assert folder_of_others == numba.config.CACHE_DIR


def test_it_compiles_where_no_folder_can_be_written(run, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # by which Numba tries a folder
    assert run() == run() == (4, False)
