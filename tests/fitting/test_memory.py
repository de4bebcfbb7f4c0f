import sys

import numpy as np
import psutil
import pytest

from mklbench import InputError, MKLRegressor
from mklbench.fitting import limits, memory
from mklbench.fitting.recipe import Options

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
