"""A kind of study: its units, its analysis and its sections. Each is a file in kinds/."""

import importlib
import pkgutil
from abc import abstractmethod
from collections.abc import Iterable, Iterator

import pandas as pd

from mklbench.analysis.findings import Answer
from mklbench.analysis.results import Results
from mklbench.core.settings import unknown
from mklbench.harness.planning.plan import Plan
from mklbench.harness.planning.planner import Planner
from mklbench.harness.planning.study import Study
from mklbench.output.report.sections import Section
from mklbench.output.terminal import Shown
from mklbench.records.board import Snapshot
from mklbench.studies import kinds


class Kind(Planner):
    @abstractmethod
    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        """Its CSV files beside results.csv, by name."""

    @abstractmethod
    def answers(self, results: Results) -> Iterator[Answer]:
        """The sentences that its report opens with."""

    @abstractmethod
    def sections(self, results: Results) -> Iterator[Section]: ...

    @abstractmethod
    def screen(self, results: Results) -> Iterator[Shown]:
        """What the terminal shows at the end."""

    def screen_early(self, results: Results) -> Iterable[Shown]:
        """What it shows before that: of each dataset alone, as soon as that has ended."""
        return ()

    def pages(self, results: Results) -> dict[str, str]:
        """Files of text beside its report, by name."""
        return {}

    def unsettled(self, results: Results) -> list[str]:
        """The datasets on which `--repeats auto` goes on."""
        return []

    def snapshot(self, plan: Plan) -> Snapshot | None:
        """The results from elsewhere that its report shows, for the folder to keep."""
        return None


def kind_named(name: str) -> Kind:
    """The `KIND` of the file with that name."""
    names = [module.name for module in pkgutil.iter_modules(kinds.__path__)]
    if name not in names:
        raise unknown("kind of study", name, names)
    found: Kind = importlib.import_module(f"{kinds.__name__}.{name}").KIND
    return found


def plan(study: Study) -> Plan:
    return Plan(study, kind_named(study.kind))
