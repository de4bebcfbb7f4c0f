"""A method pays for the shared work that it uses, and for no compiling. The clock here is fake."""

import numba
import numpy as np
import pytest
from numba.core import event
from support import rows

from mklbench.fitting import factor_cache
from mklbench.fitting.resources import clock
from mklbench.fitting.resources.clock import Shared, Stopwatch, off_the_clock


@pytest.fixture
def spend():
    """A function that makes so many seconds pass, which nothing else does."""
    spent = []
    token = clock._clock.set(lambda: float(sum(spent)))
    yield spent.append
    clock._clock.reset(token)


def test_shared_work_is_charged_once_to_each_user(spend):
    with Stopwatch() as first:
        base = Shared(lambda: spend(1))
        upper = Shared(lambda: (base.use(), spend(10)))
        base.use()
        upper.use()
        spend(100)
    with Stopwatch() as second, Stopwatch() as inner:
        upper.use()
        upper.use()
    with Stopwatch() as third, off_the_clock():
        upper.use()
    assert [w.seconds for w in (first, second, inner, third)] == pytest.approx([111, 11, 11, 0])


def test_compiling_is_on_no_clock(spend):
    class Slow(event.Listener):
        def on_start(self, _):
            spend(1000)

        def on_end(self, _):
            pass

    with event.install_listener("numba:compile", Slow()), Stopwatch() as watch:
        numba.njit(lambda x: x + 1)(1)
        spend(1)
    assert watch.seconds == pytest.approx(1) and clock._clock.get()() > 1000


def test_each_method_pays_for_its_factors_whichever_came_first(spend, monkeypatch):
    factorise = factor_cache.factorise
    monkeypatch.setattr(factor_cache, "factorise", lambda *a: spend(1) or factorise(*a))
    found = rows(datasets="additive-regression:n=40:M=4", penalties="l1,mixed,covariates")
    seconds = found.set_index("penalty")["seconds"]
    # All rows and three folds. The covariates alone take one empty factor.
    np.testing.assert_allclose(seconds[["l1", "mixed"]], 4)
    assert seconds["covariates"] == pytest.approx(1)
