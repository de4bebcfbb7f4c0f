"""The pluggy hooks. Each returns a list of classes, which are registered under their `name`."""

import pluggy

hookspec = pluggy.HookspecMarker("mklbench")
# The decorator for a plugin's hook functions, whose names are those below.
hookimpl = pluggy.HookimplMarker("mklbench")


@hookspec
def mklbench_penalties() -> None:
    """List subclasses of Penalty, baselines included."""


@hookspec
def mklbench_methods() -> None:
    """List subclasses of Method, such as ScikitLearn: what is compared, but is no penalty."""


@hookspec
def mklbench_losses() -> None:
    """List subclasses of Loss."""


@hookspec
def mklbench_kernels() -> None:
    """List subclasses of KernelFunction or Dictionary."""


@hookspec
def mklbench_datasets() -> None:
    """List subclasses of Design, RealData or Suite."""


@hookspec
def mklbench_solvers() -> None:
    """List subclasses of Solver."""


@hookspec
def mklbench_metrics() -> None:
    """List subclasses of Metric."""


@hookspec
def mklbench_experiments() -> None:
    """List subclasses of Experiment, for `mklbench reproduce`."""
