"""What a user chooses about a report: its methods, and its tables' columns and width."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mklbench.analysis.results import Results
from mklbench.core.settings import unknown
from mklbench.output.report import latex
from mklbench.output.tables import Table


@dataclass(frozen=True)
class Look:
    """How a stored study is shown. None of it changes a result or a verdict."""

    methods: tuple[str, ...] = ()  # by label or display name; none means all
    drop_columns: tuple[str, ...] = ()
    table_width: float = latex.PAGE_WIDTH  # in points

    def shown(self, results: Results, focus: Iterable[str]) -> Results:
        """The results with only these methods, and those in focus, which all tests are about."""
        if not self.methods:
            return results
        labels = {name: label for label, name in results.manifest.display_names.items()}
        asked = [labels.get(name, name) for name in self.methods]
        for label in asked:
            if label not in results.methods:
                raise unknown("method", label, results.methods)
        return results.showing({*asked, *focus})

    def require_columns(self, tables: Iterable[Table]) -> None:
        """Raise an InputError if a column to drop is in none of these tables."""
        names = {_name(heading) for table in tables for heading in _droppable(table)}
        for asked in self.drop_columns:
            if _name(asked) not in names:
                raise unknown("column", asked, names)

    def trimmed(self, table: Table) -> Table:
        """The table without the columns to drop."""
        names = set(map(_name, self.drop_columns))
        dropped = [heading for heading in _droppable(table) if _name(heading) in names]
        return replace(table, cells=table.cells.drop(columns=dropped))


def _droppable(table: Table) -> list[str]:
    """The headings of the columns that do not name a row."""
    return list(table.cells.columns[table.keys :])


def _name(heading: str) -> str:
    """A heading as a user would type it: "sparse (AUC)" is "sparse", and "worst gap" is "gap"."""
    words = str(heading).partition(" (")[0].lower().replace("_", " ")
    return words.removeprefix("worst ")
