"""The leaderboard's datasets."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.datasets import load_breast_cancer

from mklbench import InputError, UnavailableError
from mklbench.extension.registry import registry
from mklbench_datasets import large, multi_view, survival, table_files, tables, wide
from mklbench_datasets.downloads import fetch
from mklbench_datasets.sampling import kept_rows

CONTENT = b"some data"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(scope="module")
def loaded():
    return {table.name: table().load() for table in tables.TABLES}


def test_every_table_passes_the_rule(loaded):
    assert len(loaded) >= 30
    for name, data in loaded.items():
        x = data.samples.table
        assert 100 <= len(x) <= 1000 and 3 <= x.shape[1] <= 60 and len(data.classes) <= 8, name
        assert not pd.DataFrame(x).duplicated().any(), name
        assert not data.classes or np.bincount(data.target).min() >= 10, name
        numbered = np.nan_to_num(np.diff(x, axis=0)) > 0
        assert not numbered.all(axis=0).any(), f"{name} has an id"
        if not data.classes:
            design = np.c_[np.ones(len(x)), x]
            left = data.target - design @ np.linalg.lstsq(design, data.target)[0]
            assert left.var() > 0.01 * data.target.var(), f"{name} has a leak"


def test_a_table_is_the_same_as_another_copy_of_its_source(loaded):
    ours, theirs = loaded["wdbc"], load_breast_cancer()
    assert ours.samples.table == pytest.approx(theirs.data, abs=6e-4)  # KEEL rounds
    assert (ours.target == 1 - theirs.target).all()
    assert np.isnan(loaded["hepatitis"].samples.table).sum() == 167  # as its notes count them


def test_copies_and_small_classes_are_left_out():
    x = pd.DataFrame({"a": [*range(30), 0, 1], "b": np.nan})
    y = pd.Series(["u"] * 12 + ["v"] * 15 + ["w"] * 3 + ["v"] * 2)
    assert kept_rows(x, y, classes=True).tolist() == list(range(27))
    assert kept_rows(x, y, classes=False).tolist() == list(range(30))


def test_without_the_extra_a_table_says_what_to_install(monkeypatch):
    monkeypatch.setattr(table_files, "find_spec", lambda name: None)
    with pytest.raises(UnavailableError, match=r"mklbench\[leaderboard\]"):
        tables.TABLES[0]().load()


def test_multi_view_sets_load_from_a_folder(real_data, monkeypatch):
    monkeypatch.setenv("MKLBENCH_DATA", str(real_data))
    digits, photographs = multi_view.Mfeat().load(), multi_view.Msrc().load()
    assert [len(view) for view in digits.schema.views.values()] == [216, 76, 64, 6, 240, 47]
    assert (len(digits), len(digits.classes)) == (1000, 10)
    assert (len(photographs), len(photographs.schema.views)) == (210, 5)
    for each in multi_view.Matlab.__subclasses__():
        assert fetch(f"{each.address}/{each.file}", each.sha256).name == each.file


def load(name):
    return registry().create("datasets", name).load()


def test_the_wide_and_survival_files_have_their_checksums_and_load(real_data, monkeypatch):
    monkeypatch.setenv("MKLBENCH_DATA", str(real_data))
    for module in (wide, survival):
        for _, file in module.SOURCES.values():
            assert fetch(f"{module.ADDRESS}/{file.name}", file.sha256).name == file.name
    lymphoma, grace = load("lymphoma"), load("grace")
    assert sorted(np.bincount(lymphoma.target)) == [6, 6, 9, 10, 11, 46]  # and not 4, 2 and 2
    assert [column.name for column in grace.schema.columns] == ["age", "stchange", "sysbp"]
    assert (len(grace), grace.target[:, 1].sum(), load("ova").task) == (1000, 324, "survival")


def test_large_tables_share_their_rows_among_classes_and_find_labels_in_another_file():
    assert len(large.TABLES) >= 10
    assert len(load("page-blocks")) == 20_000 // 5
    features, target = large.CLASSES["ada"][1].read()
    assert (features.shape, target.value_counts().to_dict()) == ((4147, 48), {-1: 3118, 1: 1029})


class Flaky(SimpleHTTPRequestHandler):
    """A file called busy or cut in its folder spoils one answer."""

    def do_GET(self):
        busy, cut = Path(self.directory, "busy"), Path(self.directory, "cut")
        if busy.exists():
            busy.unlink()
            self.send_error(503)
        elif cut.exists():
            cut.unlink()
            with self.send_head() as file:
                self.wfile.write(file.read(3))
        else:
            super().do_GET()


@pytest.fixture
def server(tmp_path, monkeypatch):
    (served := tmp_path / "served").mkdir()
    (served / "set.mat").write_bytes(CONTENT)
    monkeypatch.delenv("MKLBENCH_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    handler = partial(Flaky, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", served
        running.shutdown()


def test_a_download_is_checked_and_made_once(server):
    address, served = server
    with pytest.raises(InputError, match="wrong checksum"):
        fetch(f"{address}/set.mat", "0" * 64)
    with pytest.raises(UnavailableError, match="MKLBENCH_DATA"):
        fetch(f"{address}/other.mat", SHA256)
    assert fetch(f"{address}/set.mat", SHA256).read_bytes() == CONTENT
    (served / "set.mat").unlink()
    assert fetch(f"{address}/set.mat", SHA256).read_bytes() == CONTENT


def test_a_busy_server_and_a_cut_download_are_tried_again(server):
    address, served = server
    (served / "busy").touch()
    (served / "cut").touch()
    assert fetch(f"{address}/set.mat", SHA256).read_bytes() == CONTENT
    assert [path.name for path in served.iterdir()] == ["set.mat"]


def test_a_failure_to_connect_names_its_cause(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", server[0].replace("http", "socks5"))
    monkeypatch.setattr("requests.adapters.SOCKSProxyManager", lacking_socks)
    with pytest.raises(UnavailableError, match="no SOCKS support"):
        fetch(f"{server[0]}/set.mat", SHA256)


def lacking_socks(*_, **__):
    raise requests.exceptions.InvalidSchema("no SOCKS support")  # which is a ValueError too


def test_a_named_folder_is_checked_and_left_alone(server, tmp_path, monkeypatch):
    (own := tmp_path / "own").mkdir()
    monkeypatch.setenv("MKLBENCH_DATA", str(own))
    with pytest.raises(UnavailableError, match=r"no set\.mat under"):
        fetch(f"{server[0]}/set.mat", SHA256)
    (own / "set.mat").write_bytes(b"edited")
    with pytest.raises(InputError, match="checksum differs"):
        fetch(f"{server[0]}/set.mat", SHA256)
    assert (own / "set.mat").read_bytes() == b"edited"
