"""Units that select blocks: on all rows of a dataset, or as a rule to score on a design."""

import numpy as np

from mklbench.core.errors import UnsupportedError
from mklbench.data.dataset import Dataset
from mklbench.fitting.resources.clock import Stopwatch
from mklbench.harness.execution.repeat import DECOYS, TRAIN, Repeat
from mklbench.harness.execution.unit import Case, Unit, WorkerPayload
from mklbench.harness.measuring.decoys import seen_alone
from mklbench.harness.planning.designs import Design
from mklbench.records.columns import Decoyed, Discoveries, Effort, Measured
from mklbench.records.details import Details
from mklbench.records.record import Record
from mklbench.records.selection import Choice
from mklbench.selection.blocks import Blocks
from mklbench.selection.rules import choose
from mklbench.selection.side_fits import SideFits
from mklbench.selection.worth import measure


def on_all_rows(payload: WorkerPayload, unit: Unit) -> Record:
    """Select on all rows of the unit's dataset but those of a fixed test set, which stay unseen."""
    case = payload.cases[unit.dataset]
    seed = payload.protocol.seed
    penalised = payload.study_methods[unit.method].method.penalised()
    if penalised is None:
        raise UnsupportedError("only a penalty can select")
    data = _seen_data(case.source, seed)
    if case.decoys:
        data = case.decoys.added_to(data, np.random.default_rng([seed, 0, DECOYS]))
    with Stopwatch() as watch:
        blocks = Blocks.of(data, case.model_spec)
        side_fits = SideFits.on(blocks.training, *penalised)
        choice = choose(blocks, side_fits, payload.protocol, seed)
        selection = measure(blocks, side_fits, choice, seed)
    measured = Measured(
        decoyed=_decoys_selected(case, blocks, choice),
        discoveries=_discoveries(case, blocks, choice),
        effort=Effort(seconds=watch.seconds, fit_seconds=watch.seconds, parameters=""),
    )
    return unit.record(payload, "ok", "").but(
        remarks=_remarks(side_fits),
        scores={selection.metric: selection.everything.value},
        measured=measured,
        details=Details(selection=selection),
    )


def with_discoveries(record: Record, payload: WorkerPayload, unit: Unit, repeat: Repeat) -> Record:
    """Add to a record what the study's rule selects on the repeat's rows, if the method can."""
    penalised = payload.study_methods[unit.method].method.penalised()
    if penalised is None:
        return record
    blocks = Blocks.of(repeat.training.data, repeat.case.model_spec)
    side_fits = SideFits.on(blocks.training, *penalised)
    choice = choose(blocks, side_fits, payload.protocol, repeat.seed)
    return record.but(
        measured=record.measured.but(discoveries=_discoveries(repeat.case, blocks, choice)),
        remarks={**record.remarks, **_remarks(side_fits)},
    )


def _seen_data(source: Dataset | Design, seed: int) -> Dataset:
    """A design's first draw, or a dataset without its fixed test rows."""
    if isinstance(source, Design):
        return source.draw(source.n, np.random.default_rng([seed, 0, TRAIN, source.n]))
    return source if source.is_test is None else source.take(np.flatnonzero(~source.is_test))


def _remarks(side_fits: SideFits) -> dict[str, str]:
    return {"selection": side_fits.shortfall} if side_fits.shortfall else {}


def _decoys_selected(case: Case, blocks: Blocks, choice: Choice) -> Decoyed | None:
    """Count the decoys among the selected blocks, or return None if the data has none."""
    if not case.decoys:
        return None
    selected = [j for j, block in enumerate(choice.blocks) if block.selected]
    return Decoyed(decoys_kept=len(seen_alone(case.decoys, blocks.kernels(selected))))


def _discoveries(case: Case, blocks: Blocks, choice: Choice) -> Discoveries | None:
    """Score a choice against a design's truth, or return None if the truth is not known.

    A block is true if any of its kernels is.
    """
    if not (case.design and case.knows_support):
        return None
    true_blocks = blocks.owners(case.model_spec.kernels)[case.design.support()]
    is_true = np.isin(np.arange(len(blocks)), true_blocks)
    is_selected = np.array([block.selected for block in choice.blocks])
    n_false = int(np.count_nonzero(is_selected & ~is_true))
    n_found = int(np.count_nonzero(is_selected & is_true))
    return Discoveries(
        rule_false=n_false,
        rule_bound=choice.bound,
        rule_fdr=n_false / max(n_false + n_found, 1),
        rule_power=n_found / max(int(np.count_nonzero(is_true)), 1),
    )
