"""What every source of data is turned into."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal, cast

from mklbench.core.arrays import Array
from mklbench.data.targets import TargetType, Task, target_type_of

Time = Literal["", "date", "duration"]
DateOrder = Literal["", "day-first", "month-first", "year-first"]
TextKind = Literal["", "words", "letters", "dna"]
Limits = Literal["", "half", "limit"]
REVISITED_BYTES = 2.5e8  # the most that is kept for one set of rows


@dataclass(frozen=True)
class Column:
    """One feature of a dataset.

    Attributes
    ----------
    name : str
        Its name within its view.
    levels : tuple of str
        The categories of a categorical column, whose values are positions among them.
    view : str
        The view that it belongs to, if any.
    declared : bool
        Whether its levels were declared, so that other spellings are other levels.
    time : {"", "date", "duration"}
        Its kind of time, if it holds times. Its values are then in days.
    date_order : {"", "day-first", "month-first", "year-first"}
        How the training data wrote a date such as 01/02/2024.
    text : {"", "words", "letters", "dna"}
        Its kind of text, if it holds words or sequences. Its values are then the keys of
        `Samples.strings`.
    unit : str
        The percent sign or the currency that each of its numbers was written with.
    limits : {"", "half", "limit"}
        What a value such as <0.5 counts as. By default it is an error.
    """

    name: str
    levels: tuple[str, ...] = ()
    view: str = ""
    declared: bool = False
    time: Time = ""
    date_order: DateOrder = ""
    text: TextKind = ""
    unit: str = ""
    limits: Limits = ""

    @property
    def full_name(self) -> str:
        """Its name among all views: "VIEW: NAME", or the name alone."""
        return f"{self.view}: {self.name}" if self.view else self.name


@dataclass(frozen=True)
class Members:
    """How a matrix among parents, drugs or the like is joined to the samples that have them.

    Attributes
    ----------
    column : str
        The column that names each sample's member.
    ids : tuple of str
        The member of each sample in `Schema.gram_ids`.
    """

    column: str
    ids: tuple[str, ...]


@dataclass(frozen=True)
class Schema:
    """What the features of a dataset are.

    Attributes
    ----------
    columns : tuple of Column
        One for each column of the samples' table.
    groups : dict of str to tuple of int
        Named groups of features, as positions in `columns`. They may overlap.
    covariates : tuple of int
        The positions of the columns that enter linearly, with no penalty.
    grams : tuple of str
        The names of the Gram matrices, and of the matrices of distances.
    gram_ids : tuple of str
        The sample that each column of the Gram matrices stands for.
    reordered_grams : tuple of str
        The Gram matrices whose files had another order than `gram_ids`.
    missing : tuple of str
        The user's own codes for a missing value.
    distances : tuple of str
        Those of `grams` that hold distances, of which kernels are still to be made.
    members : dict of str to Members
        Those of `grams` that were joined on a column of their own.
    exposure : int, optional
        The position of the covariate that is a count's exposure. Its logarithm is added to the
        output, with no coefficient.
    """

    columns: tuple[Column, ...] = ()
    groups: dict[str, tuple[int, ...]] = field(default_factory=dict)
    covariates: tuple[int, ...] = ()
    grams: tuple[str, ...] = ()
    gram_ids: tuple[str, ...] = ()
    reordered_grams: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    distances: tuple[str, ...] = ()
    members: dict[str, Members] = field(default_factory=dict)
    exposure: int | None = None

    @property
    def fitted_covariates(self) -> tuple[int, ...]:
        """The covariates that have coefficients: all but any exposure."""
        return tuple(j for j in self.covariates if j != self.exposure)

    @property
    def features(self) -> tuple[int, ...]:
        """The columns that kernels may use: all but the unpenalised covariates."""
        return tuple(j for j in range(len(self.columns)) if j not in self.covariates)

    @property
    def views(self) -> dict[str, tuple[int, ...]]:
        """The positions of each view's features."""
        members: dict[str, list[int]] = {}
        for j in self.features:
            if self.columns[j].view:
                members.setdefault(self.columns[j].view, []).append(j)
        return {view: tuple(columns) for view, columns in members.items()}

    @property
    def texts(self) -> tuple[int, ...]:
        """The features that hold words or sequences."""
        return tuple(j for j in self.features if self.columns[j].text)

    @property
    def crossed(self) -> list[tuple[str, str]]:
        """The pairs of matrices that were joined on different columns, and so have a product."""
        return [
            (one, other)
            for one, other in combinations(self.members, 2)
            if self.members[one].column != self.members[other].column
        ]

    def without_text(self) -> "Schema":
        """Hide the text columns from kernels on numbers and levels.

        Returns
        -------
        Schema
            The same columns, with those of text in no group and not among the `features`.
        """
        texts = self.texts
        if not texts:
            return self
        groups = {
            name: tuple(j for j in columns if j not in texts)
            for name, columns in self.groups.items()
        }
        groups = {name: columns for name, columns in groups.items() if columns}
        return replace(self, groups=groups, covariates=(*self.covariates, *texts))


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows of features, of similarities to a fixed set of N samples, or of both.

    Attributes
    ----------
    table : ndarray or scipy.sparse.csr_array of shape (n, columns)
        The features, with NaN where a value is missing.
    grams : ndarray of shape (n, N, matrices), optional
        The similarities.
    positions : ndarray of shape (n,), optional
        Each row's own position among the N. Training on Gram matrices needs it.
    absent : dict of str to ndarray of shape (n,)
        For each view or Gram matrix that some rows lack, booleans that mark those rows. Their
        cells are ignored.
    clip : bool
        Whether each fit drops the negative eigenvalues of its own blocks of the Gram matrices.
    strings : dict of float to str
        The string that each value in a text column stands for.
    """

    table: Array
    grams: Array | None = None
    positions: Array | None = None
    absent: dict[str, Array] = field(default_factory=dict)
    clip: bool = False
    strings: dict[float, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(self.table.shape[0])

    def take(self, rows: Array) -> "Samples":
        """Select some of the samples.

        Parameters
        ----------
        rows : ndarray of int
            Their positions.

        Returns
        -------
        Samples
            Those rows, in that order. They keep their similarities to all N samples.
        """
        grams = _taken(self.grams, rows)
        positions = _taken(self.positions, rows)
        absent = {name: lacking[rows] for name, lacking in self.absent.items()}
        return Samples(self.table[rows], grams, positions, absent, self.clip, self.strings)

    def derived(self, sources: tuple[object, ...], make: Callable[[], Array]) -> Array:
        """Compute an array from these rows. A subclass may keep it for the next call.

        Parameters
        ----------
        sources : tuple
            All that the array depends on, besides the rows.
        make : callable
            Computes the array.

        Returns
        -------
        ndarray
            What `make` returns.
        """
        return make()


def without_unused_marks(samples: Samples) -> Samples:
    """Keep in `absent` only the views and Gram matrices that some row does lack."""
    absent = {name: lacking for name, lacking in samples.absent.items() if lacking.any()}
    return replace(samples, absent=absent)


class _Derived(dict[tuple[int, ...], tuple[object, Array]]):
    """Derived arrays with their sources, by the sources' ids."""

    room = REVISITED_BYTES  # that are still free


@dataclass(frozen=True, eq=False)
class Revisited(Samples):
    """Rows that many models will be asked about, so what is derived from them is kept."""

    _kept: _Derived = field(default_factory=_Derived, init=False)

    def derived(self, sources: tuple[object, ...], make: Callable[[], Array]) -> Array:
        key = tuple(map(id, sources))
        if key in self._kept:
            return self._kept[key][1]
        array = make()
        if array.nbytes <= self._kept.room:
            self._kept.room -= array.nbytes
            self._kept[key] = (sources, array)  # a held source's id cannot be reused
        return array


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples with their target. `make_dataset` and `read_dataset` build one.

    Attributes
    ----------
    samples : Samples
        The features of the n rows.
    schema : Schema
        What those features are.
    target : ndarray of shape (n,), (n, 2) or (n, targets)
        Numbers, or integer positions in `classes`. For survival, each row's time and then 1 if it
        ended in the event or 0 if it was censored. Several targets have NaN where one is missing.
    classes : tuple of str
        The names of the classes, and empty for regression. Of two, the second is the positive one.
    clusters : ndarray of shape (n,), optional
        Integers. Every split keeps the rows with equal ones on one side.
    is_test : ndarray of shape (n,), optional
        Booleans that mark the test rows, when those are fixed.
    description : str
        One line that says what was read, and what was left out and why.
    weights : ndarray of shape (n,), optional
        Each row's weight in the loss.
    ids : tuple of str
        What each row is called, if not by its position.
    declared_task : str
        The name of the kind of target, for a kind that `classes` alone does not tell.
    members : ndarray of shape (n, 2), optional
        Integers for the two members of each pair, if no test row may share one with a training row.
    target_names : tuple of str
        The name of each target, if there are several.
    """

    samples: Samples
    schema: Schema
    target: Array
    classes: tuple[str, ...] = ()
    clusters: Array | None = None
    is_test: Array | None = None
    description: str = ""
    weights: Array | None = None
    ids: tuple[str, ...] = ()
    declared_task: str = ""
    members: Array | None = None
    target_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.target)

    @property
    def target_type(self) -> TargetType:
        """The kind of target, which knows its outputs, strata, scores and wording."""
        return target_type_of(self.classes, self.declared_task, self.target_names)

    @property
    def task(self) -> Task:
        """The name of the kind of target."""
        return cast(Task, self.target_type.task)

    @property
    def loss_targets(self) -> Array:
        """(problems, n, ...) The y that the loss is given, for each output or for all at once."""
        return self.target_type.loss_targets(self.target)

    @property
    def target_keys(self) -> Array:
        """(n,) Numbers that are equal where the targets are."""
        return self.target_type.keys(self.target)

    @property
    def strata(self) -> Array | None:
        """(n,) Integers whose shares every split keeps, or None if there are none."""
        return self.target_type.strata(self.target)

    def take(self, rows: Array) -> "Dataset":
        """Select some of the rows.

        Parameters
        ----------
        rows : ndarray of int
            Their positions.

        Returns
        -------
        Dataset
            Those rows, in that order, without `is_test`, `description` and `ids`.
        """
        return Dataset(
            self.samples.take(rows),
            self.schema,
            self.target[rows],
            self.classes,
            clusters=_taken(self.clusters, rows),
            weights=_taken(self.weights, rows),
            declared_task=self.declared_task,
            members=_taken(self.members, rows),
            target_names=self.target_names,
        )


def _taken(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values[rows]
