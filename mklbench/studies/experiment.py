"""Published experiments: what a plugin defines, the studies it may run, and its report."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from mklbench.analysis import findings
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.core.settings import Named, summary_line
from mklbench.harness.planning.study import Study
from mklbench.output.style import Picture
from mklbench.output.tables import Table
from mklbench.records.files import visible, write_atomically
from mklbench.records.store import MANIFEST
from mklbench.studies.runner import Runner

MARK = "Made by `mklbench reproduce"


@dataclass(frozen=True, eq=False)
class Finding:
    verdict: list[str]  # paragraphs
    evidence: list[Table | Picture]
    method: str

    @classmethod
    def joined(cls, method: str, parts: list["Finding"]) -> "Finding":
        """`method` is what the parts have in common."""
        return cls(
            [paragraph for part in parts for paragraph in part.verdict],
            [item for part in parts for item in part.evidence],
            " ".join([method, *(part.method for part in parts)]),
        )


@dataclass
class Lab:
    """Runs an experiment's studies through the harness, so they resume and reach MLflow."""

    runner: Runner
    folder: Path
    quick: bool
    data_dir: Path | None
    studies: dict[str, Results] = field(default_factory=dict)

    def study(self, name: str, **settings: Any) -> Results:
        study = Study(baselines=()).but(**settings).anchored(Path.cwd())
        runner = replace(self.runner, out=self.folder / f"{self.folder.name}-{name}")
        self.studies[name] = runner.run(study)
        return self.studies[name]

    @property
    def problems(self) -> list[str]:
        return [line for results in self.studies.values() for line in findings.problems(results)]

    @property
    def sound(self) -> bool:
        return all(results.sound for results in self.studies.values())


class Experiment(Named):
    source: ClassVar[str] = ""

    @abstractmethod
    def run(self, lab: Lab) -> Finding: ...


def claim(folder: Path) -> None:
    """A page goes where there is an earlier one, or nothing but the folders of studies."""
    page = folder / "README.md"
    if page.is_file() and MARK in page.read_text(errors="replace"):
        return
    for entry in visible(folder):
        if not entry.is_dir() or (visible(entry) and not (entry / MANIFEST).exists()):
            raise InputError(
                f"{folder} holds other files, such as {entry.name}; choose another --out"
            )


def publish(experiment: Experiment, finding: Finding, lab: Lab, folder: Path) -> Path:
    """A Markdown page with PNG figures, which any git host shows."""
    claim(folder)
    page, figures = folder / "README.md", dict[Path, bytes]()
    options = " --quick" * lab.quick + " --data-dir DIR" * bool(lab.data_dir)
    parts = [
        f"# {summary_line(type(experiment))}",
        f"{experiment.source}. {MARK} {experiment.name}{options}`.",
        *(["This is the quick mode: too small to judge by."] if lab.quick else []),
        "## Verdict",
        *finding.verdict,
        "## Evidence",
    ]
    for item in finding.evidence:
        if isinstance(item, Picture):
            figures[folder / f"{item.name}.png"] = item.render("png")
            parts += [f"![{item.name}]({item.name}.png)", item.caption]
        else:
            parts += [f"{item.caption}:", item.markdown().rstrip()]
    units = sum(len(results.manifest.units) for results in lab.studies.values())
    versions = next(iter(lab.studies.values())).manifest.versions
    parts += [
        "## Method",
        finding.method,
        *(lab.problems or [f"All {units:,} units converged."]),
        f"Versions: {', '.join(f'{name} {number}' for name, number in versions.items())}.",
    ]
    write_atomically(page, "\n\n".join(parts) + "\n")  # first, since it marks the folder as ours
    for path, content in figures.items():
        write_atomically(path, content)
    return page
