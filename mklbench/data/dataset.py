"""What every source of data is turned into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, cast

from mklbench.core.arrays import Array
from mklbench.data.targets import TargetType, Task, target_type_of

Time = Literal["", "date", "duration"]
DateOrder = Literal["", "day-first", "month-first", "year-first"]


@dataclass(frozen=True)
class Column:
    """One feature. A categorical one has `levels`, and its values are positions among them."""

    name: str
    levels: tuple[str, ...] = ()
    view: str = ""
    declared: bool = False  # its levels were declared, so other spellings are other levels
    time: Time = ""  # if it is one, its values are in days
    date_order: DateOrder = ""  # how training wrote a date such as 01/02/2024

    @property
    def full_name(self) -> str:
        return f"{self.view}: {self.name}" if self.view else self.name


@dataclass(frozen=True)
class Schema:
    """What the features are. Groups and covariates hold positions in `columns`."""

    columns: tuple[Column, ...] = ()
    groups: dict[str, tuple[int, ...]] = field(default_factory=dict)
    covariates: tuple[int, ...] = ()
    grams: tuple[str, ...] = ()
    gram_ids: tuple[str, ...] = ()  # the sample that each column of the Gram matrices stands for
    reordered_grams: tuple[str, ...] = ()  # those whose files had another order than `gram_ids`
    missing: tuple[str, ...] = ()  # the user's own codes for a missing value

    @property
    def features(self) -> tuple[int, ...]:
        """The columns that kernels may use: all but the unpenalised covariates."""
        return tuple(j for j in range(len(self.columns)) if j not in self.covariates)

    @property
    def views(self) -> dict[str, tuple[int, ...]]:
        members: dict[str, list[int]] = {}
        for j in self.features:
            if self.columns[j].view:
                members.setdefault(self.columns[j].view, []).append(j)
        return {view: tuple(columns) for view, columns in members.items()}


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows of features, of similarities to a fixed set of N samples, or of both."""

    table: Array  # (n, columns), NaN where missing; may be a SciPy csr_array
    grams: Array | None = None  # (n, N, matrices)
    positions: Array | None = None  # (n,) each row's own place among the N; training needs it
    # For each view or Gram matrix that some rows lack, (n,) booleans that mark those rows. Their
    # cells are ignored.
    absent: dict[str, Array] = field(default_factory=dict)
    clip: bool = False  # each fit drops the negative eigenvalues of its own Gram blocks

    def __len__(self) -> int:
        return int(self.table.shape[0])

    def take(self, rows: Array) -> "Samples":
        grams, positions = (None if a is None else a[rows] for a in (self.grams, self.positions))
        absent = {name: lacking[rows] for name, lacking in self.absent.items()}
        return Samples(self.table[rows], grams, positions, absent, self.clip)

    def derived(self, sources: tuple[object, ...], make: Callable[[], Array]) -> Array:
        """`make()`, which must depend only on these rows and those objects."""
        return make()


class _Kept(dict[tuple[int, ...], tuple[object, Array]]):
    room = 1e8  # bytes


@dataclass(frozen=True, eq=False)
class Revisited(Samples):
    """Rows that many models will be asked about, so what is derived from them is kept."""

    _known: _Kept = field(default_factory=_Kept, init=False)

    def derived(self, sources: tuple[object, ...], make: Callable[[], Array]) -> Array:
        if known := self._known.get(key := tuple(map(id, sources))):
            return known[1]
        if (made := make()).nbytes <= self._known.room:
            self._known.room -= made.nbytes
            self._known[key] = sources, made  # holding them keeps their ids from being reused
        return made


@dataclass(frozen=True, eq=False)
class Dataset:
    samples: Samples
    schema: Schema
    target: Array  # (n,) values, or integer positions in `classes`
    classes: tuple[str, ...] = ()  # empty for regression; of two, the second is the positive one
    clusters: Array | None = None  # (n,) integers; a split keeps equal ones on one side
    is_test: Array | None = None  # (n,) booleans, when the test rows are fixed
    description: str = ""  # one line: what was read, and what was left out and why
    weights: Array | None = None  # (n,) of each row in the loss
    ids: tuple[str, ...] = ()  # (n,) what the files call each row, if not its position
    declared_task: str = ""  # for a kind of target that `classes` alone does not tell

    def __len__(self) -> int:
        return len(self.target)

    @property
    def target_type(self) -> TargetType:
        """The kind of target, which knows its outputs, strata, scores and wording."""
        return target_type_of(self.classes, self.declared_task)

    @property
    def task(self) -> Task:
        """The name of the kind of target."""
        return cast(Task, self.target_type.task)

    @property
    def loss_targets(self) -> Array:
        """(outputs, n) The y that each output's loss is given."""
        return self.target_type.loss_targets(self.target)

    @property
    def strata(self) -> Array | None:
        """(n,) Integers whose shares every split keeps, or None if there are none."""
        return self.target_type.strata(self.target)

    def take(self, rows: Array) -> "Dataset":
        clusters, weights = (None if a is None else a[rows] for a in (self.clusters, self.weights))
        samples, target = self.samples.take(rows), self.target[rows]
        return Dataset(
            samples,
            self.schema,
            target,
            self.classes,
            clusters,
            weights=weights,
            declared_task=self.declared_task,
        )
