"""Which views, groups or features matter, how surely, and how."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from mklbench.analysis import selection as analysis
from mklbench.analysis.findings import Answer
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.fitting.model_spec import DEFAULT_PENALTY
from mklbench.harness.execution.unit import Measurements
from mklbench.harness.planning.cases import PlannedCase
from mklbench.harness.planning.planner import Trial
from mklbench.harness.planning.study import Study
from mklbench.output import text
from mklbench.output.report import selection_figures, selection_tables
from mklbench.output.report.sections import Section
from mklbench.output.terminal import Line, Shown
from mklbench.records.selection import Choice
from mklbench.studies.kind import Kind


class Select(Kind):
    """The study of `mklbench select`, which has one unit on all rows for each penalty."""

    main = "comparison"
    selects = True

    def settle(self, study: Study) -> Study:
        study = study.with_defaults(penalties=DEFAULT_PENALTY, repeats=1, rule="auto")
        study = super().settle(study)
        if (
            study.repeats != 1
            or study.split != "random"
            or study.lam_rule != "cv"
            or study.baselines
        ):
            raise InputError("`select` takes no repeats, split, lam or baselines")
        return study

    def trials(self, study: Study, planned: PlannedCase) -> list[Trial]:
        return [Trial("cv", Measurements.SELECTION)]

    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        def joined(table: Callable[[Choice], pd.DataFrame]) -> pd.DataFrame:
            return pd.concat(
                table(selection.choice).assign(dataset=dataset, penalty=penalty)
                for dataset, penalty, selection in analysis.selections(results)
            )

        if not analysis.selections(results):
            return {}
        return {
            "selection.csv": joined(analysis.blocks_table),
            "drivers.csv": joined(analysis.drivers_table),
        }

    def answers(self, results: Results) -> Iterator[Answer]:
        for found in analysis.selections(results):
            for sentence in _sentences(found.selection.choice):
                yield Answer(_title(found), sentence)

    def sections(self, results: Results) -> Iterator[Section]:
        for number, found in enumerate(analysis.selections(results), 1):
            info = results.datasets[found.dataset]
            selection = found.selection
            tables = [selection_tables.blocks(selection), selection_tables.drivers(selection)]
            usual = "the dataset's own" if info.resampling == "draws" else "the default dictionary"
            method = selection_tables.method(
                selection, results.manifest.protocol.get("kernels", usual)
            )
            evidence, *pictures = selection_figures.pictures(selection, info.target_type)
            yield Section(
                _title(found),
                f"{number}-{text.file_stem(found.dataset)}-",
                f"{_about(results, found)}. {method} {selection_tables.legend(selection)}",
                [evidence, *filter(None, tables), *pictures],
            )

    def screen(self, results: Results) -> Iterator[Shown]:
        for found in analysis.selections(results):
            selection = found.selection
            caption = f"{found.dataset}: {_about(results, found)}"
            yield replace(selection_tables.blocks(selection), caption=caption)
            yield from map(Line, _sentences(selection.choice))
            yield Line(selection_tables.legend(selection), "dim")
        yield Line("")


def _sentences(choice: Choice) -> Iterator[str]:
    yield from analysis.verdict(choice)
    yield from analysis.shared(choice)
    yield from analysis.leading_features(choice)


def _title(found: analysis.Selected) -> str:
    return f"{found.dataset}, under {found.penalty}"


def _about(results: Results, found: analysis.Selected) -> str:
    """The size of the data, the penalty and the loss, in a few words."""
    info = results.datasets[found.dataset]
    selection = found.selection
    noun = "training rows" if info.resampling == "fixed" else "rows"
    size = f"{selection.rows:,} {noun}, {len(selection.choice.blocks):,} blocks"
    return f"{size}, {found.penalty}, {info.loss} loss"


KIND = Select()
