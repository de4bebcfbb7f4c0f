"""The checks of losses, kernels and methods: built-ins pass, and each planted fault is caught."""

import threading

import cvxpy as cp
import numpy as np
import pytest
from support import manual_example

import mklbench as mb
from mklbench.authoring import method_checks
from mklbench.authoring.checks import run_checks
from mklbench.extension.registry import registry

Counts = manual_example("counts.py")["Counts"]


def failures(plugin):
    return {o.check: o.detail for o in run_checks(plugin) if o.status == "FAILED"}


@pytest.mark.parametrize(
    ("category", "name"),
    [
        (c, name)
        for c in ("losses", "kernels", "methods")
        for name in registry().names(c)
        if name != "cox"
    ],  # tests/solvers/test_cox.py checks that
)
def test_every_built_in_passes(monkeypatch, category, name):
    # One task will do here, since forests are slow.
    two_classes = {"two classes": method_checks.TABLES["two classes"]}
    monkeypatch.setattr(method_checks, "TABLES", two_classes)
    statuses = [outcome.status for outcome in run_checks(registry().create(category, name))]
    assert "FAILED" not in statuses
    assert statuses.count("ok") >= 3


def test_the_manuals_plugins_pass():
    extras = manual_example("extras.py")
    for plugin in Counts, extras["Absolute"], extras["Cauchy"]:
        mb.check_plugin(plugin)
    mb.check_plugin(manual_example("neighbours.py")["Neighbours"])


def test_a_shared_name_has_each_of_its_plugins_checked(cli, monkeypatch):
    monkeypatch.setattr("mklbench.authoring.penalty_checks.PenaltyChecks.names", ["convexity"])
    output = cli("plugin check gaussian:width=2")
    assert "The penalty gaussian:width=2:\nok      convexity" in output
    assert "The kernel gaussian:width=2:\nok      symmetry" in output
    assert cli("plugin check gaussian:target_scale=2").startswith("ok      convexity")
    assert "did you mean 'huber'" in cli("plugin check hubber", status=1)


def test_a_loss_for_counts_does_not_fail_the_check_of_a_penalty(folder):
    (folder / "counts.py").write_text(manual_example("counts.py")["source"])
    registry().load_files(["counts.py"])
    mb.check_penalty("l1")


def changed(base, **methods):
    return type(base)("Faulty", (base,), {"__module__": __name__, **methods})()


@pytest.mark.parametrize(
    ("check", "method", "wrong"),
    [
        ("value", "formula", lambda _, y, f: cp.exp(f) - 1.01 * cp.multiply(y, f)),
        ("value", "formula", lambda _, y, f: cp.square(cp.sqrt(cp.exp(f))) - cp.multiply(y, f)),
        ("value", "domain", lambda _, y: (np.ones(len(y)), np.full(len(y), 2.0))),
        ("domain", "domain", lambda _, y: (np.full(len(y), -2.0), y)),
        ("dual", "dual", lambda _, y, alpha: Counts().dual(y, alpha) + 0.01),
        ("dual", "dual", lambda _, y, alpha: Counts().dual(y, alpha) - 0.01),
        ("dual_derivatives", "dual_derivatives", lambda _, y, a: (-np.log(y - a), 1 / (y - a))),
        ("dual_derivatives", "dual_derivatives", lambda _, y, a: (np.log(y - a), 2 / (y - a))),
        ("derivatives", "derivatives", lambda _, y, f: (np.exp(f) - y, np.exp(f))),
        ("derivatives", "derivatives", lambda _, y, f: (y - np.exp(f), np.exp(f) / 2)),
        ("mean", "mean", lambda _, f: f),
        ("mean", "mean", lambda _, f: np.exp(f) + 0.01),
        ("mean", "mean", lambda _, f: np.exp(f).mean()),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_wrong_loss_is_caught(monkeypatch, check, method, wrong):
    monkeypatch.setattr("mklbench.authoring.loss_checks.LossChecks.names", [check])
    assert f"`{method}`" in failures(changed(Counts, **{method: wrong}))[check]


def test_a_loss_with_a_link_is_told_that_it_needs_a_mean(monkeypatch):
    monkeypatch.setattr("mklbench.authoring.loss_checks.LossChecks.names", ["mean"])
    [without] = run_checks(changed(Counts, mean=mb.Loss.mean))
    assert without.status == "skipped"
    assert "seems to need one" in without.detail
    [declared] = run_checks(changed(Counts, mean=lambda _, f: np.exp(f)))
    assert declared.status == "ok"


def test_a_mean_that_the_loss_does_not_have_is_caught(monkeypatch):
    monkeypatch.setattr("mklbench.authoring.loss_checks.LossChecks.names", ["mean"])
    absolute = manual_example("extras.py")["Absolute"]
    assert "`mean`" in failures(changed(absolute, mean=lambda _, f: np.exp(f)))["mean"]


def test_a_domain_that_is_too_wide_is_caught():
    absolute = manual_example("extras.py")["Absolute"]
    wide = changed(absolute, domain=lambda _, y: (np.full(len(y), -1.0), np.full(len(y), 1.2)))
    with pytest.raises(AssertionError, match=r"FAILED  dual: .*anywhere in `domain`"):
        mb.check_plugin(wide)


def test_a_false_certificate_is_caught(monkeypatch):
    monkeypatch.setattr(mb.Problem, "rounding", property(lambda self: self.risk(self.y)))
    found = failures(Counts())
    assert list(found) == ["optimum"]
    assert "ends ok at" in found["optimum"]


class Bell(mb.KernelFunction):
    name = "bell"

    def __call__(self, x, z):
        return np.exp(-((x[:, None] - z) ** 2).sum(axis=2))


def shrunk_factor(self, x, tol, max_rank):
    found = mb.Linear().factor(x, tol, max_rank)
    return found._replace(rows=0.9 * found.rows, projection=0.9 * found.projection)


def misplaced_factor(self, x, tol, max_rank):
    found = mb.Linear().factor(x, tol, max_rank)
    return found._replace(projection=2 * found.projection)


def densely_different(self, x, z):
    return mb.Linear()(x, z) * (1 if isinstance(x, np.ndarray) else 2)


@pytest.mark.parametrize(
    ("check", "base", "methods"),
    [
        ("symmetry", Bell, {"__call__": lambda _, x, z: Bell()(x, z + 0.1)}),
        ("semidefinite", Bell, {"__call__": lambda _, x, z: np.tanh(x @ z.T)}),
        ("diagonal", Bell, {"diagonal": lambda _, x: np.full(len(x), 2.0)}),
        ("factor", mb.Linear, {"factor": shrunk_factor}),
        ("factor", mb.Linear, {"factor": misplaced_factor}),
        ("rows", Bell, {"__call__": lambda _, x, z: Bell()(x - x.mean(0), z - z.mean(0))}),
        ("takes_sparse", mb.Linear, {"__call__": densely_different}),
    ],
)
def test_a_wrong_kernel_is_caught_alone_and_in_a_dictionary(check, base, methods):
    function = changed(base, **methods)
    assert check not in failures(base())
    assert check in failures(function)
    assert check in failures(mb.Repeated(function=function, on="all"))


@pytest.mark.parametrize(
    "kernels",
    [
        lambda _, schema: [mb.Kernel("same", Bell(), (j,)) for j in schema.features],
        lambda _, schema: [mb.Kernel("all", Bell(), tuple(range(len(schema.columns))))],
        lambda _, schema: [mb.Kernel(str(np.random.default_rng().random()), Bell(), (0,))],
    ],
)
def test_a_wrong_dictionary_is_caught(kernels):
    assert "kernels" in failures(changed(mb.Dictionary, name="faulty", kernels=kernels))


class FirstFeature(mb.Method):
    name = "first-feature"

    def fit(self, lesson):
        if lesson.data.classes:
            raise mb.UnsupportedError("it is for regression")
        return mb.Fitted(lambda samples: self.answer(samples.table[:, :1]))

    def answer(self, x):
        return x


def unseeded(self, lesson):
    slope, fitted = np.random.default_rng().normal(size=2), FirstFeature().fit(lesson)
    return mb.Fitted(lambda samples: slope[0] + slope[1] * fitted.outputs(samples))


@pytest.mark.parametrize(
    ("check", "methods"),
    [
        ("shape", {"answer": lambda _, x: x[:, 0]}),
        ("finite", {"answer": lambda _, x: np.where(x > 1, np.nan, x)}),
        ("repeatable", {"fit": unseeded}),
        ("rows", {"answer": lambda _, x: x - x.mean()}),
        ("pickling", {"answer": lambda _, x, lock=threading.Lock(): x}),  # noqa: B008
    ],
)
def test_a_wrong_method_is_caught(check, methods):
    assert not failures(FirstFeature())
    assert list(failures(changed(FirstFeature, **methods))) == [check]
