"""What the user said about the columns, and the reasons for which one may be left out."""

from dataclasses import dataclass
from enum import Enum

from mklbench.core.errors import InputError
from mklbench.data.option_style import OptionStyle


@dataclass(frozen=True)
class Choices:
    """The columns that each option names, as positions in each view's table."""

    drop: dict[str, set[int]]
    categorical: dict[str, set[int]]
    covariates: dict[str, set[int]]
    keep: dict[str, set[int]]
    text: dict[str, set[int]]
    style: OptionStyle
    find_ids: bool = True  # whether to look for ids and subjects at all

    def __post_init__(self) -> None:
        for option in ("categorical", "covariates"):
            if any(self.text[view] & columns for view, columns in getattr(self, option).items()):
                text, other = self.style.option("text"), self.style.option(option)
                raise InputError(f"{text} and {other} name the same column; choose one")

    def asked(self, view: str) -> set[int]:
        """The columns that the user has named as features, which are therefore no ids."""
        return self.categorical[view] | self.covariates[view] | self.keep[view] | self.text[view]

    def is_asked(self, view: str, j: int) -> bool:
        """Whether the user has named column j of a view as a feature."""
        options = self.categorical, self.covariates, self.keep, self.text
        return any(j in chosen[view] for chosen in options)


class Reason(Enum):
    """Why a column is no feature. The value is how the description says so."""

    TARGET = ""  # which goes without saying
    TARGET_NAME = "the target's name"
    DROPPED = "{drop}"
    SPLIT_BY = "{split_by}"
    ID = "id"
    SUBJECT = "subject; {keep} uses it"
    IN_NO_VIEW = "in no view; {keep} uses it"
    NO_MARKER = "not markers; {covariates} or {keep} uses them"
    MEMBER = "joins a matrix"
    HEADER = "describes the sequence; {keep} uses it"
    EMPTY = "empty"
    FREE_TEXT = "mostly distinct text; {text} or {keep} uses it"
    ROW_NUMBERS = "row numbers; {keep} uses it"
    OUTCOME = "another outcome; {keep} uses it"
    COPY = "copies the target"
    ONE_CLASS = "filled for one class only, which copies the target"

    def in_words(self, style: OptionStyle) -> str:
        """The reason, with any option as this user would write it."""
        options = ("drop", "split_by", "keep", "covariates", "text")
        return self.value.format_map({name: style.option(name) for name in options})
