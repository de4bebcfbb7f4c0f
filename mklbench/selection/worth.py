"""What the leading blocks are worth: alone, beside the others, and feature by feature."""

import numpy as np

from mklbench.records.selection import Block, Choice, NormPath, Selection
from mklbench.selection import curves
from mklbench.selection.blocks import Blocks
from mklbench.selection.drivers import drivers
from mklbench.selection.fitter import Fitter
from mklbench.selection.held_out import CrossValidation
from mklbench.selection.score_test import ScoreTest

# Each block that is measured costs two cross-validations, so of many, only the leading ones are.
LEADING, MOST = 10, 20


def measure(blocks: Blocks, fitter: Fitter, choice: Choice, seed: int) -> Selection:
    """The penalty's parameters are tuned with all blocks, and lam again with each set of them."""
    cv, every = CrossValidation(blocks, fitter, seed), range(len(blocks))
    whole = cv.fit(every, fitter.variants)
    penalty = whole.best.fits[0].penalty
    everything, baseline = cv.scores(whole.outputs), cv.scores(cv.baseline())
    leading, found = _leading(choice), _with_overlaps(blocks, choice)
    for j in leading:
        alone, others = cv.fit([j], [penalty]), set(every) - {j}
        own = cv.scores(alone.outputs)
        without = cv.scores(cv.fit(others, [penalty]).outputs) if others else baseline
        found[j] = found[j].but(
            alone=cv.mean(own).but(limits=(0 if cv.data.classes else None, 1)),
            gain=cv.mean(own - baseline),
            lost=cv.mean(everything - without),
        )
        if len(columns := blocks.columns(j)) > 1 and (found[j].selected or found[j].predicts_alone):
            found[j] = found[j].but(drivers=drivers(cv, alone.cautious, columns))
    lams = fitter.lams(blocks.training, penalty)[: whole.best.place + 3]
    fits = list(fitter.path(blocks.training, lams, penalty))
    fit, norms = fits[whole.best.place], np.array([*map(blocks.norms, fits)])
    selected = [m for m, j in enumerate(blocks.owners(fit.space.kernels)) if found[j].selected]
    return Selection(
        choice=choice.but(blocks=found),
        rows=len(cv.data),
        folds=len(cv.folds),
        metric=cv.metric,
        everything=cv.mean(everything),
        baseline=cv.mean(baseline),
        effects=curves.effects(blocks.training, fit, fitter, selected, seed),
        path=NormPath(
            lam=lams.tolist(),
            chosen=float(fit.lam),
            norms={blocks.names[j]: norms[:, j].tolist() for j in leading},
        ),
        reliability=curves.reliability(blocks.training, whole.outputs),
    )


def _leading(choice: Choice) -> list[int]:
    selected = sum(block.selected for block in choice.blocks)
    count = MOST if len(choice.blocks) < MOST else min(max(selected, LEADING), MOST)
    return [choice.blocks.index(block) for block in choice.ranked[:count]]


def _with_overlaps(blocks: Blocks, choice: Choice) -> list[Block]:
    """Which of the leading blocks predict alone, and which others take most of that away."""
    test, found = ScoreTest(blocks), list(choice.blocks)
    evidence = {j: test(j) for j in _leading(choice)}
    for j, own in evidence.items():
        found[j] = found[j].but(p_alone=min(len(blocks) * own.p, 1))
    telling = [j for j in evidence if found[j].predicts_alone]
    for j in telling:
        rivals = [k for k in telling if k != j and test(j, [k]).excess < evidence[j].excess / 2]
        found[j] = found[j].but(shares_with=[blocks.names[k] for k in rivals])
    return found
