"""What `mklbench reproduce` runs: the published experiments, and the atlas of regimes."""

from mklbench import hookimpl
from mklbench_papers.atlas import Atlas
from mklbench_papers.kloft import Kloft
from mklbench_papers.lv import Lv
from mklbench_papers.simplemkl import SimpleMKL
from mklbench_papers.suzuki import Suzuki
from mklbench_papers.zhao_liu import ZhaoLiu


@hookimpl
def mklbench_experiments() -> list[type]:
    return [Lv, Suzuki, ZhaoLiu, Kloft, SimpleMKL, Atlas]
