"""The pluggy hooks. Each returns a list of classes, which are registered under their `name`."""

import pluggy

hookspec = pluggy.HookspecMarker("mklbench")
hookimpl = pluggy.HookimplMarker("mklbench")


@hookspec
def mklbench_penalties() -> None:
    """Subclasses of Penalty, baselines included."""


@hookspec
def mklbench_methods() -> None:
    """Subclasses of Method, such as ScikitLearn: what is compared, but is no penalty."""


@hookspec
def mklbench_losses() -> None:
    """Subclasses of Loss."""


@hookspec
def mklbench_kernels() -> None:
    """Subclasses of KernelFunction or Dictionary."""


@hookspec
def mklbench_datasets() -> None:
    """Subclasses of Design, RealData or Suite."""


@hookspec
def mklbench_solvers() -> None:
    """Subclasses of Solver."""


@hookspec
def mklbench_metrics() -> None:
    """Subclasses of Metric."""


@hookspec
def mklbench_experiments() -> None:
    """Subclasses of Experiment, for `mklbench reproduce`."""
