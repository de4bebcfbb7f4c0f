"""The errors that users see as one line, without a traceback, and the warnings of a fit."""


class InputError(ValueError):
    """The data, a name or a setting is at fault. The message names the cause."""


class UnsupportedError(InputError):
    """Two valid things, such as a penalty and a solver, cannot work together."""


class UnavailableError(InputError):
    """A dataset cannot be had here: it needs an extra, the network or a file."""


class EmptyModelWarning(UserWarning):
    """No kernel was selected."""


class RankWarning(UserWarning):
    """A kernel was cut to a rank that may change the result."""


class WildValueWarning(UserWarning):
    """A value lies far beyond the rest of its column."""


class SeparationWarning(UserWarning):
    """Unpenalised covariates classify some rows without error."""


class SuspectColumnWarning(UserWarning):
    """A column that an estimator was given is an id, free text or a copy of the target."""
