"""Which of a user's files to read, and how. Each field is an option and a study file's key."""

from dataclasses import dataclass, field
from typing import Literal

from mklbench.data.targets import Task


@dataclass(frozen=True)
class Source:
    """Files to read, and how. Each field is the command line's option of the same name.

    A column is given by name, by its number from 1, or as ``"last"``. With views, a name means
    every file that has the column, and ``"VIEW:COLUMN"`` means one.

    Parameters
    ----------
    data : str
        The table with the target: a file, ``FILE:PART`` for a sheet or a variable of it, or
        ``openml:ID``.
    target : str or tuple of str, optional
        The column to predict, or several of numbers. It is needed unless the format names it, or
        all others are ids.
    view : dict of str to str
        The file of each view, which is a named block of features.
    gram : dict of str to str
        The file of each Gram matrix, by name.
    test : str, optional
        A fixed test set, given like `data`.
    test_view : dict of str to str
        The file of each view's test rows.
    groups : str, optional
        A file that maps columns to named groups.
    task : {"classification", "regression", "survival"}, optional
        By default, text, declared levels or two values mean classification.
    id : str, optional
        The column of sample ids. ``"none"`` looks for no ids or subjects, and joins by position.
    header : str, optional
        The header's line number or ``"none"``, or several ``NAME=LINE`` with commas between.
    decimal : {".", ","}, optional
        The decimal mark.
    drop : tuple of str
        Columns to leave out.
    categorical : tuple of str
        Columns whose values, as written, are categories.
    covariates : tuple of str
        Columns that enter linearly, with no penalty.
    positive : tuple of str
        Classes to set against all the others.
    split_by : str, optional
        A column whose equal values stay on one side of every split. With two columns, as
        ``"mother,father"``, a test row shares neither with any training row.
    repair : {"clip"}, optional
        Symmetrise the Gram matrices, and set their negative eigenvalues to zero.
    keep : tuple of str
        Columns to use as features, whatever else they look like.
    sheet : str, optional
        The sheet of a workbook that has several.
    missing : tuple of str
        Further codes for a missing value.
    id_suffix : tuple of str
        How the part of an id starts that other files leave out.
    impute : tuple of str
        Columns that new or test samples may lack, to be taken as missing.
    date_order : {"day-first", "month-first", "year-first"}, optional
        How a date such as 01/02/2024 is written.
    text : tuple of str
        Columns of words or sequences.
    distance : dict of str to str
        The file of each matrix of distances, by name.
    join : dict of str to str
        By the name of a matrix, the column of `data` that holds its ids, such as a parent's.
    limits : {"half", "limit"}, optional
        What a value such as <0.5 counts as.
    event : str, optional
        The column that says which times in `target` ended in the event. ``"COLUMN=VALUE"`` says
        which of its values mean that.
    exposure : str, optional
        The column of what the counts in `target` were counted over, such as person-years.
    """

    data: str | None = None
    target: str | tuple[str, ...] | None = None
    view: dict[str, str] = field(default_factory=dict)
    gram: dict[str, str] = field(default_factory=dict)
    test: str | None = None
    test_view: dict[str, str] = field(default_factory=dict)
    groups: str | None = None
    task: Task | None = None
    id: str | None = None
    header: str | None = None
    decimal: Literal[".", ","] | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    split_by: str | None = None
    repair: Literal["clip"] | None = None
    keep: tuple[str, ...] = ()
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    id_suffix: tuple[str, ...] = ()
    impute: tuple[str, ...] = ()
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    text: tuple[str, ...] = ()
    distance: dict[str, str] = field(default_factory=dict)
    join: dict[str, str] = field(default_factory=dict)
    limits: Literal["half", "limit"] | None = None
    event: str | None = None
    exposure: str | None = None

    @property
    def targets(self) -> tuple[str, ...]:
        """What `target` names, be it one column, several or none."""
        return (self.target,) if isinstance(self.target, str) else tuple(self.target or ())

    @property
    def matrices(self) -> dict[str, str]:
        """The file of each Gram matrix, and of each matrix of distances."""
        return self.gram | self.distance

    @property
    def find_ids(self) -> bool:
        """Whether columns may be taken for ids and subjects."""
        return self.id != "none"
