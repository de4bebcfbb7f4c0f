"""What a check is, and how it can end."""

import pickle
from dataclasses import dataclass
from typing import ClassVar, Literal

import cloudpickle
from cvxpy.error import DCPError

from mklbench.core.arrays import Array
from mklbench.core.settings import Named


class Fault(AssertionError):
    """A check failed."""


class NotApplicableError(Exception):
    """The plugin has nothing for a check to test. Any other error fails the check."""


@dataclass(frozen=True)
class Checked:
    """The outcome of one check."""

    check: str
    status: Literal["ok", "skipped", "FAILED"]
    detail: str = ""

    def __str__(self) -> str:
        line = f"{self.status:8}{self.check}"
        return f"{line}: {self.detail}" if self.detail else line


class Checks:
    """The checks of one plugin.

    Each of `names` is a method. It raises Fault or NotApplicableError, or else may return a remark
    for the user on what it found to hold.
    """

    names: ClassVar[tuple[str, ...]]
    original: Named  # what is checked
    setting = ""  # the parameters at which it is checked, which a failure names

    def run(self, check: str) -> Checked:
        """Run the check of this name, and turn whatever it raises into an outcome."""
        where = f" ({self.setting})" if self.setting else ""
        try:
            remark = getattr(self, check)()
        except NotApplicableError as reason:
            return Checked(check, "skipped", str(reason))
        except Fault as fault:
            return Checked(check, "FAILED", f"{fault}{where}")
        except DCPError:  # its own message is a dump of the whole expression
            return Checked(check, "FAILED", f"cvxpy cannot prove a `formula` convex{where}")
        except Exception as error:
            first_line = f"{type(error).__name__}: {error}".splitlines()[0]
            return Checked(check, "FAILED", first_line + where)
        return Checked(check, "ok", remark or "")

    def pickling(self) -> str:
        """Check that the plugin survives pickling, by which it travels to a worker."""
        copy = pickle.loads(cloudpickle.dumps(self.original))
        if dict(copy).keys() != dict(self.original).keys() or repr(copy) != repr(self.original):
            raise Fault(f"it comes back from pickling as {copy!r}")
        return "it can be sent to a worker process"


def show(x: Array) -> str:
    """Write a vector briefly, for a counter-example."""
    return "[" + ", ".join(f"{value + 0:.4g}" for value in x) + "]"  # adding 0 turns -0 to 0
