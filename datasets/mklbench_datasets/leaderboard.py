"""The built-in leaderboard: its datasets, its methods and the questions that it answers."""

from pathlib import Path

from mklbench import Board, Question, hookimpl
from mklbench_datasets.multi_view import MultiViews
from mklbench_datasets.tables import BINARY, MULTICLASS, Tables

MAIN = ("l1", "raskutti", "mixed", "lp", "zhao-liu")
OTHERS = (
    "elastic-net",
    "meier",
    "scad",
    "mcp",
    "adaptive",
    "slope",
    "sparse-group",
    "latent-group",
    "easymkl",
    "alignf",
)
BASELINES = (
    "uniform",
    "best-single",
    "gaussian",
    "linear-l1",
    "linear-l2",
    "gam",
    "forest",
    "boosting",
    "evidence",
    "average",
    "covariates",
)
# The defaults were chosen or tried on these sources, in this version or another.
MARKED = (
    "airfoil",
    "appendicitis",
    "cm1",
    "ecoli",
    "glass",
    "haberman",
    "ionosphere",
    "mammographic",
    "pima",
    "saheart",
    "vehicle",
    "wdbc",
    "wine-quality",
    *MultiViews.members,
)
UNMARKED = tuple(name for name in Tables.members if name not in MARKED)
CLASSES = (*BINARY, *MULTICLASS, *MultiViews.members)


class BuiltInBoard(Board):
    """The tables and the multi-view sets of `mklbench leaderboard`"""

    name = "leaderboard-suite"
    members = (*Tables.members, *MultiViews.members)
    folder = Path(__file__).with_name("board")
    version = 2
    kernel_free = ("linear-l2", "gam", "forest", "boosting")
    revisions = {"gam": 1, "gaussian": 1, "linear-l2": 1, "mcp": 2, "scad": 2}
    methods = (*MAIN, *OTHERS, *(f"{name}@hinge" for name in MAIN), *BASELINES)
    reference = "uniform"
    rivals = (*MAIN, "covariates")
    parts = {"tables": Tables.members, "multi-view": MultiViews.members, "unmarked": UNMARKED}
    marked = MARKED
    questions = (
        Question("Does any penalty beat the plain sum of the kernels?", "uniform"),
        Question("Does the mixed norm beat l1?", "l1", ("mixed",)),
        Question("Does it under the hinge loss?", "l1@hinge", ("mixed@hinge",), CLASSES),
        Question("How does MKL stand against boosting?", "boosting"),
        Question("How does MKL stand against forests?", "forest"),
        Question("Is there a better default, on the unmarked sets?", "mixed", datasets=UNMARKED),
    )


@hookimpl
def mklbench_datasets() -> list[type]:
    return [BuiltInBoard]
