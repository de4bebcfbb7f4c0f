"""A study's settings. Each field is a command-line option, a study file's key and a keyword."""

import os
import re
import tomllib
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import tomli_w
from pydantic import Field, JsonValue, PositiveFloat, field_validator, model_validator

from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.data.dataset import Dataset
from mklbench.data.source import Source
from mklbench.fitting.methods.method import LamRule
from mklbench.fitting.model_spec import Options
from mklbench.records import migrations
from mklbench.selection.rules import Selecting

REPEATS = 5


class Procedure(Options, Selecting):
    """All that decides a result, apart from its dataset, method and repeat."""

    kernels: Any = None  # by default the design's own dictionary, or else `default`
    loss: tuple[Any, ...] = ()  # at most one for each task
    metric: Any = "auto"  # what tuning optimises, and verdicts rest on
    seed: int = Field(default=0, ge=0)
    split: Literal["random", "loo"] = "random"
    test_size: float = Field(default=0.3, gt=0)  # a share of the rows, or their number
    test_rows: int = Field(default=10_000, ge=10)  # drawn from a design
    validation_rows: int = Field(default=2000, ge=10)  # drawn from a design, for `holdout`
    lam_rule: LamRule | None = None
    lam: float | None = Field(default=None, gt=0)
    constant: float | None = Field(default=None, gt=0)  # before a schedule; by default calibrated
    tuned_curve: bool | None = None  # whether a schedule's curve has a tuned one beside it
    details: bool | None = None  # False: on a design, `compare` keeps to the scores

    def stored(self) -> dict[str, JsonValue]:
        """What must be the same for two results to be compared."""
        settings = {key: getattr(self, key) for key in Procedure.model_fields}
        return dict(plain(settings | {"memory_limit": None}))


class Study(Procedure):
    kind: str = "compare"
    datasets: tuple[Any, ...] = ()
    files: Source = Source()
    tables: tuple[str, ...] = ()  # further files like `files.data`, each a dataset of its own
    losses: dict[str, str] = {}  # by dataset, as a resolved file records them; `loss` wins
    penalties: tuple[Any, ...] = ("all",)
    baselines: tuple[Any, ...] | None = None
    labelled: dict[str, str] = {}  # what each label of the user's own stands for, in those two
    may_skip: tuple[str, ...] = ()  # methods that came from `all`, and need not suit every dataset
    focus: tuple[str, ...] | None = None  # a board's own methods, to be shown as newcomers are
    solvers: tuple[Any, ...] = ("auto",)
    plugins: tuple[str, ...] = ()
    repeats: Annotated[int, Field(ge=1)] | Literal["auto"] = REPEATS
    max_repeats: int = Field(default=40, ge=2)  # under `auto`
    margin: PositiveFloat | dict[str, PositiveFloat] | None = None  # the main score's, or by name
    sizes: tuple[int, ...] | None = None  # training rows along a curve
    vary: dict[str, Annotated[tuple[int | float, ...], Field(min_length=1)]] = {}  # to sweep

    @field_validator("loss", "datasets", "penalties", "baselines", "solvers", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [part.strip() for part in value.split(",") if part.strip()]
        if isinstance(value, dict):  # methods under labels of the user's own
            return list(value.items())
        return value if value is None or isinstance(value, list | tuple) else [value]

    @model_validator(mode="before")
    @classmethod
    def _several_tables(cls, values: dict[str, Any]) -> dict[str, Any]:
        files = values.get("files")
        if not (isinstance(files, dict) and isinstance(data := files.get("data"), list | tuple)):
            return values
        paths = [str(path) for path in data]
        return values | {"files": files | {"data": next(iter(paths), None)}, "tables": paths[1:]}

    @field_validator("files", mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        names = [field.name for field in fields(Source)]
        for key in value.keys() - set(names) if isinstance(value, dict) else ():
            raise unknown("key under [files]", key, names)
        return value

    @property
    def protocol(self) -> Procedure:
        return Procedure(**{key: getattr(self, key) for key in Procedure.model_fields})

    @property
    def looks(self) -> tuple[int, ...]:
        """The numbers of repeats at which the study may stop."""
        if self.repeats != "auto":
            return (self.repeats,)
        doublings = (REPEATS << k for k in range(self.max_repeats.bit_length()))
        return (*(count for count in doublings if count < self.max_repeats), self.max_repeats)

    def anchored(self, folder: Path) -> "Study":
        """With every path made absolute, relative ones being under `folder`."""

        def anchor(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: anchor(path) for name, path in value.items()}
            return (
                value
                if not value or value.startswith("openml:")
                else str((folder / value).resolve())
            )

        paths = ("data", "test", "groups", "view", "gram", "test_view")
        files = replace(self.files, **{key: anchor(getattr(self.files, key)) for key in paths})
        listed = [str(spec) for spec in self.datasets if _is_path(spec, folder)]
        return self.but(
            files=files,
            datasets=[spec for spec in self.datasets if not _is_path(spec, folder)],
            tables=[*map(anchor, (*self.tables, *listed))],
            plugins=tuple(map(anchor, self.plugins)),
        )

    def to_toml(self) -> str:
        files = {key: value for key, value in asdict(self.files).items() if value}
        settings = plain(
            dict(self)
            | {
                "files": files or None,
                "vary": self.vary or None,
                "tables": self.tables or None,
                "losses": self.losses or None,
                "labelled": self.labelled or None,
            }
        )
        first = ("kind", "datasets", "penalties", "baselines", "solvers", "repeats", "seed")
        return tomli_w.dumps({key: settings[key] for key in first if key in settings} | settings)


def _is_path(spec: Any, folder: Path) -> bool:
    """Among datasets. A bare word is a name, even if a file is so called."""
    if not isinstance(spec, str):
        return isinstance(spec, Path)
    if re.match(r"[^:]*[/\\]", spec):
        return True
    return any("." in name and os.path.isfile(folder / name) for name in (spec, spec.split(":")[0]))


def plain(value: Any) -> Any:
    """As TOML or JSON can hold it: objects by their spelling, and nothing for None."""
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
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Study(**defaults | migrations.study_file(settings)).anchored(path.parent)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, InputError) as error:
        raise InputError(f"{path.name}: {error}") from None
