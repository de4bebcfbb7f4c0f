"""Everything that is made from a study's records: its files, and what the terminal shows."""

from contextlib import suppress

from rich.console import Console

from mklbench.analysis import findings
from mklbench.analysis.predictions import predictions
from mklbench.analysis.results import Results
from mklbench.output import terminal
from mklbench.output.report.look import Look
from mklbench.output.report.page import report_files
from mklbench.output.text import to_csv
from mklbench.studies.kind import kind_named

PREDICTIONS = "predictions.parquet"


def write(results: Results, pdf: bool = False, look: Look | None = None) -> None:
    """Write the study's tables and its report into its folder, in place of any earlier ones.

    The CSV files beside the report have every method, whatever the `look`.
    """
    look = look or Look()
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

    displayed = shown(results, look).displayed()
    sections = list(kind.sections(displayed))
    on_hidden = [findings.Answer("", sentence) for sentence in findings.on_hidden(displayed)]
    opening = [*kind.opening(displayed), *on_hidden]
    report = report_files(displayed, opening, kind.answers(displayed), sections, pdf, look)
    report |= kind.pages(displayed)
    results.store.export(report)
    results.store.prune([*data_files, *spared, *report])


def shown(results: Results, look: Look) -> Results:
    """The results with only the methods that the look picks."""
    return look.shown(results, kind_named(results.manifest.kind).focus(results))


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
    items = [*kind.screen(results), *terminal.closing(results), *kind.screen_last(results)]
    items += map(terminal.Line, findings.on_hidden(results))
    terminal.show(_Screen(highlight=False), items)


def show(results: Results) -> None:
    """Print all that a run of the study printed."""
    show_early(results)
    show_rest(results)
