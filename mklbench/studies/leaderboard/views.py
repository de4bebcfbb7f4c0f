"""A leaderboard's sections in the report, its screen in the terminal, and its page of Markdown."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from mklbench.core.wording import count
from mklbench.output import text
from mklbench.output.report.sections import Section
from mklbench.output.style import Picture
from mklbench.output.tables import Table
from mklbench.output.terminal import Line, Shown
from mklbench.studies.leaderboard import figures, sentences, tables
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.standings import Leaderboard

TESTS = (
    "Wins, ties and losses count datasets. The test is Wilcoxon's, on the difference of the errors "
    "over their sum, with Holm's correction for the rivals. Error saved is on the median dataset. "
    "Undecided does not mean equal."
)


def sections(leaderboard: Leaderboard) -> Iterator[Section]:
    """The report's sections.

    The report puts the sentences of each topic at the head of the section with that title, so a
    section may have no other content.
    """
    if leaderboard.rows.empty:
        return
    overall = leaderboard.overall
    items: list[Table | Picture] = [
        figures.mean_ranks(leaderboard, overall),
        tables.mean_ranks(overall, leaderboard.apart),
        *figures.trade_offs(leaderboard),
    ]
    details: list[Table | Picture] = [tables.datasets(leaderboard), *tables.failures(leaderboard)]
    yield Section(sentences.BOARD, "", _legend(leaderboard), items, details)
    yield Section(sentences.VERDICTS, "", "", [])
    for method in _duellists(leaderboard):
        yield Section(method, "", TESTS, [tables.duels(overall, method)])
    for task in leaderboard.by_task:
        yield Section(f"Scores: {task}", "", "", [tables.scores(leaderboard, task)])
    for name, ranks in leaderboard.apart.items():
        yield _section_of_part(leaderboard, name, ranks)


def _duellists(leaderboard: Leaderboard) -> tuple[str, ...]:
    """The methods in focus, unless there is no rival to show."""
    return leaderboard.focus if len(leaderboard.overall.methods) > 1 else ()


def _section_of_part(leaderboard: Leaderboard, name: str, ranks: Ranks) -> Section:
    """The section that ranks the methods on one group of datasets."""
    gist = f"{ranks.summary.index[0]} ranks first on {count(len(ranks.datasets), 'dataset')}."
    if not ranks.can_decide:
        gist += f" A verdict takes at least {ranks.needs} datasets."
    items: list[Table | Picture] = [
        figures.mean_ranks(leaderboard, ranks),
        tables.mean_ranks(ranks, {}),
        *(tables.duels(ranks, method) for method in _duellists(leaderboard)),
    ]
    return Section(f"Only {name}", f"{text.slug(name)}-", TESTS, items, gist=gist)


def _legend(leaderboard: Leaderboard) -> str:
    """Explain the columns of the table of mean ranks."""
    rank = "rank is the mean over the datasets, by accuracy or RMSE"
    if leaderboard.overall.summary["rank_low"].notna().any():
        rank += ", with a 95% interval from resampling them"
    return (
        f"{rank}. A method ranks last where any split failed. avoidable error is the mean share of "
        "its error that the best on each dataset avoids. kept is the median number of kernels, and "
        f"time is CPU time over that of {leaderboard.reference}."
    )


def _by_topic(leaderboard: Leaderboard) -> Iterator[tuple[str, list[str]]]:
    """Each topic, with its sentences."""
    for topic, answers in groupby(sentences.answers(leaderboard), lambda answer: answer.topic):
        yield topic, [answer.sentence for answer in answers]


def screen(leaderboard: Leaderboard) -> Iterator[Shown]:
    """What the terminal shows: the mean ranks, and then the sentences."""
    if not leaderboard.rows.empty:
        table = tables.mean_ranks(leaderboard.overall, {})
        yield replace(table, cells=table.cells.drop(columns="failed", errors="ignore"))
        yield Line(_legend(leaderboard), "dim")
    for topic, said in _by_topic(leaderboard):
        yield Line("")
        yield Line(topic, "bold")
        yield from map(Line, said)
    yield Line("")


def page(leaderboard: Leaderboard) -> str:
    """A page of Markdown with the sentences and the first section, whose figures it links to."""
    blocks = ["# The leaderboard", "Made by `mklbench leaderboard`. report.html has more."]
    for topic, said in _by_topic(leaderboard):
        bullets = "\n".join(f"- {text.markdown(sentence)}" for sentence in said)
        blocks += [f"## {text.markdown(topic)}", bullets]
    first = next(sections(leaderboard), None)
    if first:
        blocks += ["## Ranks", text.markdown(first.text)]
        for item in (*first.items, *first.details):
            blocks.append(text.markdown(item.caption.rstrip(".")) + ".")
            if isinstance(item, Picture):
                blocks.append(f"![{item.name}](figures/{text.slug(item.name)}.svg)")
            else:
                blocks.append(item.markdown().rstrip())
    return "\n\n".join(blocks) + "\n"
