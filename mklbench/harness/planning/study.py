"""A study's settings. Each field is a command-line option, a study file's key and a keyword."""

import os
import tomllib
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, JsonValue, PositiveFloat, field_validator, model_validator

from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.data.dataset import Dataset
from mklbench.data.source import Source
from mklbench.fitting.methods.lesson import LamRule
from mklbench.fitting.model_spec import Options
from mklbench.records import migrations
from mklbench.records.study_file import StudyFile
from mklbench.selection.rules import Selecting

REPEATS = 5  # of a curve by default, and at the first look of `auto`
# A comparison's by default. A design's draws are independent, so more of them go on narrowing an
# interval. Splits of real data overlap, and more of those soon stop doing so.
DESIGN_REPEATS = 20
REAL_DATA_REPEATS = 10
PATH_OPTIONS = ("data", "test", "groups", "view", "gram", "distance", "test_view")  # of a `Source`


class Procedure(Options, Selecting):
    """All that decides a result, apart from its dataset, method and repeat."""

    kernels: Any = None  # by default the design's own dictionary, or else `default`
    loss: tuple[Any, ...] = ()  # at most one for each task
    metric: Any = "auto"  # what tuning optimises, and verdicts rest on
    seed: int = Field(default=0, ge=0)
    split: Literal["random", "loo"] = "random"
    test_size: float = Field(default=0.3, gt=0)  # a share of the rows, or their number
    decoys: int | None = Field(default=None, ge=0)  # for real data that asks for none itself
    test_rows: int = Field(default=10_000, ge=10)  # drawn from a design
    validation_rows: int = Field(default=2000, ge=10)  # drawn from a design, for `holdout`
    lam_rule: LamRule | None = None
    lam: float | None = Field(default=None, gt=0)
    # Before a schedule's lam, or all its constants by name. By default they are calibrated.
    constant: PositiveFloat | dict[str, PositiveFloat] | None = None
    interval: float | None = Field(default=None, gt=0, lt=1)  # the level of intervals to judge
    tuned_curve: bool | None = None  # whether a schedule's curve has a tuned one beside it
    details: bool | None = None  # False: on a design, `compare` keeps to the scores

    def stored(self) -> dict[str, JsonValue]:
        """The settings that must agree for two results to be compared, as JSON values.

        The memory limit is not among them.
        """
        settings = {key: getattr(self, key) for key in Procedure.model_fields}
        return dict(plain(settings | {"memory_limit": None}))


class Study(Procedure):
    """A procedure, with the datasets, methods and repeats to which it is applied."""

    kind: str = "compare"
    datasets: tuple[Any, ...] = ()
    files: Source = Source()
    tables: tuple[str, ...] = ()  # further files like `files.data`, each a dataset of its own
    losses: dict[str, str] = {}  # by dataset, as a resolved file records them; `loss` wins
    penalties: tuple[Any, ...] = ("all",)
    baselines: tuple[Any, ...] | None = None
    labelled: dict[str, str] = {}  # what each label of the user's own stands for, in those two
    may_skip: tuple[str, ...] = ()  # methods that came from `all`, and need not suit every dataset
    focus: tuple[str, ...] | None = (
        None  # the method that the study is about; a board takes several
    )
    refresh: bool | None = None  # the run fits what a board lacks, for it to store
    solvers: tuple[Any, ...] = ("auto",)
    plugins: tuple[str, ...] = ()
    repeats: Annotated[int, Field(ge=1)] | Literal["auto"] | None = None
    # By dataset, as a resolved file records them; `repeats` wins.
    dataset_repeats: dict[str, Annotated[int, Field(ge=1)]] = {}
    max_repeats: int = Field(default=40, ge=2)  # under `auto`
    margin: PositiveFloat | dict[str, PositiveFloat] | None = None  # the main score's, or by name
    sizes: tuple[int, ...] | None = None  # training rows along a curve
    vary: dict[str, Annotated[tuple[int | float, ...], Field(min_length=1)]] = {}  # to sweep

    @field_validator(
        "loss", "datasets", "penalties", "baselines", "solvers", "focus", mode="before"
    )
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        """Take names with commas between them, a dict by label, or a lone object, as a list."""
        if isinstance(value, str):
            return [part.strip() for part in value.split(",") if part.strip()]
        if isinstance(value, dict):  # methods under labels of the user's own
            return list(value.items())
        return value if value is None or isinstance(value, list | tuple) else [value]

    @model_validator(mode="before")
    @classmethod
    def _several_tables(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Of a list of files in `files.data`, move all but the first to `tables`."""
        files = values.get("files")
        if not isinstance(files, dict) or not isinstance(files.get("data"), list | tuple):
            return values
        paths = [str(path) for path in files["data"]]
        first = paths[0] if paths else None
        return values | {"files": files | {"data": first}, "tables": paths[1:]}

    @field_validator("files", mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        """Refuse a key under [files] that is no field of `Source`."""
        if isinstance(value, dict):
            names = [field.name for field in fields(Source)]
            for key in value:
                if key not in names:
                    raise unknown("key under [files]", key, names)
        return value

    @property
    def reads_files(self) -> bool:
        """Whether any of its data comes from the user's files."""
        return bool(self.tables) or self.files != Source()

    @property
    def protocol(self) -> Procedure:
        """The settings that every unit shares."""
        return Procedure(**{key: getattr(self, key) for key in Procedure.model_fields})

    def on_dataset(self, label: str, is_design: bool) -> "Study":
        """The study with the repeats of this dataset, if the user gave none."""
        usual = DESIGN_REPEATS if is_design else REAL_DATA_REPEATS
        return self.but(repeats=self.repeats or self.dataset_repeats.get(label, usual))

    @property
    def looks(self) -> tuple[int, ...]:
        """The numbers of repeats at which the study may stop.

        There is only one, unless `repeats` is "auto". Then they double, up to `max_repeats`.
        """
        if self.repeats != "auto":
            return (self.repeats or REPEATS,)
        looks = []
        repeats = REPEATS
        while repeats < self.max_repeats:
            looks.append(repeats)
            repeats *= 2
        return (*looks, self.max_repeats)

    def with_defaults(self, **defaults: Any) -> "Study":
        """A copy in which `defaults` fill the settings that the user has not given."""
        return self.but(**defaults | self.given)

    def anchored(self, folder: Path) -> "Study":
        """Make relative paths start at `folder`, and move the files in `datasets` to `tables`."""

        def anchor(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: anchor(path) for name, path in value.items()}
            if not value or value.startswith("openml:"):
                return value
            return str((folder / value).resolve())

        paths = {key: anchor(getattr(self.files, key)) for key in PATH_OPTIONS}
        listed_files = [str(spec) for spec in self.datasets if _is_path(spec, folder)]
        return self.but(
            files=replace(self.files, **paths),
            datasets=[spec for spec in self.datasets if not _is_path(spec, folder)],
            tables=[anchor(path) for path in (*self.tables, *listed_files)],
            plugins=[anchor(path) for path in self.plugins],
        )

    def as_file(self) -> StudyFile:
        """The settings as they are stored, once a plan has given every method a name."""
        files = {key: value for key, value in asdict(self.files).items() if value}
        settings = dict(self) | {"files": files, "tables": self.tables or None}
        return StudyFile.model_validate(plain(settings))


def _is_path(spec: Any, folder: Path) -> bool:
    """Whether one of `datasets` is a file. A bare word is a name, even if a file is so called."""
    if not isinstance(spec, str):
        return isinstance(spec, Path)
    before_colon = spec.partition(":")[0]  # a colon starts a file's part, or a name's parameters
    if "/" in before_colon or "\\" in before_colon:
        return True
    return any("." in name and os.path.isfile(folder / name) for name in (spec, before_colon))


def plain(value: Any) -> Any:
    """Convert a value to what TOML or JSON can hold: objects are spelt, and None is left out."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Dataset):
        return "in-memory"
    return value.spec if hasattr(value, "spec") else repr(value)


def read_study(path: Path, **defaults: Any) -> Study:
    """Read a study file, whose paths are relative to its own folder."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        settings = defaults | migrations.study_file(settings)
        return Study(**settings).anchored(path.parent)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, InputError) as error:
        raise InputError(f"{path.name}: {error}") from None
