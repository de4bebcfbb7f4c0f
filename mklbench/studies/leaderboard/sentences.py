"""What a leaderboard shows, in sentences."""

import math
from collections.abc import Iterator

from mklbench.analysis.across import Duel, fewest_for_a_verdict, size
from mklbench.analysis.findings import Answer, listed
from mklbench.core.wording import count
from mklbench.records.board import Question
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.standings import Leaderboard
from mklbench.studies.leaderboard.units import agree

# The topics of the answers, beside the names of the methods in focus.
BOARD = "The board"
VERDICTS = "Verdicts"
RELATIONS = {
    "ahead": "clearly ahead of",
    "behind": "clearly behind",
    "undecided": "undecided against",
}
MOST_LEADERS = 3  # that the opening names
HOW_SURE = (
    "A method's verdicts against all its rivals are 95% sure together. A better rank alone is no "
    "verdict, and undecided does not mean equal."
)
USUAL_AGREEMENT = 0.9  # the share of refits that give their stored scores, on a like installation


def answers(leaderboard: Leaderboard) -> Iterator[Answer]:
    """All the sentences, each under its topic."""
    for sentence in (*_coverage(leaderboard), *_age(leaderboard), *_drift(leaderboard)):
        yield Answer(BOARD, sentence)
    if leaderboard.rows.empty:
        return
    for sentence in _failures(leaderboard):
        yield Answer(BOARD, sentence)
    for method in leaderboard.focus:
        for sentence in _placing(leaderboard, method):
            yield Answer(method, sentence)
    for question in leaderboard.board.questions:
        sentences = list(_answer(leaderboard, question))
        if sentences:
            yield Answer(VERDICTS, " ".join([question.title, *sentences]))


def opening(leaderboard: Leaderboard) -> Iterator[Answer]:
    """Who ranks first, the answer to the board's first question, and where its focus stands."""
    if leaderboard.rows.empty:
        return
    ranks = leaderboard.overall
    best = ranks.summary["mean_rank"][:MOST_LEADERS]
    first = listed([f"{method} ({rank:.1f})" for method, rank in best.items()])
    scope = f"{len(ranks.methods)} methods on {count(len(ranks.datasets), 'dataset')}"
    yield Answer(BOARD, f"The best mean ranks of {scope}: {first}.")
    if leaderboard.board.stale:
        yield Answer("Version", " ".join(_age(leaderboard)))
    for question in leaderboard.board.questions[:1]:
        answer = next(_answer(leaderboard, question), None)
        if answer:
            yield Answer(VERDICTS, f"{question.title} {answer}")
    for method in leaderboard.focus:
        yield Answer(method, " ".join(_placing(leaderboard, method)))
    yield Answer("", HOW_SURE)


def on_left_out(labels: list[str]) -> str:
    """Name the board's methods that a study does not rank, and say how to add them."""
    return (
        f"Left out, for want of stored results under today's defaults: {listed(labels)}. Add any "
        "of them to --penalties to fit it too, or `all` for every one."
    )


def _coverage(leaderboard: Leaderboard) -> Iterator[str]:
    """Say which methods are ranked on which datasets, and why not the others."""
    board = leaderboard.board
    ranked = leaderboard.overall.datasets
    scope = count(len(ranked), "dataset")
    methods = len(leaderboard.shown or leaderboard.methods)
    yield f"{methods} methods are ranked on {scope}, with {board.repeats} splits of each."
    left_out = [label for label in board.methods if label not in leaderboard.names]
    if left_out:
        yield on_left_out(left_out)
    absent = [name for name in board.unfinished if name not in ranked]
    if absent:
        yield f"The board does not hold {len(absent)} of its datasets yet: {listed(absent)}."
    incomplete = [name for name in leaderboard.datasets if name not in ranked]
    if incomplete:
        yield f"Left out, since some results are missing: {listed(incomplete)}."
    not_asked = set(board.suite) - {*board.unfinished, *leaderboard.datasets}
    if not_asked:
        yield f"This study leaves out {len(not_asked)} of the board's {len(board.suite)} datasets."
    sizes = {name: len(ranks.datasets) for name, ranks in leaderboard.apart.items()}
    if sizes:
        groups = listed([f"{name} ({n_datasets})" for name, n_datasets in sizes.items()])
        yield f"These groups of datasets, which may overlap, are also ranked separately: {groups}."
    for name in leaderboard.by_part:
        if set(board.parts[name]).isdisjoint(board.marked):
            yield f"The {name} datasets played no part in choosing the defaults."


def _age(leaderboard: Leaderboard) -> Iterator[str]:
    """Say where the stored results come from, and whether they still hold."""
    board = leaderboard.board
    if not leaderboard.rows.empty and leaderboard.rows["stored"].any():
        yield f"The stored results were made by mklbench {listed(list(board.made_by))}."
    if board.stale:
        yield (
            f"Today's defaults differ, so {len(board.stale)} of the {len(leaderboard.methods)} "
            "methods must be fitted again before a new one is compared with them."
        )


def _drift(leaderboard: Leaderboard) -> Iterator[str]:
    """Say how often the units that are both stored and fitted here have the same scores."""
    agreements = [
        agree(record, leaderboard.stored[slot])
        for slot, record in leaderboard.fitted.items()
        if slot in leaderboard.stored
    ]
    if not agreements:
        return
    agreeing = agreements.count(True)
    sentence = (
        f"{leaderboard.reference} was fitted again here, and gave its stored scores in "
        f"{agreeing} of {len(agreements)} units."
    )
    if agreeing / len(agreements) < USUAL_AGREEMENT:
        sentence += " So this installation does not fit quite as the board's did."
    yield sentence


def _failures(leaderboard: Leaderboard) -> Iterator[str]:
    """Say which methods failed on how many datasets, if any did."""
    failures = leaderboard.overall.summary["failed"]
    failed = [f"{method} on {count(n, 'dataset')}" for method, n in failures.items() if n]
    if failed:
        yield f"Ranked last where a split failed or was skipped: {listed(failed)}."


def too_few(ranks: Ranks) -> str:
    """That a method's duels with all its rivals cannot be decided on these datasets."""
    rivals = count(len(ranks.whole.methods) - 1, "rival")
    return (
        f"Too few datasets: a verdict against {rivals} takes at least {ranks.needs}, even for a "
        "method that wins on all"
    )


def _placing(leaderboard: Leaderboard, method: str) -> Iterator[str]:
    """Say where one method ranks, and which rivals it is clearly ahead of or behind."""
    ranks = leaderboard.overall
    standing = ranks.summary.loc[method]
    place = f"{ranks.place(method)} of {len(ranks.methods)}"
    if ranks.tested:
        place += f" ({ranks.whole.place(method)} of all {len(ranks.whole.methods)})"
    mean_rank = f"{standing['mean_rank']:.1f}"
    if standing["rank_low"] > 0:  # it is NaN on too few datasets
        mean_rank += f" [{standing['rank_low']:.1f}, {standing['rank_high']:.1f}]"
    yield f"{method} is in place {place}, with a mean rank of {mean_rank}."
    if standing["failed"]:
        failed = count(int(standing["failed"]), "dataset")
        yield f"It failed or skipped {failed}, and ranks last on those."
    duels = ranks.against_all(method)
    if not duels:
        return
    if not ranks.can_decide:
        yield f"{too_few(ranks)}."
        return
    phrases = _by_verdict({duel.second: duel for duel in duels})
    clauses = [f"{RELATIONS[verdict]} {phrase}" for verdict, phrase in phrases.items()]
    yield f"Against {count(len(duels), 'rival')}, it is {'; '.join(clauses)}."


def _answer(leaderboard: Leaderboard, question: Question) -> Iterator[str]:
    """Answer one of the board's questions, if the study has its methods and any of its datasets."""
    names = leaderboard.names
    ranks = leaderboard.overall.on(question.datasets) if question.datasets else leaderboard.overall
    has_methods = names.keys() >= {question.rival, *question.methods}
    if not (ranks.datasets and has_methods):
        return
    rival = names[question.rival]
    asked = [names[label] for label in question.methods]
    if not asked:  # a question that names no methods is about every penalty
        asked = [name for name in ranks.best_first if leaderboard.methods[name].role == "penalty"]
    family = [(name, rival) for name in asked if name != rival]
    duels = ranks.duels(family)
    if not duels:
        return
    best = duels[0]
    scope = f"On {count(len(ranks.datasets), 'dataset')}"
    counts = f"wins {best.wins}, ties {best.ties} and loses {best.losses}"
    tally = f"{counts}, with {size(best)} at the median"
    fewest = fewest_for_a_verdict(len(family))
    if len(ranks.datasets) < fewest:
        caveat = f"A verdict takes at least {fewest} datasets."
        yield f"{scope}, against {rival}, {best.first} {tally}. {caveat}"
        return
    if len(duels) == 1:
        relation = RELATIONS[best.verdict]
        yield f"{scope}, {best.first} is {relation} {rival}: it {tally} (p = {best.p_holm:.2g})."
        return
    phrases = _by_verdict({duel.first: duel for duel in duels})
    sentence = f"{scope}, none of {len(duels)} penalties is shown to beat {rival}."
    if "ahead" in phrases:
        sentence = f"{scope}, of {len(duels)} penalties, {rival} is beaten by {phrases['ahead']}."
    if "behind" in phrases:
        sentence += f" Clearly behind it: {phrases['behind']}."
    yield sentence
    yield (
        f"The best ranked, {best.first}, {tally} (p = {best.p:.2g}; {best.p_holm:.2g} after "
        "Holm's correction)."
    )


def _by_verdict(duels: dict[str, Duel]) -> dict[str, str]:
    """A phrase for each verdict that occurs: the names that have it, or the number undecided.

    `duels` are keyed by the name to list. Sizes are on the median dataset.
    """
    phrases = {}
    for verdict in RELATIONS:
        names = [name for name, duel in duels.items() if duel.verdict == verdict]
        if not names:
            continue
        least = min(abs(duels[name].error_saved) for name in names)
        if verdict == "undecided":
            phrases[verdict] = "all" if len(names) == len(duels) else f"the other {len(names)}"
        elif math.isinf(least):  # a method that fails on most datasets has no size
            phrases[verdict] = listed(names)
        else:
            by = "by" if len(names) == 1 else "the nearest by"
            phrases[verdict] = f"{listed(names)} ({by} {least:.1%} in error)"
    return phrases
