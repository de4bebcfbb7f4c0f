"""Published experiments: what a plugin defines, the studies it may run, and its report."""

from abc import abstractmethod
from collections.abc import Iterator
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

MARK = "Made by `mklbench reproduce"  # marks a page that we wrote, and so may overwrite


@dataclass(frozen=True, eq=False)
class Finding:
    """What an experiment found, as the parts of its page.

    Attributes
    ----------
    verdict : list of str
        Paragraphs that say how the results compare with the paper's.
    evidence : list of Table or Picture
        What the verdict rests on.
    method : str
        A paragraph on what was run.
    opening : list of Table or Picture, optional
        What the page opens with: a table of the claims and what was measured, and a figure.
    """

    verdict: list[str]
    evidence: list[Table | Picture]
    method: str
    opening: list[Table | Picture] = field(default_factory=list)

    @classmethod
    def joined(cls, method: str, parts: list["Finding"]) -> "Finding":
        """Put several findings on one page.

        Parameters
        ----------
        method : str
            What their methods have in common, which is said first.
        parts : list of Finding
            In the order of the page.

        Returns
        -------
        Finding
        """
        return cls(
            [paragraph for part in parts for paragraph in part.verdict],
            [item for part in parts for item in part.evidence],
            " ".join([method, *(part.method for part in parts)]),
            [item for part in parts for item in part.opening],
        )


@dataclass
class Lab:
    """Runs an experiment's studies through the harness, so that they resume and reach MLflow.

    `mklbench reproduce` makes one, and hands it to `Experiment.run`.

    Attributes
    ----------
    runner : Runner
        Where and how the units run.
    folder : pathlib.Path
        It holds a folder for each study.
    quick : bool
        Whether `--quick` asked for a much smaller run.
    data_dir : pathlib.Path or None
        Where `--data-dir` says that the real data is.
    studies : dict of str to Results
        Those that have been run so far, by name.
    """

    runner: Runner
    folder: Path
    quick: bool
    data_dir: Path | None
    studies: dict[str, Results] = field(default_factory=dict)

    def study(self, name: str, **settings: Any) -> Results:
        """Run a study, or resume it.

        Parameters
        ----------
        name : str
            It tells this study from the experiment's others, and ends its folder's name.
        **settings
            The keys of a study file. By default `kind` is "compare", and no baseline runs.

        Returns
        -------
        Results
        """
        study = Study(baselines=()).but(**settings).anchored(Path.cwd())
        runner = replace(self.runner, out=self.folder / f"{self.folder.name}-{name}")
        self.studies[name] = runner.run(study)
        return self.studies[name]

    @property
    def problems(self) -> list[str]:
        """A sentence for each cause of units that failed, did not converge or were skipped."""
        return [line for results in self.studies.values() for line in findings.problems(results)]

    @property
    def sound(self) -> bool:
        """Whether every unit converged or was skipped."""
        return all(results.sound for results in self.studies.values())


class Experiment(Named):
    """A published experiment, which `mklbench reproduce NAME` runs.

    The first line of a subclass's docstring is the title of its page.

    Attributes
    ----------
    name : str
        What `mklbench reproduce` calls it.
    source : str
        The paper, and the part of it that is reproduced.
    """

    source: ClassVar[str] = ""

    @abstractmethod
    def run(self, lab: Lab) -> Finding:
        """Run the experiment's studies, and compare their results with the paper's.

        Parameters
        ----------
        lab : Lab
            It runs the studies.

        Returns
        -------
        Finding
        """


def claim(folder: Path) -> None:
    """Refuse a folder unless it holds an earlier page, or nothing but the folders of studies."""
    page = folder / "README.md"
    if page.is_file() and MARK in page.read_text(errors="replace"):
        return
    for path in visible(folder):
        is_study_or_empty = path.is_dir() and ((path / MANIFEST).exists() or not visible(path))
        if not is_study_or_empty:
            raise InputError(
                f"{folder} holds other files, such as {path.name}; choose another --out"
            )


def publish(experiment: Experiment, finding: Finding, lab: Lab, folder: Path) -> Path:
    """Write a Markdown page with PNG figures, which any git host shows. Returns its path."""
    claim(folder)
    items = [*finding.opening, *finding.evidence]
    pictures = [item for item in items if isinstance(item, Picture)]
    figures = {folder / f"{picture.name}.png": picture.render("png") for picture in pictures}
    page = folder / "README.md"
    text = "\n\n".join(_paragraphs(experiment, finding, lab)) + "\n"
    write_atomically(page, text)  # first, since it marks the folder as ours
    for path, content in figures.items():
        write_atomically(path, content)
    return page


def _paragraphs(experiment: Experiment, finding: Finding, lab: Lab) -> Iterator[str]:
    """The headings and paragraphs of an experiment's page."""
    arguments = experiment.name
    if lab.quick:
        arguments += " --quick"
    if lab.data_dir:
        arguments += " --data-dir DIR"
    yield f"# {summary_line(type(experiment))}"
    yield f"{experiment.source}. {MARK} {arguments}`."
    if lab.quick:
        yield "This is the quick mode: too small to judge by."

    yield from _shown(finding.opening)

    yield "## Verdict"
    yield from finding.verdict

    if finding.evidence:
        yield "## Evidence"
        yield from _shown(finding.evidence)

    yield "## Method"
    yield finding.method
    manifests = [results.manifest for results in lab.studies.values()]
    units = sum(len(manifest.units) for manifest in manifests)
    yield from lab.problems or [f"All {units:,} units converged."]
    if manifests:
        versions = ", ".join(f"{name} {number}" for name, number in manifests[0].versions.items())
        yield f"Versions: {versions}."


def _shown(items: list[Table | Picture]) -> Iterator[str]:
    """The paragraphs of tables and pictures, with their captions."""
    for item in items:
        if isinstance(item, Picture):
            yield f"![{item.name}]({item.name}.png)"
            yield item.caption
        else:
            yield f"{item.caption}:"
            yield item.markdown().rstrip()
