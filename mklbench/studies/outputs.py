"""Everything that is made from a study's records: its files, and what the terminal shows."""

from contextlib import suppress

from rich.console import Console

from mklbench.analysis.predictions import predictions
from mklbench.analysis.results import Results
from mklbench.output import terminal
from mklbench.output.report.page import report_files
from mklbench.output.text import to_csv
from mklbench.studies.kind import kind_named

PREDICTIONS = "predictions.parquet"


def write(results: Results, pdf: bool = False) -> None:
    """Write the study's tables and its report into its folder, in place of any earlier ones."""
    kind = kind_named(results.manifest.kind)
    tables = {"results.csv": results.rows, **kind.tables(results)}
    data_files: dict[str, str | bytes] = {name: to_csv(table) for name, table in tables.items()}
    spared = []
    if not results.damaged:
        predicted = predictions(results)
        if predicted is not None:
            data_files[PREDICTIONS] = predicted.to_parquet(index=False)
    elif PREDICTIONS in results.store.exported():
        spared.append(PREDICTIONS)  # it may hold the only copy of a damaged unit's predictions
    results.store.export(data_files)  # first, so that no fault in a figure withholds them

    displayed = results.displayed()
    sections = list(kind.sections(displayed))
    report = report_files(
        displayed, kind.opening(displayed), kind.answers(displayed), sections, pdf
    )
    report |= kind.pages(displayed)
    results.store.export(report)
    results.store.prune([*data_files, *spared, *report])


class _Screen(Console):
    """A console that ignores a broken pipe, so that piping into `head` stops no study."""

    def on_broken_pipe(self) -> None:
        with suppress(SystemExit):
            super().on_broken_pipe()


def show_early(results: Results) -> None:
    """Print what the kind shows of each dataset alone."""
    terminal.show(_Screen(highlight=False), kind_named(results.manifest.kind).screen_early(results))


def show_rest(results: Results) -> None:
    """Print what the kind shows of the whole study, any notes and problems, and its last words."""
    kind = kind_named(results.manifest.kind)
    shown = [*kind.screen(results), *terminal.closing(results), *kind.screen_last(results)]
    terminal.show(_Screen(highlight=False), shown)


def show(results: Results) -> None:
    """Print all that a run of the study printed."""
    show_early(results)
    show_rest(results)
