"""What a study's folder keeps of the leaderboard among whose results it ranks its own."""

from typing import NamedTuple

from mklbench.records.frozen import Frozen


class Question(NamedTuple):
    """A question that a leaderboard's report answers, by tests across datasets.

    Attributes
    ----------
    title : str
        The question in words.
    rival : str
        The label of the method against which the others are tested.
    methods : tuple of str
        The labels of those others. By default they are all the penalties.
    datasets : tuple of str
        The datasets on which they are tested. By default all count.
    """

    title: str
    rival: str
    methods: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()


class BoardInfo(Frozen):
    """A board as it stood when a study was run. The folder has its results as packed units."""

    methods: tuple[str, ...]  # the board's own, whether or not the study has them
    reference: str
    repeats: int
    suite: tuple[str, ...]  # the board's datasets, whether or not the study has them
    parts: dict[str, tuple[str, ...]]
    marked: tuple[str, ...]
    questions: tuple[Question, ...]
    unfinished: tuple[str, ...] = ()  # the datasets of the suite that the board did not hold
    made_by: tuple[str, ...] = ()  # the versions of mklbench that made the stored results
    stale: tuple[str, ...] = ()  # the methods whose stored results are from earlier defaults
