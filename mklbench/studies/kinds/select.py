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
from mklbench.records.selection import Choice, Selection
from mklbench.studies.kind import Kind


class Select(Kind):
    """The study of `mklbench select`, which has one unit on all rows for each penalty."""

    main = "comparison"
    selects = True

    def settle(self, study: Study) -> Study:
        study = study.with_defaults(penalties=DEFAULT_PENALTY, repeats=1, rule="auto")
        study = super().settle(study)
        sets_splits = study.repeats != 1 or study.split != "random"
        sets_lam = study.lam_rule != "cv"
        if sets_splits or sets_lam or study.baselines:
            raise InputError("`select` takes no repeats, split, lam or baselines")
        return study

    def trials(self, study: Study, planned: PlannedCase) -> list[Trial]:
        return [Trial("cv", Measurements.SELECTION)]

    def tables(self, results: Results) -> dict[str, pd.DataFrame]:
        def joined(table: Callable[[Choice], pd.DataFrame]) -> pd.DataFrame:
            """Stack the table of every selection, with columns for its dataset and penalty."""
            return pd.concat(
                table(each.selection.choice).assign(dataset=each.dataset, penalty=each.penalty)
                for each in analysis.selections(results)
            )

        if not analysis.selections(results):
            return {}
        return {
            "selection.csv": joined(analysis.blocks_table),
            "drivers.csv": joined(analysis.drivers_table),
        }

    def answers(self, results: Results) -> Iterator[Answer]:
        for selected in analysis.selections(results):
            for sentence in _details(selected.selection):
                yield Answer(selected.title, sentence)

    def opening(self, results: Results) -> Iterator[Answer]:
        for selected in analysis.selections(results):
            yield Answer(selected.title, " ".join(analysis.finding(selected)))

    def sections(self, results: Results) -> Iterator[Section]:
        for number, selected in enumerate(analysis.selections(results), 1):
            info = results.datasets[selected.dataset]
            selection = selected.selection
            tables = [selection_tables.blocks(selected), selection_tables.drivers(selection)]
            is_design = info.resampling == "draws"
            default_kernels = "the dataset's own" if is_design else "the default dictionary"
            kernels = results.manifest.protocol.get("kernels", default_kernels)
            on_method = selection_tables.method(selection, kernels)
            legend = selection_tables.legend(selection, selected.score)
            evidence, *pictures = selection_figures.pictures(selection, info.target_type)
            yield Section(
                selected.title,
                f"{number}-{text.file_stem(selected.dataset)}-",
                f"{_about(results, selected)}. {on_method} {legend}",
                [evidence, *filter(None, tables), *pictures],
                dataset=selected.dataset,
            )

    def screen(self, results: Results) -> Iterator[Shown]:
        for selected in analysis.selections(results):
            selection = selected.selection
            caption = f"{selected.dataset}: {_about(results, selected)}"
            yield replace(selection_tables.blocks(selected), caption=caption)
            yield from map(Line, _details(selection))
            yield Line(selection_tables.legend(selection, selected.score), "dim")
        yield Line("")

    def screen_last(self, results: Results) -> Iterator[Shown]:
        for selected in analysis.selections(results):
            first, *rest = analysis.finding(selected)
            yield Line(f"{selected.title}: {first}", "bold")
            yield from map(Line, rest)


def _details(selection: Selection) -> Iterator[str]:
    """Say which features drive the blocks, and whether lam was at an end of its grid."""
    yield from analysis.leading_features(selection.choice)
    yield from analysis.on_lam(selection)


def _about(results: Results, selected: analysis.Selected) -> str:
    """The size of the data, the penalty and the loss, in a few words."""
    info = results.datasets[selected.dataset]
    selection = selected.selection
    noun = "training rows" if info.resampling == "fixed" else "rows"
    size = f"{selection.rows:,} {noun}, {len(selection.choice.blocks):,} blocks"
    return f"{size}, penalty {selected.penalty}, {info.loss} loss"


KIND = Select()
