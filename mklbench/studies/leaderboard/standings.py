"""A leaderboard as it stands, with any newcomers, and what it shows in sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mklbench.analysis.findings import Answer, listed
from mklbench.core.wording import count
from mklbench.records.board import Entry, Question
from mklbench.records.manifest import DatasetInfo, MethodInfo
from mklbench.studies.leaderboard.ranks import Duel, Ranks, fewest_for_a_verdict

Entries = Mapping[tuple[str, int], Entry]  # of one dataset, by method and repeat
BOARD, VERDICTS = "The board", "Verdicts"  # topics of the answers
RELATIONS = {
    "ahead": "clearly ahead of",
    "behind": "clearly behind",
    "undecided": "undecided against",
}
COLUMNS = (
    "dataset",
    "penalty",
    "repeat",
    "status",
    "accuracy",
    "rmse",
    "n_selected",
    "support_f1",
    "gap",
    "seconds",
    "reference_seconds",
)


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """Methods go by their labels in `stored` and `fitted`, and by their `names` everywhere else."""

    datasets: Mapping[str, DatasetInfo]  # that were asked for
    methods: Mapping[str, MethodInfo]
    names: Mapping[str, str]
    stored: Mapping[str, Entries]  # that ship with the board
    made_by: tuple[str, ...]  # the versions of mklbench that made the stored results
    stale: tuple[str, ...]  # the methods whose stored results are from earlier defaults
    left_out: tuple[str, ...]  # the labels of the board's methods that are not ranked
    fitted: Mapping[str, Entries]  # by this study
    repeats: int
    suite: tuple[str, ...]
    unfinished: tuple[str, ...]  # the datasets of the suite that the board does not hold yet
    parts: Mapping[str, tuple[str, ...]]
    marked: tuple[str, ...]
    reference: str
    focus: tuple[str, ...]  # the methods to set against each rival
    questions: tuple[Question, ...]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Of the datasets that have every unit, so that all methods are ranked on the same."""
        places = [(label, repeat) for label in self.names for repeat in range(self.repeats)]
        rows = []
        for dataset in self.datasets:
            entries = {**self.stored[dataset], **self.fitted[dataset]}
            for place in places if entries.keys() >= set(places) else ():
                entry, stored = entries[place], place not in self.fitted[dataset]
                cells = entry.model_dump(exclude={"scores", "stamp"}) | dict(entry.scores)
                rows.append(
                    cells
                    | {"dataset": dataset, "penalty": self.names[entry.penalty], "stored": stored}
                )
        table = pd.DataFrame(rows)
        return table.reindex(columns=list(dict.fromkeys([*COLUMNS, *table])))

    @cached_property
    def standings(self) -> Ranks:
        return Ranks(self.rows.assign(error=self.rows["rmse"].fillna(1 - self.rows["accuracy"])))

    @cached_property
    def apart(self) -> dict[str, Ranks]:
        """The parts that have any dataset."""
        each = {name: self.standings.on(datasets) for name, datasets in self.parts.items()}
        return {name: part for name, part in each.items() if part.datasets}

    def table(self) -> pd.DataFrame:
        """The rows of leaderboard.csv."""
        if self.rows.empty:
            return pd.DataFrame(columns=["penalty", "mean_rank", "datasets"])
        ranks = {
            f"mean_rank_{name.replace('-', '_')}": part.summary["mean_rank"]
            for name, part in self.apart.items()
        }
        roles = pd.Series({name: method.role for name, method in self.methods.items()})
        return self.standings.summary.assign(**ranks, role=roles).reset_index()

    def duels(self) -> pd.DataFrame:
        """The rows of duels.csv."""
        each = map(self.standings.against_all, self.standings.methods)
        return pd.DataFrame([duel for duels in each for duel in duels], columns=Duel._fields)

    def coverage(self) -> Iterator[str]:
        ranked = self.standings.datasets
        parts = ", ".join(f"{len(part.datasets)} {name}" for name, part in self.apart.items())
        yield (
            f"{len(self.methods)} methods are ranked on {count(len(ranked), 'dataset')}"
            f"{f' ({parts})' * bool(parts)}, with {self.repeats} splits of each. The suite has "
            f"{len(self.suite)}."
        )
        if absent := [name for name in self.unfinished if name not in ranked]:
            yield f"The board does not hold {len(absent)} of them yet: {listed(absent)}."
        if lacking := [name for name in self.datasets if name not in ranked]:
            yield f"Left out, since some results are missing: {listed(lacking)}."
        if others := set(self.suite) - {*self.unfinished, *self.datasets}:
            yield f"It holds {len(others)} more, which are not in this study."

    def provenance(self) -> Iterator[str]:
        """Where the stored results come from, and whether they still hold."""
        if not self.rows.empty and self.rows["stored"].any():
            yield f"The stored results were made by mklbench {listed(list(self.made_by))}."
        if self.stale:
            yield (
                f"Today's defaults differ, so {len(self.stale)} of the {len(self.methods)} methods "
                "may now give other results. A newcomer is never ranked against those stored ones."
            )
        if self.left_out:
            yield on_left_out(list(self.left_out))

    def failures(self) -> Iterator[str]:
        counts = self.standings.summary["failed"]
        if failed := [f"{method} on {count(n, 'dataset')}" for method, n in counts.items() if n]:
            yield f"Ranked last where a split failed or was skipped: {listed(failed)}."

    def drift(self) -> Iterator[str]:
        """The units that are both stored and fitted here check that the board still holds."""
        agree = [
            entry.agrees(self.stored[dataset][place])
            for dataset, entries in self.fitted.items()
            for place, entry in entries.items()
            if place in self.stored[dataset]
        ]
        if agree:
            warning = " So this installation does not fit quite as the board's did."
            yield (
                f"{self.reference} was fitted again here, and gave its stored scores in "
                f"{sum(agree)} of {len(agree)} units.{warning * bool(np.mean(agree) < 0.9)}"
            )

    def placing(self, method: str) -> Iterator[str]:
        summary = self.standings.summary
        own = summary.loc[method]
        place = 1 + (summary["mean_rank"] < own["mean_rank"]).sum()
        interval = f" [{own['rank_low']:.1f}, {own['rank_high']:.1f}]" * bool(own["rank_low"] > 0)
        yield (
            f"{method} is in place {place} of {len(summary)}, with a mean rank of "
            f"{own['mean_rank']:.1f}{interval}."
        )
        if failed := int(own["failed"]):
            yield f"It failed or skipped {count(failed, 'dataset')}, and ranks last on those."
        duels = self.standings.against_all(method)
        if len(self.standings.datasets) < (fewest := fewest_for_a_verdict(len(duels))):
            yield f"A verdict against {len(duels)} rivals takes at least {fewest} datasets."
        else:
            yield f"It is {_verdicts(duels, 'second', *RELATIONS.values())}."

    def answer(self, question: Question) -> Iterator[str]:
        standings = self.standings.on(question.datasets) if question.datasets else self.standings
        if not standings.datasets:
            return
        rival, asked = self.names[question.rival], [self.names[k] for k in question.methods]
        penalties = (k for k in standings.summary.index if self.methods[k].role == "penalty")
        duels = standings.duels((name, rival) for name in asked or penalties if name != rival)
        best, scope = duels[0], f"On {count(len(standings.datasets), 'dataset')}"
        score = f"wins {best.wins}, ties {best.ties} and loses {best.losses} (p = {best.p:.2g}"
        if len(duels) == 1:
            yield f"{scope}, {best.first} is {RELATIONS[best.verdict]} {rival}: it {score})."
            return
        verdicts = _verdicts(duels, "first", "clearly ahead:", "clearly behind:", "undecided:")
        yield f"{scope}, of {len(duels)} penalties against {rival}, {verdicts}."
        yield f"The best ranked, {best.first}, {score}; {best.p_holm:.2g} after Holm's correction)."

    def answers(self) -> Iterator[Answer]:
        for words in (*self.coverage(), *self.provenance(), *self.drift()):
            yield Answer(BOARD, words)
        if self.rows.empty:
            return
        yield from (Answer(BOARD, words) for words in self.failures())
        for method in self.focus:
            yield from (Answer(method, sentence) for sentence in self.placing(method))
        for question in self.questions:
            if sentences := list(self.answer(question)):
                yield Answer(VERDICTS, " ".join([question.title, *sentences]))


def on_left_out(labels: list[str]) -> str:
    """Names the board's methods that a study does not rank, and says how to add them."""
    return (
        f"Left out, for want of stored results under today's defaults: {listed(labels)}. Add any "
        "of them to --penalties to fit it too, or `all` for every one."
    )


def _verdicts(duels: list[Duel], side: str, *words: str) -> str:
    ahead, behind, undecided = (
        [getattr(duel, side) for duel in duels if duel.verdict == verdict] for verdict in RELATIONS
    )
    named = (listed(names) if names else "none" for names in (ahead, behind))
    return "; ".join(f"{a} {b}" for a, b in zip(words, [*named, len(undecided) or "none"]))
