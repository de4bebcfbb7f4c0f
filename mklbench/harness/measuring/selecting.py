"""Units that select blocks: on all rows of a dataset, or as a rule to score on a design."""

import numpy as np

from mklbench.core.errors import UnsupportedError
from mklbench.data.dataset import Dataset
from mklbench.fitting.methods.tuned_penalty import TunedPenalty
from mklbench.fitting.resources.clock import Stopwatch
from mklbench.harness.execution.repeat import TRAIN, Repeat
from mklbench.harness.execution.unit import Case, Unit, WorkerPayload
from mklbench.harness.planning.designs import Design
from mklbench.records.columns import Discoveries, Effort, Measured
from mklbench.records.details import Details
from mklbench.records.record import Record
from mklbench.records.selection import Choice
from mklbench.selection.blocks import Blocks
from mklbench.selection.rules import choose
from mklbench.selection.side_fits import SideFits
from mklbench.selection.worth import measure


def on_all_rows(payload: WorkerPayload, unit: Unit) -> Record:
    """Select on all rows of the unit's dataset but those of a fixed test set, which stay unseen."""
    case, method, seed = (
        payload.cases[unit.dataset],
        payload.study_methods[unit.method].method,
        payload.protocol.seed,
    )
    if not isinstance(method, TunedPenalty):
        raise UnsupportedError("only a penalty can select")
    with Stopwatch() as watch:
        blocks = Blocks.of(_rows(case.source, seed), case.model_spec)
        fitter = SideFits.on(blocks.training, method.penalty, method.solvers)
        choice = choose(blocks, fitter, payload.protocol, seed)
        selection = measure(blocks, fitter, choice, seed)
    measured = Measured(
        discoveries=_discoveries(case, blocks, choice),
        effort=Effort(seconds=watch.seconds, fit_seconds=watch.seconds, parameters=""),
    )
    return unit.record(payload, "ok", "").but(
        remarks=_remarks(fitter),
        scores={selection.metric: selection.everything.value},
        measured=measured,
        details=Details(selection=selection),
    )


def _rows(source: Dataset | Design, seed: int) -> Dataset:
    if isinstance(source, Design):
        return source.draw(source.n, np.random.default_rng([seed, 0, TRAIN, source.n]))
    return source if source.is_test is None else source.take(np.flatnonzero(~source.is_test))


def with_discoveries(record: Record, payload: WorkerPayload, unit: Unit, rows: Repeat) -> Record:
    if not isinstance(method := payload.study_methods[unit.method].method, TunedPenalty):
        return record
    blocks = Blocks.of(rows.training.data, rows.case.model_spec)
    fitter = SideFits.on(blocks.training, method.penalty, method.solvers)
    found = _discoveries(rows.case, blocks, choose(blocks, fitter, payload.protocol, rows.seed))
    return record.but(
        measured=record.measured.but(discoveries=found),
        remarks={**record.remarks, **_remarks(fitter)},
    )


def _remarks(fitter: SideFits) -> dict[str, str]:
    return {"selection": fitter.shortfall} if fitter.shortfall else {}


def _discoveries(case: Case, blocks: Blocks, choice: Choice) -> Discoveries | None:
    """A block is true if any of its kernels is."""
    if not (case.design and case.knows_support):
        return None
    true = np.isin(
        np.arange(len(blocks)), blocks.owners(case.model_spec.kernels)[case.design.support()]
    )
    selected = np.array([block.selected for block in choice.blocks])
    false = int(np.sum(selected & ~true))
    return Discoveries(
        rule_false=false,
        rule_bound=choice.bound,
        rule_fdr=false / max(selected.sum(), 1),
        rule_power=np.sum(selected & true) / max(true.sum(), 1),
    )
