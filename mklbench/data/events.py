"""Columns of times and events, as people write them, for files and Python alike."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data import cells
from mklbench.data.option_style import OptionStyle

# Words that mean the same whatever their column is called.
EVENT_WORDS = {
    *("dead", "deceased", "died", "death", "expired", "event", "failed", "failure", "uncensored"),
    *("relapse", "relapsed", "recurred", "recurrence", "progressed", "progression", "churned"),
    "recurred progressed",
}
CENSORED_WORDS = {
    *("alive", "living", "survived", "censored", "censor", "right censored", "not dead"),
    *("lost", "lost to follow up", "no event", "no relapse", "no recurrence", "no progression"),
    *("event free", "disease free", "diseasefree", "progression free", "progressionfree"),
    *("surviving", "survives", "survivor", "active", "retained", "remission", "in remission"),
    *("stayed", "ongoing"),
}
# Pairs of codes that answer the column's name with no and yes. R's survival has 1 and 2.
FLAGS = (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("1", "2"))
MOST_OUTCOMES = 3  # the values of a column that may hold events, one of them a competing event

# A flag with such a name is set for the rows without the event, at least in some files.
_NEGATIONS = ("no", "not", "non", "never", "without", "still")
_OPPOSITE = re.compile(
    rf"\b({'|'.join(sorted([*CENSORED_WORDS, *_NEGATIONS]))})\b"
    r"|(?<!li)(?<!un)cens|cnsr|alive|free\b|^surviv(e|al)$"
)
_EVENT = re.compile(
    r"status|event|(?<!li)cens|cnsr|\b(f?u?stat|dead|deaths?|died|deceased|vital|delta)\b"
)
_TIME = re.compile(
    r"time|surv\w*|follow ?up|duration|tenure|\b(days?|weeks?|months?|mos?|years|yrs|os|pfs|dfs)\b"
)
_ENDPOINT = re.compile(r"\b(os|dss|[dpre]f[si]|dmfs)\b|surviv|death|relapse|recurrence|progression")
_UNIT = re.compile(r"time|\b(days?|weeks?|months?|mos?|years?|yrs)\b")


def _words(text: str) -> str:
    """A name or a label in lower case, with one space between its words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return re.sub(r"[\W_]+", " ", spaced).strip().lower()


def _plain(label: str) -> str:
    """A label in the form in which it is compared: 1.0 is 1, and 1:DECEASED is deceased."""
    if cells.is_number(label):
        return f"{cells.number(label):g}"
    return _words(re.sub(r"^\d+\s*:", "", label))


def read_events(
    labels: Sequence[str], name: str, marked: Collection[str], style: OptionStyle
) -> tuple[Array, str]:
    """Read a column of events as 1 for an event and 0 for a censored row.

    `marked` are the labels that the user says are events, if any. Returns the numbers, and
    words that say which labels were taken for which. An unclear direction is an error.
    """
    plain = {label: _plain(label) for label in sorted(set(labels))}
    meant = _marked(plain, name, marked) or _usual_events(set(plain.values()), name)
    if meant is None:
        raise _unclear(name, list(plain), style)
    event_labels = [label for label in plain if plain[label] in meant]
    if not event_labels:
        raise InputError(f"{name!r} has no event: it holds only {some(plain)}")
    events = np.isin(labels, event_labels)
    reading = f"{count(int(events.sum()), 'event')} where {name!r} is {some(event_labels)}"
    reading += f", and {np.sum(~events)} censored"
    if not events.all():
        reading += f" where it is {some(label for label in plain if label not in event_labels)}"
    return events.astype(float), reading


def _unclear(name: str, labels: Sequence[str], style: OptionStyle) -> InputError:
    """The error for a column whose labels do not say which rows had the event."""
    remedy = f"Give {style.with_column('event', f'{name}=VALUE')} with the event's value"
    if style is OptionStyle.PYTHON:  # an estimator has no such keyword
        remedy = "Make it True where the event was seen, and call it 'event'"
    return InputError(
        f"it is unclear which values of {name!r} mean that the event was seen, and which that the "
        f"time is censored; it has {some(labels)}. {remedy}"
    )


def _marked(plain: dict[str, str], name: str, marked: Collection[str]) -> set[str]:
    """The plain forms of the labels that the user has named. 1 also names 1:DECEASED."""
    meant = set()
    for value in marked:
        named = {plain[label] for label in plain if label.partition(":")[0] == value}
        named |= {_plain(value)} & set(plain.values())
        if not named:
            raise InputError(f"{name!r} has no value {value!r} for the event; it has {some(plain)}")
        meant |= named
    return meant


def _usual_events(present: set[str], name: str) -> Collection[str] | None:
    """The plain labels that mean an event by common use, or None if that is unclear."""
    if present <= EVENT_WORDS | CENSORED_WORDS:
        return EVENT_WORDS
    if _OPPOSITE.search(_words(name)):
        return None  # such a column is 1 for the censored in some files, and 0 in others
    return next(([yes] for no, yes in FLAGS if present <= {no, yes}), None)


def is_time_name(name: str) -> bool:
    """Whether a column of this name may hold the time to an event."""
    return bool(_TIME.search(_words(name)))


def is_event_name(name: str) -> bool:
    """Whether a column of this name may say which times ended in the event."""
    return bool(_EVENT.search(_words(name)))


def looks_like_events(name: str, labels: Iterable[str], time_name: str) -> bool:
    """Whether a column may hold the events of the times in the column `time_name`."""
    distinct = set(labels) - {""}
    if not 1 < len(distinct) <= MOST_OUTCOMES:
        return False
    present = set(map(_plain, distinct))
    if present & EVENT_WORDS and present & CENSORED_WORDS:
        return True
    are_codes = present <= {code for pair in FLAGS for code in pair}
    return are_codes and (is_event_name(name) or _words(name) == _stem(time_name))


def refuse_lone_time(time_name: str, event_name: str, style: OptionStyle) -> InputError:
    """The error for a time that is given as a plain number, beside its events."""
    return InputError(
        f"{time_name!r} looks like a survival time that is censored by {event_name!r}, and a "
        f"regression on it would learn the length of follow-up; give "
        f"{style.with_column('event', event_name)}, or {style.with_word('task', 'regression')} "
        "if it is an ordinary number"
    )


def other_outcomes(names: Sequence[str]) -> list[int]:
    """The positions of columns that make a pair of time and event, as DFS_MONTHS and DFS_STATUS."""
    stems = {j: _stem(name) for j, name in enumerate(names) if _ENDPOINT.search(_words(name))}
    times = {j: stem for j, stem in stems.items() if _UNIT.search(_words(names[j]))}
    events = {j: stem for j, stem in stems.items() if j not in times and stem in times.values()}
    return sorted([*events, *(j for j, stem in times.items() if stem in events.values())])


def _stem(name: str) -> str:
    """A name without its words for a unit of time or for a status."""
    return " ".join(re.sub(r"status|event", " ", _UNIT.sub(" ", _words(name))).split())
