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
from mklbench.harness.planning.cases import Planned
from mklbench.harness.planning.planner import Trial
from mklbench.harness.planning.study import Study
from mklbench.output import text
from mklbench.output.report import selection_figures, selection_tables
from mklbench.output.report.sections import Section
from mklbench.output.terminal import Line, Shown
from mklbench.records.selection import Choice
from mklbench.studies.kind import Kind


class Select(Kind):
    main = "comparison"
    selects = True

    def settle(self, study: Study) -> Study:
        usual = {"penalties": DEFAULT_PENALTY, "repeats": 1, "rule": "auto"}
        study = super().settle(study.but(**usual | study.given))
        if (study.repeats, study.split, study.lam_rule) != (1, "random", "cv") or study.baselines:
            raise InputError("`select` takes no repeats, split, lam or baselines")
        return study

    def trials(self, study: Study, planned: Planned) -> list[Trial]:
        return [Trial("cv", Measurements.SELECTION)]

    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        def joined(table: Callable[[Choice], pd.DataFrame]) -> pd.DataFrame:
            return pd.concat(
                table(selection.choice).assign(dataset=dataset, penalty=penalty)
                for dataset, penalty, selection in analysis.selections(results)
            )

        made = {"selection.csv": analysis.blocks_table, "drivers.csv": analysis.drivers_table}
        return {name: joined(made[name]) for name in made if analysis.selections(results)}

    def answers(self, results: Results) -> Iterator[Answer]:
        for found in analysis.selections(results):
            choice = found.selection.choice
            for sentences in (analysis.verdict, analysis.shared, analysis.leading_features):
                yield from (Answer(_title(found), each) for each in sentences(choice))

    def sections(self, results: Results) -> Iterator[Section]:
        for number, found in enumerate(analysis.selections(results), 1):
            info, selection = results.datasets[found.dataset], found.selection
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
            selection, choice = found.selection, found.selection.choice
            caption = f"{found.dataset}: {_about(results, found)}"
            yield replace(selection_tables.blocks(selection), caption=caption)
            for sentences in (analysis.verdict, analysis.shared, analysis.leading_features):
                yield from map(Line, sentences(choice))
            yield Line(selection_tables.legend(selection), "dim")
        yield Line("")


def _title(found: analysis.Selected) -> str:
    return f"{found.dataset}, under {found.penalty}"


def _about(results: Results, found: analysis.Selected) -> str:
    info, selection = results.datasets[found.dataset], found.selection
    rows = f"{selection.rows:,} {'training ' * (info.resampling == 'fixed')}rows"
    return f"{rows}, {len(selection.choice.blocks):,} blocks, {found.penalty}, {info.loss} loss"


KIND = Select()
