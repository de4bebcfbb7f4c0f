"""What a study is about, and the list of its units."""

import re
from typing import Literal

from pydantic import Field, JsonValue

from mklbench.core.settings import spell
from mklbench.data.targets import TargetType, Task, target_type_of
from mklbench.records.board import BoardInfo
from mklbench.records.columns import Quantity
from mklbench.records.frozen import Frozen
from mklbench.records.record import FORMAT, ResultsTable, Role
from mklbench.records.study_file import StudyFile

Resampling = Literal["draws", "random", "loo", "fixed"]


class DatasetInfo(Frozen):
    """What a report needs to know of a dataset, and the hashes that identify it."""

    hash: str  # of the data, or of a design's parameters
    basis: str  # a hash of all that its methods share; only results that agree in it are paired
    setup: str = ""  # a hash of the data, its test rows, kernels and loss, but of no code
    splits: str = ""  # a hash of the data and its test rows alone
    family: str  # the dataset whose parameters a sweep has changed into this one
    setting: dict[str, int | float]  # the swept parameters
    axes: tuple[str, ...]  # those of them in which a rate is measured
    task: Task
    classes: tuple[str, ...]
    targets: tuple[str, ...] = ()  # their names, if there are several
    rows: int
    features: int  # with any decoys' columns
    covariates: int = 0  # the columns that are fitted without a penalty
    decoys: int = 0
    loss: str
    resampling: Resampling
    judged_by: tuple[str, ...]  # the scores that get a verdict, the main one first
    margins: dict[str, float] = {}  # of equivalence, where the user has set one
    looks: int = 1  # the times that `--repeats auto` may look at its verdicts
    kernels: tuple[str, ...]
    truth: tuple[str, ...]
    rank_one: bool
    description: str
    notes: tuple[str, ...]  # what a reader must know of its splits

    @property
    def target_type(self) -> TargetType:
        """The kind of target, which knows its outputs, scores and wording."""
        return target_type_of(self.classes, self.task, self.targets)

    @property
    def keeps_predictions(self) -> bool:
        """Whether its units store predictions: they do for real data, from format 2 on."""
        is_format_1 = not self.basis
        return self.resampling != "draws" and not is_format_1


class MethodInfo(Frozen):
    """What a report needs to know of a method, and the hash that identifies it."""

    name: str
    listed: str = ""  # as the study file lists it; one such name may give several methods
    display_name: str = ""
    role: Role
    formula: str
    source: str = ""
    origin: str
    colour: str = ""
    auto: bool = False  # its solver was left to the framework
    featureless: bool = False  # it uses the covariates alone
    code: str  # a hash of its parameters and code
    setting: dict[str, int | float] = {}  # the swept parameters

    def displayed(self, label: str) -> str:
        """The method's label as a report shows it.

        With the display name L, the label `lp:p=2 #2` becomes `L (p=2) #2`. Without a display name
        the label is kept.
        """
        if not self.display_name:
            return label
        spec, space, rest = label.removeprefix(self.name).partition(" ")
        given = re.split("[:@]", spec)[1:]
        parameters = f" ({', '.join(given)})" if given else ""
        return self.display_name + parameters + space + rest

    def without(self, key: str, label: str) -> str:
        """The method's label without the suffix that the swept parameter `key` added, if any."""
        if key not in self.setting:
            return label
        return label.replace(swept_suffix(key, self.setting[key]), "")


def swept_suffix(key: str, value: float) -> str:
    """What a swept parameter adds to a method's label."""
    return f" [{key}={spell(value)}]"


class Provenance(Frozen):
    """The settings and versions of the last run that added to a board's results on one dataset."""

    board_version: int
    protocol: dict[str, JsonValue]
    versions: dict[str, str]  # of the libraries


class Manifest(Frozen):
    """The content of study.json. Datasets and methods go by their labels."""

    format: int = FORMAT
    id: str = Field(pattern=r"^\w*$")  # empty until it is stored
    kind: str
    main: ResultsTable  # the one that results.csv holds
    protocol: dict[str, JsonValue]
    datasets: dict[str, DatasetInfo]
    methods: dict[str, MethodInfo]
    metrics: dict[str, Quantity]
    versions: dict[str, str]
    study: StudyFile
    units: tuple[str, ...]  # keys
    board: BoardInfo | None = None  # the leaderboard on which its methods are ranked
    provenance: dict[str, Provenance] = {}  # by dataset, in a board that many runs have filled

    @property
    def display_names(self) -> dict[str, str]:
        """The name to show for each label. Where two would be the same, the labels are kept."""
        names = {label: method.displayed(label) for label, method in self.methods.items()}
        taken = [*names.values(), *names.keys()]  # a name may not be another method's label either
        return {label: name if taken.count(name) == 1 else label for label, name in names.items()}
