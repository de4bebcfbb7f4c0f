"""How a message names an option: as the command line has it, or as a keyword of Python."""

from enum import Enum


class OptionStyle(Enum):
    """Whether the user came by the command line or by Python, so that advice fits their syntax."""

    COMMAND_LINE = "command line"
    PYTHON = "python"

    def option(self, name: str) -> str:
        """The option alone: `--split-by` or `split_by=`."""
        if self is OptionStyle.PYTHON:
            return f"{name}="
        return "--" + name.replace("_", "-")

    def with_column(self, name: str, column: str) -> str:
        """The option with a column: `--drop 'age'` or `drop='age'`."""
        if self is OptionStyle.PYTHON:
            return f"{name}={column!r}"
        return f"{self.option(name)} '{column}'"

    def with_word(self, name: str, word: str) -> str:
        """The option with a fixed word: `--task regression` or `task='regression'`."""
        if self is OptionStyle.PYTHON:
            return f"{name}={word!r}"
        return f"{self.option(name)} {word}"
