"""Named lists of datasets, among them those that each kind of study runs by default."""

from mklbench import Suite, hookimpl


class Comparison(Suite):
    """What `compare` runs when it is given no data"""

    name = "compare-suite"
    members = (
        "sparse",
        "dense",
        "diabetes:decoys=150",
        "rate-classes",
        "rate-regression",
    )
    default_of = ("compare",)


class Rates(Suite):
    """What `rates` runs when it is given no data"""

    name = "rates-suite"
    members = ("sobolev",)
    default_of = ("rates",)


class Recovery(Suite):
    """What `recovery` sweeps when it is given no data"""

    name = "recovery-suite"
    members = ("additive",)
    default_of = ("recovery",)
    vary = {"M": (20, 100), "sparsity": (2, 6), "correlation": (0, 0.7)}


class Offline(Suite):
    """Synthetic and bundled datasets that need no network"""

    name = "offline-suite"
    members = (
        "additive",
        "additive-regression",
        "interactions",
        "sobolev",
        "sobolev-classes",
        "gaussian-classes",
        "zhao-liu-a",
        "zhao-liu-b",
        "kloft",
        "breast-cancer",
        "diabetes",
        "wine",
    )


class Classic(Suite):
    """Sonar, ionosphere, spambase, colon and airfoil, from OpenML"""

    name = "openml-suite"
    members = tuple(f"openml:id={number}" for number in (40, 59, 44, 45087, 44957))


@hookimpl
def mklbench_datasets() -> list[type]:
    return [Comparison, Rates, Recovery, Offline, Classic]
