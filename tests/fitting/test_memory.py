import sys
import tracemalloc

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse

from mklbench import InputError, MKLRegressor, make_dataset
from mklbench.fitting.model_spec import ModelSpec, Options
from mklbench.fitting.resources import limits, memory

PLENTY = Options(memory_limit=1000)
GB = 10**9


@pytest.fixture(autouse=True)
def cgroups(tmp_path, monkeypatch):
    """No cap, until a test writes the files of one."""
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def test_an_ancestors_limit_holds_and_cached_files_give_way(cgroups):
    cgroups(
        {
            "membership": "0::/job/step",
            "job/step/memory.max": "max",
            "job/step/memory.current": GB,
            "job/memory.max": 4 * GB,
            "job/memory.current": 3 * GB,
            "job/memory.stat": f"anon {GB}\nactive_file {GB // 4}\ninactive_file {GB // 4}",
        }
    )
    assert memory.available(PLENTY) == 1.5
    assert memory.available(Options(memory_limit=1)) == 1


def test_a_container_that_shows_only_its_own_group_of_version_1(cgroups):
    cgroups(
        {
            "membership": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/",
            "memory/memory.limit_in_bytes": GB,
            "memory/memory.usage_in_bytes": GB,
            "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {GB // 50}",
        }
    )
    assert memory.available(Options()) == 0.02
    x = np.random.default_rng(0).normal(size=(2000, 10))
    with pytest.raises(InputError, match=r"0\.02 GB is available under the container's limit"):
        MKLRegressor(lam=0.1).fit(x, x[:, 0])


@pytest.mark.parametrize(
    "settings", [{"MEM_PER_NODE": 8192}, {"MEM_PER_CPU": 2048, "CPUS_ON_NODE": 4}]
)
def test_slurm(settings, monkeypatch):
    for name, value in settings.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    wanted = (8 * 2**30 - psutil.Process().memory_info().rss) / GB
    assert memory.available(PLENTY) == pytest.approx(wanted, abs=0.01)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_ulimit_leaves_what_can_really_be_allocated():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + GB, before[1]))
    try:
        left = memory.available(PLENTY) * GB
        assert np.empty(int(0.9 * left), np.uint8).size > 0.8 * GB
        with pytest.raises(MemoryError):
            np.empty(int(1.1 * left), np.uint8)
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


rng = np.random.default_rng(0)
ZIPS = pd.DataFrame({"x": rng.normal(size=3000), "zip": pd.Categorical(np.arange(3000) % 1500)})
WIDE = sparse.random_array((200, 10_000), density=0.002, rng=0)


def peak(call):
    """GB that Python and NumPy allocate."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / GB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("x", "settings"),
    [
        (ZIPS, {"kernels": "linear"}),
        (ZIPS, {"kernels": "linear", "normalize": False}),
        (WIDE, {"kernels": "gaussian:on=all"}),
        (WIDE, {"kernels": "polynomial:on=all"}),
    ],
)
@pytest.mark.filterwarnings("ignore:the rank limit", "ignore:no kernel was selected")
def test_the_estimate_covers_what_a_wide_fit_allocates(x, settings):
    y = np.random.default_rng(1).normal(size=x.shape[0])
    model, data = MKLRegressor("l1", lam=0.01, max_rank=50, **settings), make_dataset(x, y)
    options = Options(max_rank=50, normalize=model.normalize)
    model_spec = ModelSpec.of(data, options, model.kernels, None, None)
    estimate = memory.require(data, model_spec, len(y), exact=True)
    model.fit(x, y)  # compiles and imports
    assert estimate / 3 < peak(lambda: model.fit(x, y)) < estimate


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        (ZIPS, {"kernels": "laplacian:on=all"}, "1,501 dense columns; drop 'zip'.* 1,500 levels"),
        (WIDE, {"kernels": "polynomial:on=all"}, "10,000 dense columns; use fewer rows"),
        (ZIPS, {"covariates": "zip"}, "the covariates are 1,500 dense columns; drop 'zip'"),
        (WIDE, {"kernels": "additive"}, "10,000 kernels on 200 rows need at least"),
    ],
)
def test_a_wide_fit_is_refused_before_it_takes_the_memory(x, settings, message):
    def refused():
        with pytest.raises(InputError, match=message):
            MKLRegressor(lam=0.1, memory_limit=0.02, **settings).fit(x, np.arange(x.shape[0]))

    assert peak(refused) < 0.02
