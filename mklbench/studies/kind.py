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
from mklbench.records.manifest import Manifest
from mklbench.records.store import Store
from mklbench.studies import kinds


class Kind(Planner):
    """A `Planner`, which decides what is fitted, with the ways to report on the results."""

    @abstractmethod
    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        """Its CSV files beside results.csv, by name."""

    @abstractmethod
    def answers(self, results: Results) -> Iterator[Answer]:
        """The sentences of its report. Each stands in the section that its topic names."""

    def opening(self, results: Results) -> Iterator[Answer]:
        """What its report opens with: by default, the first answer on each topic.

        An answer without a topic is a remark on how to read the others.
        """
        first: dict[str, Answer] = {}
        for answer in self.answers(results):
            first.setdefault(answer.topic, answer)
        yield from first.values()

    @abstractmethod
    def sections(self, results: Results) -> Iterator[Section]:
        """The sections of its report."""

    @abstractmethod
    def screen(self, results: Results) -> Iterator[Shown]:
        """What the terminal shows at the end."""

    def screen_early(self, results: Results) -> Iterable[Shown]:
        """What the terminal shows of one dataset, as soon as that has ended."""
        return ()

    def screen_last(self, results: Results) -> Iterable[Shown]:
        """What the terminal ends with, after any notes and problems."""
        return ()

    def focus(self, results: Results) -> list[str]:
        """The labels of the methods that are shown whichever others are picked."""
        return [results.focus] if results.focus else []

    def pages(self, results: Results) -> dict[str, str]:
        """Files of text beside its report, by name."""
        return {}

    def unsettled(self, results: Results) -> list[str]:
        """The datasets whose verdicts are open, to which `--repeats auto` adds repeats."""
        return []

    def begin(self, store: Store, study: Study, manifest: Manifest) -> Manifest:
        """Write what the folder needs before any unit is run. Returns the manifest as written."""
        store.begin(manifest)
        return manifest


def kind_named(name: str) -> Kind:
    """The `KIND` that the file kinds/NAME.py defines."""
    names = [module.name for module in pkgutil.iter_modules(kinds.__path__)]
    if name not in names:
        raise unknown("kind of study", name, names)
    kind: Kind = importlib.import_module(f"{kinds.__name__}.{name}").KIND
    return kind


def plan(study: Study) -> Plan:
    """Plan a study as its kind asks."""
    return Plan(study, kind_named(study.kind))
