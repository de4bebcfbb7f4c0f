"""What a study's folder keeps of the leaderboard among whose results it ranks its own."""

from typing import NamedTuple

from mklbench.records.frozen import Frozen

ERROR = "error"  # the score that methods are ranked by, which depends on the kind of target


class Track(NamedTuple):
    """One kind of data on a leaderboard, with the methods that are ranked on it.

    Attributes
    ----------
    name : str
        What `--track` calls it.
    about : str
        The kind of data, in a few words.
    members : tuple of str
        The names of its datasets, with any parameters. A dataset is on only one track.
    methods : tuple of str
        The labels of its methods, as `--penalties` takes them.
    repeats : int
        The number of splits of each dataset.
    by_default : bool
        Whether a newcomer joins it without being asked to.
    variant_of : str
        The name of another track, if this one only asks that track's questions again on changed
        data. It then ranks nothing, and `about` says what has changed.
    """

    name: str
    about: str
    members: tuple[str, ...]
    methods: tuple[str, ...]
    repeats: int
    by_default: bool = False
    variant_of: str = ""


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
        The datasets on which they are tested, without parameters. By default all count.
    track : str
        The track that it is about. By default it is about all together.
    score : str
        A column of results.csv of which less is better, in place of the error.
    """

    title: str
    rival: str
    methods: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    track: str = ""
    score: str = ERROR


class BoardInfo(Frozen):
    """A board as it stood when a study was run. The folder has its results as packed units."""

    tracks: tuple[Track, ...]  # the board's own, whether or not the study has them
    reference: str
    alternatives: tuple[str, ...]
    sources: dict[str, str] = {}
    marked: tuple[str, ...]
    questions: tuple[Question, ...]
    unfinished: tuple[str, ...] = ()  # the datasets of the tracks that the board did not hold
    made_by: tuple[str, ...] = ()  # the versions of mklbench that made the stored results
    stale: tuple[str, ...] = ()  # the methods whose stored results are from earlier defaults

    @property
    def methods(self) -> tuple[str, ...]:
        """The labels of the methods of any track."""
        return tuple(dict.fromkeys(label for track in self.tracks for label in track.methods))

    @property
    def suite(self) -> dict[str, Track]:
        """The track of each of the board's datasets."""
        return {dataset: track for track in self.tracks for dataset in track.members}

    @property
    def main_tracks(self) -> list[Track]:
        """The tracks that are no variant of another."""
        return [track for track in self.tracks if not track.variant_of]

    def track_of(self, dataset: str) -> Track:
        """A dataset's track. Those that are on none make one more, which is run like the first."""
        other = self.tracks[0]._replace(name="other", about="Other datasets", members=())
        return self.suite.get(dataset, other)

    def plain_name(self, dataset: str) -> str:
        """A dataset's name without the parameters that its track gives it."""
        return dataset.partition(":")[0] if dataset in self.suite else dataset

    def source_of(self, dataset: str) -> str:
        """A name that is the same for datasets that share a source."""
        name = self.plain_name(dataset)
        return self.sources.get(name, name)

    def is_marked(self, dataset: str) -> bool:
        """Whether the defaults were chosen or tried on the dataset's source."""
        return self.source_of(dataset) in self.marked
