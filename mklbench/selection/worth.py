"""What the leading blocks are worth: alone, beside the others, and feature by feature."""

import numpy as np

from mklbench.records.selection import ALONE, Choice, NormPath, Selection
from mklbench.selection import curves
from mklbench.selection.blocks import Blocks
from mklbench.selection.drivers import drivers
from mklbench.selection.fitter import Fitter
from mklbench.selection.held_out import CrossValidation
from mklbench.selection.score_test import ScoreTest

# Each block that is measured costs two cross-validations, so of many, only the leading ones are.
LEADING, MOST = 10, 20


def measure(blocks: Blocks, fitter: Fitter, choice: Choice, seed: int) -> Selection:
    cv, every, found = (
        CrossValidation(blocks, fitter, seed),
        range(len(blocks)),
        list(choice.blocks),
    )
    selected = [j for j in every if found[j].selected]
    count = MOST if len(blocks) < MOST else min(max(len(selected), LEADING), MOST)
    leading = [found.index(block) for block in choice.ranked[:count]]
    whole, baseline = cv.fit(every), cv.scores(cv.baseline())
    everything, test = cv.scores(whole.outputs), ScoreTest(blocks)
    evidence = {j: test(j) for j in leading}
    telling = [j for j in leading if len(blocks) * evidence[j].p <= ALONE]
    for j in leading:
        alone, others = cv.fit([j]), set(every) - {j}
        own = cv.scores(alone.outputs)
        without = cv.scores(cv.fit(others).outputs) if others else baseline
        rivals = [k for k in telling if k != j and j in telling]
        sharing = [k for k in rivals if test(j, [k]).excess < evidence[j].excess / 2]
        columns = blocks.columns(j)
        found[j] = found[j].but(
            p_alone=min(len(blocks) * evidence[j].p, 1),
            shares_with=[blocks.names[k] for k in sharing],
            alone=cv.mean(own),
            gain=cv.mean(own - baseline),
            lost=cv.mean(everything - without),
            drivers=drivers(cv, alone, columns)
            if len(columns) > 1 and j in selected + telling
            else {},
        )
    fits = list(fitter.path(blocks.training, whole.lams))
    fit, norms = fits[list(whole.lams).index(whole.lam)], np.array([*map(blocks.norms, fits)])
    kernels = np.flatnonzero(np.isin(blocks.owners(fit.space.kernels), selected)).tolist()
    return Selection(
        choice=choice.but(blocks=found),
        rows=len(cv.data),
        metric=cv.metric,
        everything=cv.mean(everything),
        baseline=cv.mean(baseline),
        effects=curves.effects(blocks.training, fit, fitter, kernels, seed),
        path=NormPath(
            lam=whole.lams.tolist(),
            chosen=whole.lam,
            norms={blocks.names[j]: norms[:, j].tolist() for j in leading},
        ),
        reliability=curves.reliability(blocks.training, whole.outputs),
    )
