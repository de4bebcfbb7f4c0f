"""What a study is about, and the list of its units."""

import re
from typing import Literal

from pydantic import Field, JsonValue

from mklbench.core.settings import spell
from mklbench.data.targets import TargetType, Task, target_type_of
from mklbench.records.board import Snapshot
from mklbench.records.columns import Quantity
from mklbench.records.frozen import Frozen
from mklbench.records.record import FORMAT, ResultsTable, Role

Resampling = Literal["draws", "random", "loo", "fixed"]


class DatasetInfo(Frozen):
    hash: str  # of the data, or of a design's parameters
    basis: str  # a hash of all that its methods share; only results that agree in it are paired
    setup: str = ""  # a hash of the data, its test rows, kernels and loss, but of no code
    family: str  # the dataset whose parameters a sweep has changed into this one
    setting: dict[str, int | float]  # the swept parameters
    axes: tuple[str, ...]  # those of them in which a rate is measured
    task: Task
    classes: tuple[str, ...]
    rows: int
    features: int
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
        return target_type_of(self.classes, self.task)

    @property
    def keeps_predictions(self) -> bool:
        """Its tested units do, unless it is a design or from format 1, which had no `basis`."""
        return self.resampling != "draws" and bool(self.basis)


class MethodInfo(Frozen):
    name: str
    display_name: str = ""
    role: Role
    formula: str
    source: str = ""
    origin: str
    colour: str = ""
    auto: bool = False  # its solver was left to the framework
    code: str  # a hash of its parameters and code
    setting: dict[str, int | float] = {}  # the swept parameters

    def displayed(self, label: str) -> str:
        """Its label for a reader: `lp:p=2 #2` with the display name L is `L (p=2) #2`."""
        if not self.display_name:
            return label
        spec, space, rest = label.removeprefix(self.name).partition(" ")
        given = re.split("[:@]", spec)[1:]
        parameters = f" ({', '.join(given)})" if given else ""
        return self.display_name + parameters + space + rest

    def without(self, key: str, label: str) -> str:
        """Its label, less this swept parameter."""
        return (
            label.replace(swept_suffix(key, self.setting[key]), "")
            if key in self.setting
            else label
        )


def swept_suffix(key: str, value: float) -> str:
    return f" [{key}={spell(value)}]"


class Manifest(Frozen):
    format: int = FORMAT
    id: str = Field(pattern=r"^\w*$")  # empty until it is stored
    kind: str
    main: ResultsTable  # the part that results.csv holds
    protocol: dict[str, JsonValue]
    datasets: dict[str, DatasetInfo]
    methods: dict[str, MethodInfo]
    metrics: dict[str, Quantity]
    versions: dict[str, str]
    study: str  # the study file
    units: tuple[str, ...]  # keys
    board: Snapshot | None = None  # the stored results among which its own are ranked

    @property
    def display_names(self) -> dict[str, str]:
        """By label. A method whose display name is also another's name keeps its label."""
        names = {label: method.displayed(label) for label, method in self.methods.items()}
        taken = [*names.values(), *names]
        return {label: name if taken.count(name) == 1 else label for label, name in names.items()}
