"""What the harness itself costs."""

import json
import subprocess
import sys
import time

from support import numbers

MANY = """
import json, sys, time, psutil
from mklbench.records.store import Store
from mklbench.harness.planning.study import Study
from mklbench.studies.runner import Runner

save, marks, me = Store.save, [], psutil.Process()

def watched(self, *stored):
    save(self, *stored)
    watched.count += 1
    if watched.count % 1000 == 0:
        marks.append(me.memory_info().rss / 1e6)

watched.count, Store.save, began = 0, watched, time.perf_counter()
study = Study(datasets="additive-regression:n=20:M=4", penalties="lp:p=2", baselines=(), sizes=(),
              lam=0.1, test_rows=10, repeats=10_000)
rows = Runner(jobs=1).run(study).rows
print(json.dumps({
    "units": len(rows), "wall_ms_a_unit": (time.perf_counter() - began) / 10,
    "parent_cpu_ms_a_unit": time.process_time() / 10, "fit_ms": 1e3 * rows["seconds"].mean(),
    "MB_at_2000": marks[1], "MB_at_10000": marks[-1], "MB_at_end": me.memory_info().rss / 1e6,
}))
"""


def test_ten_thousand_small_units(benchmark, record, tmp_path):
    output = benchmark.pedantic(
        subprocess.check_output, ([sys.executable, "-c", MANY],), {"cwd": tmp_path}
    )
    figures = json.loads(output)
    assert figures["units"] == 10_000
    record(**figures)


def test_two_cores_against_one(benchmark, record, tmp_path):
    def run(jobs):
        words = (
            "-m mklbench compare --datasets breast-cancer --penalties "
            f"l1,raskutti,mixed,lp,zhao-liu --repeats 16 --jobs {jobs} --out out"
        )
        (folder := tmp_path / str(jobs)).mkdir()
        began = time.perf_counter()
        subprocess.run(
            ["taskset", "-c", f"0-{jobs - 1}", sys.executable, *words.split()],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - began

    one, two = run(1), benchmark.pedantic(run, (2,))
    assert numbers(tmp_path / "1/out/results.csv").equals(numbers(tmp_path / "2/out/results.csv"))
    record(speed_up=one / two, one_core=one, two_cores=two)
