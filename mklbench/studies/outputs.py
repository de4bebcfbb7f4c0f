"""Everything that is made from a study's records: its files, and what the terminal shows."""

from rich.console import Console

from mklbench.analysis.predictions import predictions
from mklbench.analysis.results import Results
from mklbench.output import terminal
from mklbench.output.report import report_files
from mklbench.output.text import to_csv
from mklbench.studies.kind import kind_named


def write(results: Results, pdf: bool = False) -> None:
    kind = kind_named(results.manifest.kind)
    tables = {"results.csv": results.rows, **kind.tables(results)}
    numbers: dict[str, str | bytes] = {name: to_csv(table) for name, table in tables.items()}
    if (predicted := predictions(results)) is not None:
        numbers["predictions.parquet"] = predicted.to_parquet(index=False)
    results.store.export(numbers)  # first, so that no fault in a figure withholds them
    report = report_files(results, kind.answers(results), list(kind.sections(results)), pdf)
    results.store.export(report)
    results.store.prune([*numbers, *report])


def show(results: Results) -> None:
    shown = [*kind_named(results.manifest.kind).screen(results), *terminal.closing(results)]
    terminal.show(Console(highlight=False), shown)
