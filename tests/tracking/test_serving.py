"""A saved model takes its code along."""

import os
import site
import subprocess
import sys
import sysconfig
import venv
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from support import free_port, started, wait_for

from mklbench.extension.registry import registry
from mklbench.tracking.client import mlflow

PLUGIN = """
import numpy as np
from mklbench import Dictionary, Kernel, KernelFunction, hookimpl
{imports}

class Cauchy(KernelFunction):
    name = "{name}"

    def __call__(self, x, z):
        return 1 / (1 + ((x[:, None] - z) ** 2).sum(axis=2) / {scale})

class Both(Dictionary):
    name = "with-{name}"

    def kernels(self, schema):
        yield Kernel("own", Cauchy(), (0,))
        yield Kernel("other", {other}(), (1, 2))

@hookimpl
def mklbench_kernels():
    return [{registered}]
"""
FIT = "fit --data t.csv --target y --penalty lp --lam 0.01 --out m"


def plugin(name="cauchy", scale="2", other="Cauchy", imports="", registered="Cauchy, Both"):
    return PLUGIN.format(**locals())


@pytest.fixture
def table(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    rng = np.random.default_rng(0)
    made = pd.DataFrame({"a": rng.normal(size=40), "n": range(40), "sick": [True, False] * 20})
    made["n"] = made["n"] % 7
    made["y"] = np.sin(made["a"]) + made["sick"]
    made.assign(sick=["TRUE", "FALSE"] * 20).to_csv("t.csv", index=False)
    yield made.drop(columns="y")
    registry.cache_clear()


def python_without_mklbench(folder):
    """An environment with every installed package but mklbench."""
    venv.create(folder, symlinks=True)
    own = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    sites = [Path(p) for p in sys.path if Path(p).name == Path(site.getsitepackages()[0]).name]
    for entry in (entry for where in sites if where.is_dir() for entry in where.iterdir()):
        wanted = "mklbench" not in entry.name and entry.suffix != ".pth"
        if wanted and not (own / entry.name).exists():
            (own / entry.name).symlink_to(entry)
    python = folder / "bin/python"
    (folder / "bin/uvicorn").write_text(f'#!/bin/sh\nexec "{python}" -m uvicorn "$@"\n')
    (folder / "bin/uvicorn").chmod(0o755)
    return python


@pytest.mark.skipif(sys.platform == "win32", reason="it needs links and a shell script")
def test_a_real_server_needs_only_the_folder(cli, table, folder, monkeypatch):
    source = folder / "source"
    record = source / "shop-1.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(
        "Name: shop\nVersion: 1.0\nRequires-Dist: mklbench\nRequires-Dist: joblib\n"
        "Requires-Dist: pytest; extra == 'test'\n"
    )
    (record / "entry_points.txt").write_text("[mklbench]\nshop = shop_kernels\n")
    (source / "shop_kernels.py").write_text(plugin("bought"))
    (source / "own_scale.py").write_text("import yaml\nSCALE = 3")
    imports = "import own_scale, shop_kernels"
    (source / "own.py").write_text(plugin("own", "own_scale.SCALE", "shop_kernels.Cauchy", imports))
    monkeypatch.syspath_prepend(source)
    registry.cache_clear()
    cli(f"{FIT} --plugin source/own.py --kernels with-own")
    cli("predict m --data t.csv --plugin source/own.py --out p.csv")
    wanted = pd.read_csv("p.csv")["prediction"].tolist()
    source.rename("gone")

    required = {line.partition("==")[0] for line in Path("m/requirements.txt").read_text().split()}
    assert {"mlflow", "scikit-learn", "joblib", "pyyaml"} <= required
    assert not required & {"mklbench", "shop", "pytest"}
    signature = mlflow().models.Model.load("m").signature
    assert signature.inputs.required_input_names() == ["a", "n", "sick"]
    assert signature.outputs.required_input_names() == ["prediction"]

    python, port = python_without_mklbench(folder / "bare"), free_port()
    env = os.environ | {"PATH": f"{python.parent}:{os.defpath}", "PYTHONPATH": ""}
    assert subprocess.run([python, "-c", "import mklbench"], env=env).returncode == 1
    url, words = f"http://127.0.0.1:{port}", f"models serve -m m --env-manager local -p {port}"
    with started("mlflow", *words.split(), env=env) as server, requests.Session() as session:
        session.trust_env = False  # no proxy

        def is_up():
            assert server.poll() is None, server.stdout.read()
            with suppress(requests.ConnectionError):
                return session.get(f"{url}/ping").ok

        def ask(**request):
            answer = session.post(f"{url}/invocations", **request)
            assert answer.ok, answer.text
            return pd.DataFrame(answer.json()["predictions"])

        wait_for(is_up)
        for request in (
            {"json": {"dataframe_split": table.to_dict("split")}},
            {"json": {"dataframe_records": table.to_dict("records")}},
            {"json": {"inputs": table.to_dict("list")}},
            {"data": Path("t.csv").read_bytes(), "headers": {"Content-Type": "text/csv"}},
        ):
            assert ask(**request)["prediction"].tolist() == pytest.approx(wanted, abs=1e-9)
        odd = ask(json={"dataframe_records": [{"a": None, "n": 1, "sick": "perhaps"}]})
        assert odd["note"].tolist() == ["new level in 'sick'"]


def test_the_command_runs_no_code_from_the_folder_and_notices_an_edited_plugin(cli, table):
    Path("own.py").write_text(plugin())
    cli(f"{FIT} --plugin own.py --kernels with-cauchy")
    registry.cache_clear()
    copy = Path("m/data/mklbench/plugins/own.py")
    assert f"give --plugin {copy}, if you trust it" in cli("predict m --data t.csv", status=1)
    cli("predict m --data t.csv --plugin", copy)
    registry.cache_clear()
    Path("own.py").write_text(plugin(scale="3"))
    assert "own.py has changed" in cli("predict m --data t.csv --plugin own.py", status=1)


def test_a_kernel_that_could_not_be_found_again_is_refused(cli, table):
    Path("own.py").write_text(plugin(registered="Both"))
    assert "Cauchy could not be" in cli(f"{FIT} --plugin own.py --kernels with-cauchy", status=1)
    assert not Path("m").exists()
