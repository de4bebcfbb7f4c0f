"""The built-in leaderboard: its tracks, their methods, and the questions that it answers."""

from mklbench import Board, Question, Track, hookimpl
from mklbench_datasets import BOARD
from mklbench_datasets.large import LargeTables
from mklbench_datasets.multi_view import MultiViews
from mklbench_datasets.survival import SurvivalTables
from mklbench_datasets.tables import BINARY, MULTICLASS, REGRESSION, Tables
from mklbench_datasets.wide import WideSets

MAIN = ("l1", "raskutti", "mixed", "lp", "zhao-liu")
PENALTIES = (
    *MAIN,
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
HINGE = tuple(f"{name}@hinge" for name in MAIN)
LEARNT = "average:kernels=learnt"
ONE_KERNEL = ("best-single", "gaussian")
LINEAR = ("linear-l1", "linear-l2")
BAYESIAN = ("evidence", "average")
EVERYWHERE = ("uniform", "covariates")
COARSE_CATBOOST = "catboost:bins=32"  # among decoys the default takes longer than all other methods


def among(decoys: str) -> tuple[str, ...]:
    """The tables that cost one fit, with these decoys and at most 200 training rows."""
    return tuple(f"{name}:{decoys}:train_rows=200" for name in (*BINARY, *REGRESSION))


ASKED_AMONG_DECOYS = ("l1", "mixed", "l1@hinge", "mixed@hinge", "uniform")
DECOY_REPEATS = 8
TRACKS = (
    Track(
        "tables",
        "Small tables",
        Tables.members,
        (
            *PENALTIES,
            *HINGE,
            *EVERYWHERE,
            *ONE_KERNEL,
            *LINEAR,
            *BAYESIAN,
            LEARNT,
            *("gam", "forest", "boosting", "catboost"),
        ),
        repeats=5,
        by_default=True,
    ),
    Track(
        "multi-view",
        "Several views",
        MultiViews.members,
        (*PENALTIES, *EVERYWHERE, *ONE_KERNEL, *LINEAR, *BAYESIAN, "forest"),
        repeats=2,
    ),
    Track(
        "decoys",
        "Small tables among decoys",
        among("decoys=150"),
        (
            *PENALTIES,
            *("l1@hinge", "mixed@hinge"),
            *EVERYWHERE,
            *LINEAR,
            *BAYESIAN,
            *("forest", "boosting", COARSE_CATBOOST),
        ),
        repeats=DECOY_REPEATS,
        by_default=True,
    ),
    Track(
        "other-decoys",
        "another draw of decoys",
        among("decoys=150:decoy_draw=1"),
        ASKED_AMONG_DECOYS,
        repeats=DECOY_REPEATS,
        variant_of="decoys",
    ),
    Track(
        "fewer-decoys",
        "a third as many decoys",
        among("decoys=50"),
        ASKED_AMONG_DECOYS,
        repeats=DECOY_REPEATS,
        variant_of="decoys",
    ),
    Track(
        "wide",
        "Far more features than rows",
        WideSets.members,
        ("l1", "raskutti", "mixed", "lp", "elastic-net", *EVERYWHERE, *LINEAR, *BAYESIAN, "forest"),
        repeats=8,
    ),
    Track(
        "large",
        "Thousands of rows",
        LargeTables.members,
        ("l1", "mixed", *EVERYWHERE, LEARNT, "linear-l2", "forest", "boosting", "catboost"),
        repeats=2,
    ),
    Track(
        "survival",
        "Censored times",
        SurvivalTables.members,
        (*PENALTIES, *EVERYWHERE, *ONE_KERNEL, "linear-l1", "linear-cox"),
        repeats=8,
    ),
)
# The defaults were chosen or tried on these sources, in this version or another.
MARKED = (
    "abalone",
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
    "skillcraft",
    "vehicle",
    "wdbc",
    "white-wine",
    "wine-quality",
    *MultiViews.members,
    *WideSets.members,
    *SurvivalTables.members,
)
UNMARKED = tuple(name for name in Tables.members if name not in MARKED)


def on(track: str, *questions: Question) -> tuple[Question, ...]:
    """These questions, about one track."""
    return tuple(question._replace(track=track) for question in questions)


QUESTIONS = (
    *on(
        "tables",
        Question("Does any penalty beat the plain sum of the kernels on small tables?", "uniform"),
        Question("Does the mixed norm beat l1 on small tables?", "l1", ("mixed",)),
        Question(
            "Does it on their classes, under the hinge loss?",
            "l1@hinge",
            ("mixed@hinge",),
            (*BINARY, *MULTICLASS),
        ),
        Question("Does any penalty beat boosting on small tables?", "boosting"),
        Question("Does any penalty beat CatBoost on small tables?", "catboost"),
        Question("Does any penalty beat a forest on small tables?", "forest"),
        Question("Is there a better default, on the unmarked tables?", "mixed", datasets=UNMARKED),
    ),
    *on(
        "multi-view",
        Question("Does any penalty beat the plain sum on several views?", "uniform"),
        Question("Does the mixed norm beat l1 on several views?", "l1", ("mixed",)),
    ),
    *on(
        "decoys",
        Question("Does l1 beat the plain sum among decoys?", "uniform", ("l1",)),
        Question("Does the mixed norm beat l1 among decoys, as Lv et al. claim?", "l1", ("mixed",)),
        Question(
            "Does it on their classes, under that paper's hinge loss?",
            "l1@hinge",
            ("mixed@hinge",),
            tuple(BINARY),
        ),
        Question(
            "Does the mixed norm keep fewer decoys than l1?", "l1", ("mixed",), score="decoys_kept"
        ),
    ),
    *on(
        "wide",
        Question("Does the mixed norm beat the plain sum on wide data?", "uniform", ("mixed",)),
        Question("Does the mixed norm beat ridge on wide data?", "linear-l2", ("mixed",)),
        Question("Does the mixed norm beat the lasso on wide data?", "linear-l1", ("mixed",)),
    ),
    *on(
        "large",
        Question("Does MKL beat boosting on thousands of rows?", "boosting", ("mixed", LEARNT)),
        Question("Does MKL beat CatBoost on thousands of rows?", "catboost", ("mixed", LEARNT)),
    ),
    *on("survival", Question("Does any penalty beat Cox's linear model?", "linear-cox")),
)


class BuiltInBoard(Board):
    """The tables and the multi-view sets of `mklbench leaderboard`"""

    name = "leaderboard-suite"
    members = (*Tables.members, *MultiViews.members)
    folder = BOARD
    tracks = TRACKS
    version = 2
    kernel_free = (
        *("linear-l2", "linear-cox", "gam", "forest", "boosting", "catboost"),
        COARSE_CATBOOST,
    )
    revisions = {"boosting": 1, "gam": 1, "gaussian": 1, "linear-l2": 1, "mcp": 2, "scad": 2}
    reference = "uniform"
    rivals = (*MAIN, "covariates", "linear-cox")
    alternatives = (*kernel_free, "gaussian", "linear-l1", "covariates")
    sources = {"white-wine": "wine-quality"}
    marked = MARKED
    questions = QUESTIONS


@hookimpl
def mklbench_datasets() -> list[type]:
    return [BuiltInBoard]
