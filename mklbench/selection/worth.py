"""What the leading blocks are worth: alone, beside the others, and feature by feature."""

from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.records.selection import ALONE, Block, Choice, NormPath, Selection
from mklbench.selection import curves
from mklbench.selection.blocks import Blocks
from mklbench.selection.drivers import drivers
from mklbench.selection.held_out import CrossValidation
from mklbench.selection.score_test import ScoreTest
from mklbench.selection.side_fits import SideFits

# Each block that is measured costs two cross-validations, so of many, only the leading ones are.
LEADING, MOST = 10, 20


def measure(blocks: Blocks, side_fits: SideFits, choice: Choice, seed: int) -> Selection:
    """The penalty's parameters are tuned with all blocks, and lam again with each set of them."""
    cv, every = CrossValidation(blocks, side_fits, seed), range(len(blocks))
    whole = cv.fit(every, side_fits.variants)
    penalty = whole.best.fits[0].penalty
    everything, baseline = cv.scores(whole.outputs), cv.scores(cv.baseline())
    leading, found = _leading(choice), _with_overlaps(blocks, choice)
    shown_alone, shown_added = _shown_in_folds(cv, choice, leading)
    for j in leading:
        alone, others = cv.fit([j], [penalty]), set(every) - {j}
        own = np.where(shown_alone[j], cv.scores(alone.outputs), baseline)
        without = cv.scores(cv.fit(others, [penalty]).outputs) if others else baseline
        found[j] = found[j].but(
            alone=cv.mean(own).but(limits=(0 if cv.data.classes else None, 1)),
            gain=cv.mean(own - baseline),
            lost=cv.mean(shown_added[j] * (everything - without)),
        )
        if len(columns := blocks.columns(j)) > 1 and (found[j].selected or found[j].predicts_alone):
            found[j] = found[j].but(drivers=drivers(cv, alone.cautious, columns))
    lams = side_fits.lams(blocks.training, penalty)[: whole.best.place + 3]
    fits = list(side_fits.path(blocks.training, lams, penalty))
    fit, norms = fits[whole.best.place], np.array([*map(blocks.norms, fits)])
    selected = [m for m, j in enumerate(blocks.owners(fit.space.kernels)) if found[j].selected]
    return Selection(
        choice=choice.but(blocks=found),
        rows=len(cv.data),
        folds=len(cv.folds),
        metric=cv.metric,
        everything=cv.mean(everything),
        baseline=cv.mean(baseline),
        effects=curves.effects(blocks.training, fit, side_fits, selected, seed),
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


def _shown_in_folds(
    cv: CrossValidation, choice: Choice, leading: list[int]
) -> tuple[dict[int, Array], dict[int, Array]]:
    """For each leading block, (n,) the rows that count towards its score alone, and its loss.

    Among many blocks some lead by luck, and the same luck would score well on the same rows. So a
    fold counts a block only if its own training rows show it beyond the luck of so many.
    """
    count = len(choice.blocks)
    if len(leading) == count:
        every_row = dict.fromkeys(leading, np.ones(len(cv.data), dtype=bool))
        return every_row, every_row
    selected = [j for j in leading if choice.blocks[j].selected]
    tests = [ScoreTest(replace(cv.blocks, training=f.training), 1 / count) for f in cv.folds]

    def shown(given: list[int]) -> dict[int, Array]:
        passed = [[own.p <= test.level for own in test(leading, given).values()] for test in tests]
        return dict(zip(leading, map(cv.in_folds, zip(*passed))))

    return shown([]), shown(selected)


def _with_overlaps(blocks: Blocks, choice: Choice) -> list[Block]:
    """Which of the leading blocks predict alone, and which others take most of that away."""
    test, found = ScoreTest(blocks, ALONE / len(blocks)), list(choice.blocks)
    evidence = test(_leading(choice))
    for j, own in evidence.items():
        found[j] = found[j].but(p_alone=min(len(blocks) * own.p, 1))
    telling = [j for j in evidence if found[j].predicts_alone]
    beside = {k: test.statistics([j for j in telling if j != k], [k]) for k in telling}
    for j in telling:
        rivals = [k for k in telling if k != j and beside[k][j] < evidence[j].statistic / 2]
        found[j] = found[j].but(shares_with=[blocks.names[k] for k in rivals])
    return found
