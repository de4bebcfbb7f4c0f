"""What a leaderboard shows, in sentences."""

import math
from collections.abc import Iterator, Sequence

from mklbench.analysis.across import Duel, in_words
from mklbench.analysis.comparison import MARGIN
from mklbench.analysis.findings import Answer, listed, some
from mklbench.core.wording import count
from mklbench.records.board import ERROR, Track
from mklbench.studies.leaderboard import verdicts
from mklbench.studies.leaderboard.early_boards import MADE_BY
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.standings import Leaderboard
from mklbench.studies.leaderboard.units import agree
from mklbench.studies.leaderboard.verdicts import Advice, Finding, Lead

# The topics of the answers, beside the names of the tracks and of the methods in focus.
BOARD = "The board"
VERDICTS = "Verdicts"
RELATIONS = {
    "ahead": "clearly ahead of",
    "behind": "clearly behind",
    "undecided": "undecided against",
}
NOT_SETTLED = "Not settled."  # opens an answer that changes under a check
MOST_NAMED = 3  # of the methods that keep the fewest decoys
HOW_SURE = (
    "The verdicts on one question are 95% sure together. So are those on one method against all "
    "its rivals, which is a harder test. A better rank alone is no verdict, and undecided does not "
    "mean equal. A difference in error is that on the median dataset."
)
USUAL_AGREEMENT = 0.9  # the share of refits that give their stored scores, on a like installation


def answers(leaderboard: Leaderboard) -> Iterator[Answer]:
    """All the sentences, each under its topic. Those on any entrants come first."""
    if leaderboard.entrants:
        yield from on_focus(leaderboard)
    on_board = _coverage, _on_gaps, _on_scores, _age, _drift, _failures
    for sentence in (sentence for part in on_board for sentence in part(leaderboard)):
        yield Answer(BOARD, sentence)
    for advice in verdicts.advice(leaderboard):
        track = advice.track.name
        on_decoys = _on_decoys(leaderboard, advice.ranks)
        for sentence in (_on_first(advice), *on_decoys, *_on_questions(leaderboard, track)):
            yield Answer(track, sentence)
    for sentence in (*_on_questions(leaderboard, ""), *_on_all_checks(leaderboard)):
        yield Answer(VERDICTS, sentence)
    if not leaderboard.entrants:
        yield from on_focus(leaderboard)


def opening(leaderboard: Leaderboard) -> Iterator[Answer]:
    """Where any entrants stand, what was found on each track, and what the board lacks."""
    if leaderboard.rows.empty:
        return
    if leaderboard.entrants:
        yield from on_focus(leaderboard)
    for advice in verdicts.advice(leaderboard):
        track = advice.track.name
        yield Answer(track, " ".join([*_headline(leaderboard, track), _on_first(advice)]))
    for sentence in _on_all_checks(leaderboard):
        yield Answer(VERDICTS, sentence)
    caveats = [*_on_gaps(leaderboard), *(_age(leaderboard) if leaderboard.board.stale else ())]
    if caveats:
        yield Answer(BOARD, " ".join(caveats))
    yield Answer("", HOW_SURE)


def on_focus(leaderboard: Leaderboard) -> Iterator[Answer]:
    """Where each method in focus stands on each track."""
    for method in leaderboard.focus:
        for track, ranks in leaderboard.tracks.items():
            if method in ranks.methods:
                yield Answer(method, " ".join(_placing(track, ranks, method)))


def on_left_out(labels: list[str]) -> str:
    """Name the board's methods that a study does not rank, and say how to add them."""
    return (
        f"Left out, for want of stored results under today's defaults: {listed(labels)}. Add any "
        "of them to --penalties to fit it too, or `all` for every one."
    )


def on_empty_tracks(tracks: Sequence[Track]) -> str:
    """Name the tracks that have never been fitted."""
    subject = "track has" if len(tracks) == 1 else "tracks have"
    return f"The {listed([track.name for track in tracks])} {subject} no stored results yet."


def scope(ranks: Ranks) -> str:
    """The number of datasets, with that of their sources if they are fewer."""
    datasets = count(len(ranks.datasets), "dataset")
    if ranks.n_sources == len(ranks.datasets):
        return datasets
    return f"{datasets} from {count(ranks.n_sources, 'source')}"


def _coverage(leaderboard: Leaderboard) -> Iterator[str]:
    """Say how many methods are ranked on each track, and which methods and datasets are not."""
    board, names = leaderboard.board, leaderboard.names
    left_out: set[str] = set()
    for track, ranks in leaderboard.tracks.items():
        methods = count(len(ranks.methods), "method is", "methods are")
        splits = f"with {track.repeats} splits of each"
        yield f"On {track.name}, {methods} ranked on {scope(ranks)}, {splits}."
        left_out |= {each for each in track.methods if names.get(each) not in ranks.whole.methods}
        held = [name for name in track.members if name not in board.unfinished]
        not_asked = [name for name in held if name not in leaderboard.datasets]
        if not_asked:
            yield f"This study leaves out {len(not_asked)} of that track's {len(track.members)}."
        absent = [name for name in track.members if name not in (*held, *ranks.datasets)]
        if held and absent:
            plain = listed([board.plain_name(name) for name in absent])
            yield f"The board does not hold {len(absent)} of its datasets yet: {plain}."
    if left_out:
        yield on_left_out([label for label in board.methods if label in left_out])
    ranked = {*leaderboard.rows["dataset"], *leaderboard.rows_of_variants["dataset"]}
    incomplete = [name for name in leaderboard.datasets if name not in ranked]
    if incomplete:
        yield f"Left out, since some results are missing: {listed(incomplete)}."


def _on_gaps(leaderboard: Leaderboard) -> Iterator[str]:
    """Name the tracks that are not shown because the board has nothing on them."""
    board = leaderboard.board
    empty = [
        track
        for track in board.main_tracks
        if track not in leaderboard.tracks and set(track.members) <= set(board.unfinished)
    ]
    if empty:
        yield on_empty_tracks(empty)


def _on_scores(leaderboard: Leaderboard) -> Iterator[str]:
    """Say where classes are ranked by accuracy, and why."""
    rows = leaderboard.without_brier
    if len(rows):
        datasets = count(rows["dataset"].nunique(), "dataset")
        yield (
            f"On {datasets} classes are ranked by accuracy, since there is no Brier score for "
            f"{some(list(rows['penalty'].unique()))}. That score needs probabilities."
        )


def _age(leaderboard: Leaderboard) -> Iterator[str]:
    """Say where the stored results come from, and whether they still hold."""
    board = leaderboard.board
    if not leaderboard.rows.empty and leaderboard.rows["stored"].any():
        yield f"The stored results were made by mklbench {listed(list(board.made_by))}."
        if leaderboard.has_early_results:
            yield f"Version {MADE_BY} stored no Brier score, and left factoring out of its times."
    if board.stale:
        yield (
            f"Today's defaults differ, so {len(board.stale)} of the {len(leaderboard.methods)} "
            "methods must be fitted again before a new one is compared with them."
        )


def _drift(leaderboard: Leaderboard) -> Iterator[str]:
    """Say how often the reference's units that were fitted here have their stored scores."""
    agreements = [
        agree(record, leaderboard.stored[slot])
        for slot, record in leaderboard.fitted.items()
        if slot in leaderboard.stored and record.penalty == leaderboard.board.reference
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
    if leaderboard.rows.empty:
        return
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


def _on_first(advice: Advice) -> str:
    """Say which method ranks first on a track, and by how much."""

    def over(lead: Lead) -> str:
        relation = "than" if lead.error_saved else "as"
        return f"{in_words(lead.error_saved)} {relation} {lead.rival} ({lead.doubt or 'clear'})"

    ranks = advice.ranks
    sentence = f"{advice.first} ranks first of {len(ranks.methods)} over {scope(ranks)}."
    by_rival = {lead.rival: lead for lead in (advice.over_others, advice.over_reference) if lead}
    if not by_rival:
        return sentence
    return f"{sentence} It has {listed([over(lead) for lead in by_rival.values()])}."


def _on_decoys(leaderboard: Leaderboard, ranks: Ranks) -> Iterator[str]:
    """Say which penalties keep the fewest decoys, and how well those predict."""
    kept = ranks.summary.get("decoys_kept")
    if kept is None:
        return
    penalties = [name for name in kept.index if leaderboard.methods[name].role == "penalty"]
    fewest = kept[penalties].dropna().nsmallest(MOST_NAMED)
    named = [f"{name} ({mean:.1f}; place {ranks.place(name)})" for name, mean in fewest.items()]
    if named:
        yield f"The penalties that keep the fewest decoys on average are {listed(named)}."


def _placing(track: Track, ranks: Ranks, method: str) -> Iterator[str]:
    """Say where one method ranks on a track, and which rivals it is clearly ahead of or behind."""
    standing = ranks.summary.loc[method]
    place = f"{ranks.place(method)} of {len(ranks.methods)}"
    if ranks.tested:
        place += f" ({ranks.whole.place(method)} of all {len(ranks.whole.methods)})"
    mean_rank = f"{standing['mean_rank']:.1f}"
    if standing["rank_low"] > 0:  # it is NaN on too few datasets
        mean_rank += f" [{standing['rank_low']:.1f}, {standing['rank_high']:.1f}]"
    yield f"On {track.name}, {method} is in place {place}, with a mean rank of {mean_rank}."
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


def _on_questions(leaderboard: Leaderboard, track: str) -> Iterator[str]:
    """Each question on a track, or with "" on all together, with its answer and its checks."""
    for finding in verdicts.findings(leaderboard):
        if finding.question.track == track:
            title = finding.question.title
            asked = f"{title} {NOT_SETTLED}" if finding.failed_checks else title
            yield " ".join([asked, *_answer(finding), *_on_checks(finding)])


def _headline(leaderboard: Leaderboard, track: str) -> Iterator[str]:
    """The short answer to a track's first question, if it has one that holds under its checks."""
    on_track = [each for each in verdicts.findings(leaderboard) if each.question.track == track]
    if not on_track or not on_track[0].tests.can_decide or on_track[0].failed_checks:
        return
    finding = on_track[0]
    best, methods = finding.tests.best, _who_is_asked(finding)
    if len(finding.tests.duels) > 1 and best.verdict != "ahead":
        yield f"None of {methods} is shown to beat {best.second}."
    else:
        yield f"{best.first} is {RELATIONS[best.verdict]} {best.second}, with {_size(finding)}."


def _who_is_asked(finding: Finding) -> str:
    """The methods that a question sets against its rival, as in "20 penalties"."""
    names = [duel.first for duel in finding.tests.duels]
    if finding.question.methods:
        return f"{len(names)} methods ({some(names)})"
    return f"{len(names)} penalties"


def _size(finding: Finding) -> str:
    """The size of the duel that decides a question, as in "3.1% less error"."""
    score = finding.question.score
    noun = score if score == ERROR else f"in {score.replace('_', ' ')}"
    return in_words(finding.tests.best.error_saved, noun)


def _on_all_checks(leaderboard: Leaderboard) -> Iterator[str]:
    """Say how many of the verdicts hold under every check."""
    checked = [finding for finding in verdicts.findings(leaderboard) if finding.checks]
    if checked:
        n_holding = len([finding for finding in checked if not finding.failed_checks])
        yield (
            f"Of the board's own questions that could be checked here, {n_holding} of "
            f"{len(checked)} keep their answer under every check."
        )


def _answer(finding: Finding) -> Iterator[str]:
    """Answer one of the board's questions."""
    tests = finding.tests
    best, rival = tests.best, tests.best.second
    on = f"On {count(tests.n_datasets, 'dataset')}"
    counts = f"wins {best.wins}, ties {best.ties} and loses {best.losses}"
    tally = f"{counts}, with {_size(finding)} at the median"
    if not tests.can_decide:
        caveat = f"A verdict takes at least {tests.needs} datasets."
        yield f"{on}, against {rival}, {best.first} {tally}. {caveat}"
        return
    if len(tests.duels) == 1:
        relation = RELATIONS[best.verdict]
        yield f"{on}, {best.first} is {relation} {rival}: it {tally} (p = {best.p_holm:.2g})."
        if best.verdict != "undecided" and abs(best.error_saved) < MARGIN:
            yield f"A difference of under {MARGIN:.0%} may be negligible."
        return
    phrases = _by_verdict({duel.first: duel for duel in tests.duels})
    methods = _who_is_asked(finding)
    sentence = f"{on}, none of {methods} is shown to beat {rival}."
    if "ahead" in phrases:
        sentence = f"{on}, of {methods}, {rival} is beaten by {phrases['ahead']}."
    if "behind" in phrases:
        sentence += f" Clearly behind it: {phrases['behind']}."
    yield sentence
    which = "The best ranked of those ahead" if "ahead" in phrases else "The best ranked"
    yield (
        f"{which}, {best.first}, {tally} (p = {best.p:.2g}; {best.p_holm:.2g} after "
        "Holm's correction)."
    )


def _on_checks(finding: Finding) -> Iterator[str]:
    """Say under which changes a verdict holds, and under which it does not."""
    same = [change for change in finding.checks if change not in finding.failed_checks]
    other = [f"{change} ({finding.checks[change].verdict})" for change in finding.failed_checks]
    if set(verdicts.HALVES) <= set(same):
        same[: len(verdicts.HALVES)] = ["each half of the splits"]
    if same:
        yield f"The verdict holds with {listed(same)}."
    if other:
        yield f"The verdict does not hold with {listed(other)}."
    if finding.unchecked:
        yield f"It is not checked here with {listed(finding.unchecked)}."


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
