"""What the user said about the columns, and the reasons for which one may be left out."""

from dataclasses import dataclass
from enum import Enum

from mklbench.data.option_style import OptionStyle


@dataclass(frozen=True)
class Choices:
    """The columns that each option names, as positions in each view's table."""

    drop: dict[str, set[int]]
    categorical: dict[str, set[int]]
    covariates: dict[str, set[int]]
    keep: dict[str, set[int]]
    style: OptionStyle
    find_ids: bool = True  # whether to look for ids and subjects at all

    def asked(self, view: str) -> set[int]:
        """The columns that the user has named as features, which are therefore no ids."""
        return self.categorical[view] | self.covariates[view] | self.keep[view]

    def is_asked(self, view: str, j: int) -> bool:
        """Whether the user has named column j of a view as a feature."""
        return j in self.categorical[view] or j in self.covariates[view] or j in self.keep[view]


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
    EMPTY = "empty"
    FREE_TEXT = "mostly distinct text; {keep} uses it"
    ROW_NUMBERS = "row numbers; {keep} uses it"
    COPY = "copies the target"
    ONE_CLASS = "filled for one class only, which copies the target"

    def in_words(self, style: OptionStyle) -> str:
        """The reason, with any option as this user would write it."""
        options = ("drop", "split_by", "keep", "covariates")
        return self.value.format_map({name: style.option(name) for name in options})
