"""From the names, objects and files in a study to its data."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset
from mklbench.data.readers import read_dataset
from mklbench.extension.registry import registry
from mklbench.harness.planning.designs import Design, RealData, Suite
from mklbench.harness.planning.study import Study


@dataclass(frozen=True, eq=False)
class LabelledSource:
    """One dataset of a study, under the label that its results carry."""

    label: str
    source: Dataset | Design
    family: str  # the dataset whose parameters a sweep has changed into this one
    setting: dict[str, int | float] = field(default_factory=dict)
    # What a `RealData` asks for itself.
    decoys: int | None = None
    decoy_draw: int = 0
    train_rows: int | None = None


def with_datasets(study: Study) -> Study:
    """Replace each suite by its members. A study that names no data gets its kind's suites."""
    if not (study.datasets or study.reads_files):
        study = _with_default_suites(study)
    members: list[Any] = []
    for dataset in map(_created, study.datasets):
        members += dataset.members if isinstance(dataset, Suite) else [dataset]
    return study.but(datasets=members)


def _with_default_suites(study: Study) -> Study:
    """Give the study its kind's default suites, and their sweep unless it has its own."""
    classes = [entries[0].cls for entries in registry().entries["datasets"].values()]
    suites = [cls for cls in classes if issubclass(cls, Suite) and study.kind in cls.default_of]
    if not suites:
        raise InputError("there is no dataset to run; give --datasets or --data")
    sweep = {key: values for suite in suites for key, values in suite.vary.items()}
    return study.but(datasets=suites, vary=study.given.get("vary", sweep))


def _created(spec: Any) -> Any:
    """The `Dataset`, `RealData`, `Design` or `Suite` that one of a study's datasets stands for."""
    return spec if isinstance(spec, Dataset) else registry().create("datasets", spec)


def design_dials(study: Study) -> list[str]:
    """The swept parameters that a design has. The others are the methods'."""
    designs = [dataset for dataset in map(_created, study.datasets) if isinstance(dataset, Design)]
    parameters = {key for design in designs for key in type(design).model_fields}
    return [key for key in study.vary if key in parameters]


def sources(study: Study) -> Iterator[LabelledSource]:
    """Load the study's datasets, the files first. A design gives one for each point of a sweep."""
    yield from _from_files(study)
    dials = design_dials(study)
    in_memory = 0
    for dataset in map(_created, study.datasets):
        if isinstance(dataset, Design):
            for values in product(*(study.vary[key] for key in dials)):
                setting = dict(zip(dials, values))
                variant = dataset.but(**setting)
                yield LabelledSource(variant.spec, variant, dataset.spec, setting)
        elif isinstance(dataset, RealData):
            asked = {key: getattr(dataset, key) for key in RealData.model_fields}
            yield LabelledSource(dataset.spec, dataset.load(), dataset.spec, **asked)
        else:
            in_memory += 1
            label = "data" if in_memory == 1 else f"data #{in_memory}"
            yield LabelledSource(label, dataset, label)


def _from_files(study: Study) -> Iterator[LabelledSource]:
    """Read each table with the same options, and name it after its file."""
    files = study.files
    tables = [table for table in dict.fromkeys([files.data, *study.tables]) if table]
    if len(tables) > 1 and files.test:
        raise InputError("--test goes with one table, and not with several")
    if not tables and study.reads_files:
        first_view = next(iter(files.view | files.matrices), "data")
        label = Path(first_view).stem
        yield LabelledSource(label, read_dataset(files), label)
    for table in tables:
        label = _label(table, tables)
        data = read_dataset(replace(files, data=table))
        # Reports get shared, so they name no folder.
        description = data.description.replace(table, Path(table).name)
        yield LabelledSource(label, replace(data, description=description), label)


def _label(table: str, tables: list[str]) -> str:
    """The file's stem, or as much of its path as tells it from the others."""
    if table.startswith("openml:"):
        return table
    path = Path(table)
    others = [Path(other) for other in tables if other != table]
    if all(other.stem != path.stem for other in others):
        return path.stem
    depth = 1
    while any(other.parts[-depth:] == path.parts[-depth:] for other in others):
        depth += 1
    return "/".join(path.parts[-depth:])
