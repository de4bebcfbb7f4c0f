from mklbench import Suite, hookimpl


class Offline(Suite):
    """Synthetic and bundled datasets that need no network"""

    name = "offline-suite"
    members = (
        "additive",
        "additive-regression",
        "interactions",
        "sobolev",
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
    return [Offline, Classic]
