"""Which of a user's files to read, and how. Each field is an option and a study file's key."""

from dataclasses import dataclass, field
from typing import Literal

from mklbench.data.targets import Task


@dataclass(frozen=True)
class Source:
    """A column is given by name, by its number from 1, or as `last`."""

    data: str | None = None  # a file, FILE:PART for a sheet or variable of it, or openml:ID
    target: str | None = None
    view: dict[str, str] = field(default_factory=dict)  # name -> file
    gram: dict[str, str] = field(default_factory=dict)  # name -> file
    test: str | None = None  # like `data`, for a fixed test set
    test_view: dict[str, str] = field(default_factory=dict)
    groups: str | None = None  # a file that maps columns to named groups
    task: Task | None = None
    id: str | None = None
    header: str | None = (
        None  # the header's line number or "none", or several NAME=LINE with commas
    )
    decimal: Literal[".", ","] | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()  # these classes against all the others
    split_by: str | None = None
    repair: Literal["clip"] | None = None  # symmetrise Gram matrices, zero negative eigenvalues
    keep: tuple[str, ...] = ()  # features, whatever else they look like
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # further codes for a missing value
    id_suffix: tuple[str, ...] = ()  # how the part of an id starts that other files leave out
    impute: tuple[str, ...] = ()  # columns that new or test samples may lack
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
