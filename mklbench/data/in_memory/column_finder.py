"""Finding the columns, and the groups of columns, that a Python call names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.data.dataset import Column


class ColumnFinder:
    """Finds columns by name, by `VIEW: COLUMN`, by their view's name, or by position from 0.

    `columns` is sorted by view, which X need not be: column i of X is `columns[order[i]]`.
    """

    def __init__(self, columns: Sequence[Column], order: Sequence[int]) -> None:
        self.columns = columns
        self.order = order

    @cached_property
    def named(self) -> dict[str, list[int]]:
        """The positions that each name stands for."""
        named = defaultdict(list)
        for j, column in enumerate(self.columns):
            for name in {column.name, column.full_name, column.view} - {""}:
                named[name].append(j)
        return dict(named)

    def positions(self, chosen: Any, role: str) -> tuple[int, ...]:
        """Find the `chosen` columns: None, one, several, a slice or a boolean mask.

        `role` is what an error calls the choice.
        """
        if chosen is None:
            return ()
        if isinstance(chosen, slice):
            return tuple(self.order[chosen])
        items = [chosen] if isinstance(chosen, str | Integral) else list(chosen)
        if items and all(isinstance(item, bool | np.bool_) for item in items):
            return tuple(np.flatnonzero(self._each(chosen, f"the mask of {role}")).tolist())
        positions = [j for item in items for j in self._find(item)]
        if len(set(positions)) < len(positions):
            raise InputError(f"{role} names a column twice; a mask must be of True and False")
        return tuple(sorted(positions) if isinstance(chosen, set | frozenset) else positions)

    def with_exposure(self, covariates: Any, exposure: Any) -> Any:
        """The covariates, and among them the one column of any exposure."""
        if exposure is None:
            return covariates
        exposed = self.positions(exposure, "exposure")
        if len(exposed) != 1:
            raise InputError("`exposure` must name one column of X")
        return sorted({*self.positions(covariates, "covariates"), *exposed})

    def groups(self, given: Any, covariates: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
        """The positions of the columns in each group, by the group's name.

        `given` is None, {name: columns}, a list of such columns, or one label for each column.
        """
        if given is None:
            return {}
        if isinstance(given, str) or not np.iterable(given):
            raise InputError("groups must be {name: columns}, or one label for each column")
        if not isinstance(given, Mapping) and all(map(pd.api.types.is_list_like, given)):
            given = {f"group {k}": members for k, members in enumerate(given)}
        if isinstance(given, Mapping):
            groups = {
                str(name): self.positions(members, f"group {name!r}")
                for name, members in given.items()
            }
        else:
            groups = self._by_label(given, covariates)
        views = {column.view for column in self.columns if column.view}
        for name, members in groups.items():
            if not members:
                raise InputError(f"group {name!r} has no column")
            if name in views:
                raise InputError(f"a group and a view are both called {name!r}")
        return groups

    def _by_label(self, labels: Any, covariates: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
        """Group the columns that have equal labels. Covariates are in no group."""
        groups = defaultdict(list)
        remedy = "; to keep rows together, use the `groups` of `fit`, or `split_by`"
        for j, label in enumerate(self._each(labels, "groups", remedy)):
            if not pd.isna(label) and j not in covariates:
                name = label if isinstance(label, str) else f"group {label}".removesuffix(".0")
                groups[str(name)].append(j)
        return {name: tuple(members) for name, members in groups.items()}

    def _each(self, values: Any, role: str, remedy: str = "") -> list[Any]:
        """Put `values`, one for each column of X, in the order of `self.columns`.

        A Series that is indexed by column names is matched by name, with None for a column that it
        omits. Anything else is matched by position.
        """
        if isinstance(values, pd.Series) and any(key in self.named for key in values.index):
            by_position = {
                j: value for key, value in values.items() for j in self.named.get(key, ())
            }
            return [by_position.get(j) for j in range(len(self.columns))]
        if np.size(values) != len(self.columns):
            raise InputError(
                f"{role} has {np.size(values)} entries for {len(self.columns)} columns{remedy}"
            )
        given = list(values)
        return [given[i] for i in np.argsort(self.order)]

    def _find(self, item: Any) -> list[int]:
        """The positions that one name, one position or one (view, name) stands for."""
        if isinstance(item, tuple):
            item = ": ".join(map(str, item))
        if isinstance(item, str) and item in self.named:
            return self.named[item]
        if not isinstance(item, str) and item in range(len(self.columns)):
            return [self.order[int(item)]]
        raise unknown("column", str(item), (column.full_name for column in self.columns[:20]))
