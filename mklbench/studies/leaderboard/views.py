"""A leaderboard's sections in the report, its screen in the terminal, and its page of Markdown."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from rich.console import Console

from mklbench.analysis.findings import Answer, listed
from mklbench.output import terminal, text
from mklbench.output.report.sections import Section
from mklbench.output.style import Picture
from mklbench.output.tables import Table
from mklbench.output.terminal import Line, Shown
from mklbench.records.board import Track
from mklbench.studies.leaderboard import figures, sentences, tables
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.standings import Leaderboard

Items = list[Table | Picture]
TESTS = (
    "Wins, ties and losses count datasets, and those that share a source count once. The test is "
    "Wilcoxon's, on the difference of the errors over their sum, with Holm's correction for the "
    "rivals. Error saved is on the median dataset. Undecided does not mean equal."
)
NOT_ON_SCREEN = ["avoidable error", "failed"]  # columns for which a terminal has no room


@lru_cache(maxsize=1)  # the page of Markdown has them too
def sections(leaderboard: Leaderboard) -> list[Section]:
    """The report's sections. Any entrants come first, with the main tables.

    The report puts the sentences of each topic at the head of the section with that title, so a
    section may have no other content.
    """
    if not leaderboard.tracks:
        return []
    on_focus = [*_of_focus(leaderboard), _of_scores(leaderboard)]
    on_board = [
        _of_board(leaderboard),
        Section(sentences.VERDICTS, "", "", [*tables.checks(leaderboard)]),
    ]
    on_board += [_of_track(leaderboard, *each) for each in leaderboard.tracks.items()]
    return on_focus + on_board if leaderboard.entrants else on_board + on_focus


def _duellists(leaderboard: Leaderboard, ranks: Ranks) -> list[str]:
    """The methods in focus that have met any of the rivals that these ranks show."""
    present = [method for method in leaderboard.focus if method in ranks.methods]
    return [method for method in present if ranks.against_all(method)]


def _of_focus(leaderboard: Leaderboard) -> Iterator[Section]:
    """A section for each method in focus, with its places and its duels over all the tracks."""
    for method in _duellists(leaderboard, leaderboard.overall):
        items: Items = [
            tables.places(leaderboard, method),
            tables.duels(leaderboard.overall, method),
        ]
        yield Section(method, "", f"{_on_saved(leaderboard)} {TESTS}", items)


def _of_scores(leaderboard: Leaderboard) -> Section:
    """The section with a paper's main tables, of which an entrant's first is open."""
    main: Items = [*tables.scores(leaderboard)]
    n_open = 1 if leaderboard.entrants else 0
    return Section("Main tables", "", "", main[:n_open], main[n_open:])


def _of_board(leaderboard: Leaderboard) -> Section:
    """The section on all tracks together."""
    items: Items = [figures.summary(leaderboard), tables.summary(leaderboard)]
    details: Items = [tables.datasets(leaderboard), *tables.failures(leaderboard)]
    if len(leaderboard.tracks) > 1:
        items.append(tables.by_track(leaderboard))
        details.insert(0, tables.mean_ranks(leaderboard, leaderboard.overall, {}))
    return Section(sentences.BOARD, "", "", items, details)


def _of_track(leaderboard: Leaderboard, track: Track, ranks: Ranks) -> Section:
    """The section that ranks the methods on one track. Among several, it is folded."""
    is_alone = len(leaderboard.tracks) == 1
    apart = leaderboard.apart(ranks)
    items: Items = [
        figures.mean_ranks(leaderboard, ranks),
        tables.mean_ranks(leaderboard, ranks, apart),
        *figures.trade_offs(leaderboard, ranks),
    ]
    details: Items = []
    if not is_alone:  # else they are the duels over all tracks
        details += [tables.duels(ranks, method) for method in _duellists(leaderboard, ranks)]
    for name, part in apart.items():
        duels = [tables.duels(part, method) for method in _duellists(leaderboard, part)]
        for table in (tables.mean_ranks(leaderboard, part, {}), *duels):
            caption = f"Only {name} - {table.caption}"
            details.append(replace(table, name=f"{name}-{table.name}", caption=caption))
    legend = _legend(leaderboard, ranks)
    if is_alone:
        return Section(track.name, "", legend, items, details)
    gist = f"{track.about}: {ranks.best_first[0]} ranks first over {sentences.scope(ranks)}."
    return Section(track.name, f"{text.slug(track.name)}-", legend, items, details, gist=gist)


def _on_saved(leaderboard: Leaderboard) -> str:
    return (
        f"saved is the share of the error of {leaderboard.reference} that a method avoids on the "
        "median dataset."
    )


def _on_error(leaderboard: Leaderboard, ranks: Ranks) -> str:
    """Say what the error is on these datasets."""
    tasks = leaderboard.by_task(ranks)
    classes = set(tasks["classification"].datasets if "classification" in tasks else ())
    applies = {
        "the root of the Brier score": classes.intersection(ranks.squared),
        "1 - accuracy": classes.difference(ranks.squared),
        "RMSE": "regression" in tasks,
        "1 - C": "survival" in tasks,
    }
    errors = listed([error for error, is_used in applies.items() if is_used])
    return f"Errors are measured by {errors}. A method ranks last where any split failed."


def _legend(leaderboard: Leaderboard, ranks: Ranks, on_screen: bool = False) -> str:
    """Explain the columns of the table of mean ranks."""
    rank = "rank is the mean over the datasets"
    if ranks.summary["rank_low"].notna().any():
        rank += ", with a 95% interval from resampling them"
    said = [_on_error(leaderboard, ranks), f"{rank}.", _on_saved(leaderboard)]
    if not on_screen:
        said.append("avoidable error is the mean share that the best on each dataset avoids.")
    said.append("kept is the median number of kernels.")
    if "decoys_kept" in ranks.summary:
        said.append("decoys kept is a mean.")
    factoring = "" if leaderboard.has_early_results else ", factoring included,"
    said.append(f"time is CPU time{factoring} over that of {leaderboard.reference}.")
    return " ".join(said)


def glance(leaderboard: Leaderboard) -> Iterator[Shown]:
    """The terminal's table: the mean ranks on each track, or one track's with its costs."""
    if len(leaderboard.tracks) > 1:
        yield tables.by_track(leaderboard)
        on_error = _on_error(leaderboard, leaderboard.overall)
        yield Line(f"{on_error} --track NAME gives one track's leads and costs.", "dim")
        return
    for track, ranks in leaderboard.tracks.items():
        table = tables.mean_ranks(leaderboard, ranks, {})
        cells = table.cells.drop(columns=NOT_ON_SCREEN, errors="ignore")
        yield replace(table, caption=f"{track.name}: {table.caption}", cells=cells)
        yield Line(_legend(leaderboard, ranks, on_screen=True), "dim")


def as_text(items: Iterable[Shown]) -> str:
    """What a plain terminal would show of these."""
    file = io.StringIO()
    plain = Console(file=file, width=terminal.COLUMNS, color_system=None, force_jupyter=False)
    terminal.show(plain, items)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


def on_entrants(leaderboard: Leaderboard) -> Iterator[Shown]:
    """What a newcomer's run opens with: its places, whom it beats, and its main tables."""
    if not (leaderboard.entrants and leaderboard.tracks):
        return
    for method, said in _by_topic(sentences.on_focus(leaderboard)):
        yield tables.places(leaderboard, method)
        yield from map(Line, said)
    rows = leaderboard.rows
    files = [f"tables/{score}.tex" for score in tables.SCORES if rows[score].notna().any()]
    yield Line(f"{_on_saved(leaderboard)} A paper's main tables: {listed(files)}.", "dim")


def in_words(leaderboard: Leaderboard) -> Iterator[Shown]:
    """The terminal's sentences, less those of the opening, with which it ends."""
    opening = list(sentences.opening(leaderboard))
    said_last = " ".join(answer.sentence for answer in opening)
    rest = [answer for answer in sentences.answers(leaderboard) if answer.sentence not in said_last]
    for topic, said in _by_topic(rest):
        yield Line("")
        yield Line(topic, "bold")
        yield from map(Line, said)
    yield Line("")


def _by_topic(answers: Iterable[Answer]) -> Iterator[tuple[str, list[str]]]:
    """Each topic, with its sentences."""
    for topic, of_topic in groupby(answers, lambda answer: answer.topic):
        yield topic, [answer.sentence for answer in of_topic]


def page(leaderboard: Leaderboard) -> str:
    """A page of Markdown with the summary, the verdicts and each track. It links to the figures."""
    blocks = ["# The leaderboard", "Made by `mklbench leaderboard`. report.html has more."]
    said = dict(_by_topic(sentences.answers(leaderboard)))
    for section in sections(leaderboard):
        if not section.items:
            continue
        bullets = [f"- {text.markdown(sentence)}" for sentence in said.get(section.title, ())]
        blocks += [f"## {text.markdown(section.title)}", "\n".join(bullets)]
        blocks.append(text.markdown(section.text))
        for item in section.items:
            blocks.append(text.markdown(item.caption.rstrip(".")) + ".")
            if isinstance(item, Picture):
                blocks.append(f"![{item.name}](figures/{section.prefix}{text.slug(item.name)}.svg)")
            else:
                blocks.append(item.markdown().rstrip())
    return "\n\n".join(filter(None, blocks)) + "\n"
