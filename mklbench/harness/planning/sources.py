"""From the names, objects and files in a study to its data."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, product
from pathlib import Path

from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset
from mklbench.data.readers import read_dataset
from mklbench.data.source import Source
from mklbench.extension.registry import registry
from mklbench.harness.planning.designs import Design, RealData, Suite
from mklbench.harness.planning.study import Study


@dataclass(frozen=True, eq=False)
class Labelled:
    label: str
    source: Dataset | Design
    family: str  # the dataset whose parameters a sweep has changed into this one
    setting: dict[str, int | float] = field(default_factory=dict)


def with_datasets(study: Study) -> Study:
    """With suites expanded, and the default suites of its kind if it names no data."""
    if not (study.datasets or study.tables or study.files != Source()):
        classes = (each[0].cls for each in registry().entries["datasets"].values())
        suites = [cls for cls in classes if issubclass(cls, Suite) and study.kind in cls.default_of]
        if not suites:
            raise InputError("there is no dataset to run; give --datasets or --data")
        sweep = {key: values for suite in suites for key, values in suite.vary.items()}
        study = study.but(datasets=suites, vary=study.given.get("vary", sweep))
    made = (
        s if isinstance(s, Dataset) else registry().create("datasets", s) for s in study.datasets
    )
    members = [each for one in made for each in (one.members if isinstance(one, Suite) else [one])]
    return study.but(datasets=members)


def design_dials(study: Study) -> list[str]:
    """The swept parameters that a design has. The others are the methods'."""
    made = [registry().create("datasets", s) for s in study.datasets if not isinstance(s, Dataset)]
    known = {key for one in made if isinstance(one, Design) for key in type(one).model_fields}
    return [key for key in study.vary if key in known]


def sources(study: Study) -> Iterator[Labelled]:
    yield from _from_files(study)
    unnamed, dials = 0, design_dials(study)
    for spec in study.datasets:
        made = spec if isinstance(spec, Dataset) else registry().create("datasets", spec)
        if isinstance(made, Design):
            for values in product(*(study.vary[key] for key in dials)):
                setting = dict(zip(dials, values))
                variant = made.but(**setting)
                yield Labelled(variant.spec, variant, made.spec, setting)
        elif isinstance(made, RealData):
            yield Labelled(made.spec, made.load(), made.spec)
        else:
            label = f"data #{unnamed}" if (unnamed := unnamed + 1) > 1 else "data"
            yield Labelled(label, made, label)


def _from_files(study: Study) -> Iterator[Labelled]:
    """Each table is read with the same options, and named after its file."""
    files = study.files
    tables = list(dict.fromkeys(filter(None, [files.data, *study.tables])))
    if len(tables) > 1 and files.test:
        raise InputError("--test goes with one table, and not with several")
    if not tables and files != Source():
        label = Path(next(iter(files.view | files.gram), "data")).stem
        yield Labelled(label, read_dataset(files), label)
    for table in tables:
        label, data = _label(table, tables), read_dataset(replace(files, data=table))
        short = data.description.replace(table, Path(table).name)  # reports get shared
        yield Labelled(label, replace(data, description=short), label)


def _label(table: str, tables: list[str]) -> str:
    """The file's stem, or as much of its path as tells it from the others."""
    if table.startswith("openml:"):
        return table
    path, others = Path(table), [Path(other) for other in tables if other != table]
    if all(other.stem != path.stem for other in others):
        return path.stem
    depth = next(k for k in count(1) if all(o.parts[-k:] != path.parts[-k:] for o in others))
    return "/".join(path.parts[-depth:])
