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
FEWEST_MEASURED = 10
MOST_MEASURED = 20
LAMS_PAST_THE_BEST = 2  # that the picture of the path shows


def measure(blocks: Blocks, side_fits: SideFits, choice: Choice, seed: int) -> Selection:
    """Add held-out scores, and the numbers for pictures, to a choice of blocks.

    The penalty's parameters are tuned with all blocks, and lam again with each set of them.
    """
    cv = CrossValidation(blocks, side_fits, seed)
    every = set(range(len(blocks)))
    whole = cv.fit(every, side_fits.variants)
    penalty = whole.best.fits[0].penalty
    # Scores are kept row by row, so that their differences get intervals.
    scores = cv.scores
    everything = scores(whole.outputs)
    baseline = scores(cv.baseline)

    leading = _leading(choice)
    records = _with_overlaps(blocks, choice)
    counts_alone, counts_as_lost = _rows_that_count(cv, choice, leading)
    for j in leading:
        alone = cv.fit([j], [penalty])
        by_itself = scores(np.where(counts_alone[j][:, None], alone.outputs, cv.baseline))
        others = every - {j}
        of_others = cv.fit(others, [penalty]).outputs if others else cv.baseline
        without = scores(np.where(counts_as_lost[j][:, None], of_others, whole.outputs))
        records[j] = records[j].but(
            alone=scores.mean(by_itself).but(limits=scores.limits),
            gain=scores.mean(scores.sign * (by_itself - baseline)),
            lost=scores.mean(scores.sign * (everything - without)),
        )
        columns = blocks.columns(j)
        if len(columns) > 1 and (records[j].selected or records[j].predicts_alone):
            records[j] = records[j].but(drivers=drivers(cv, alone.cautious, columns))

    # The pictures are of fits to all rows.
    n_lams = whole.best.place + 1 + LAMS_PAST_THE_BEST
    lams = side_fits.lams(blocks.training, penalty)[:n_lams]
    fits = list(side_fits.path(blocks.training, lams, penalty))
    best_fit = fits[whole.best.place]
    norms = np.array([blocks.norms(fit) for fit in fits])
    owners = blocks.owners(best_fit.space.kernels)
    selected_kernels = [m for m, j in enumerate(owners) if records[j].selected]
    schema = cv.data.schema
    return Selection(
        choice=choice.but(blocks=records),
        rows=len(cv.data),
        folds=len(cv.folds),
        metric=scores.name,
        everything=scores.mean(everything),
        baseline=scores.mean(baseline),
        covariates=tuple(schema.columns[j].name for j in schema.fitted_covariates),
        effects=curves.effects(blocks.training, best_fit, side_fits, selected_kernels, seed),
        path=NormPath(
            lam=lams.tolist(),
            chosen=float(best_fit.lam),
            norms={blocks.names[j]: norms[:, j].tolist() for j in leading},
        ),
        reliability=curves.reliability(blocks.training, whole.outputs),
        risk_groups=curves.by_risk(blocks.training, whole.outputs, whole.fold_of_row),
    )


def _leading(choice: Choice) -> list[int]:
    """The blocks to measure, best first: all if they are few, or else the top of the ranking."""
    count = len(choice.blocks)
    if count >= MOST_MEASURED:
        selected = sum(block.selected for block in choice.blocks)
        count = min(max(selected, FEWEST_MEASURED), MOST_MEASURED)
    return [choice.blocks.index(block) for block in choice.ranked[:count]]


def _rows_that_count(
    cv: CrossValidation, choice: Choice, leading: list[int]
) -> tuple[dict[int, Array], dict[int, Array]]:
    """Mark, for each leading block, the rows that count in its score alone and in the score lost.

    Among many blocks some lead by luck, and the same luck would score well on the same rows. So a
    fold counts a block only if, on its own training rows, the block's p is at most 1 / blocks.
    """
    count = len(choice.blocks)
    if len(leading) == count:
        every_row = dict.fromkeys(leading, np.ones(len(cv.data), dtype=bool))
        return every_row, every_row
    level = 1 / count
    tests = [ScoreTest(replace(cv.blocks, training=fold.training), level) for fold in cv.folds]

    def marks(given: list[int]) -> dict[int, Array]:
        by_fold = [test(leading, given) for test in tests]
        return {j: cv.in_folds([evidence[j].p <= level for evidence in by_fold]) for j in leading}

    selected = [j for j in leading if choice.blocks[j].selected]
    return marks([]), marks(selected)


def _with_overlaps(blocks: Blocks, choice: Choice) -> list[Block]:
    """The choice's blocks, with `p_alone` and `shares_with` filled in for the leading ones.

    A block shares with another if both predict alone, and it loses over half of its strength once
    the other is in the null model.
    """
    test = ScoreTest(blocks, ALONE / len(blocks))
    records = list(choice.blocks)
    alone = test(_leading(choice))
    for j, evidence in alone.items():
        records[j] = records[j].but(p_alone=min(len(blocks) * evidence.p, 1))
    predictive = [j for j in alone if records[j].predicts_alone]
    # beside[k][j] is the strength of block j, once block k is in the model.
    beside = {k: test.strengths([j for j in predictive if j != k], [k]) for k in predictive}
    for j in predictive:
        sharers = [k for k in predictive if k != j and beside[k][j] < alone[j].strength / 2]
        records[j] = records[j].but(shares_with=[blocks.names[k] for k in sharers])
    return records
