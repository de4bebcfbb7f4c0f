"""Times with events, exposures and several targets, from files and from Python."""

import numpy as np
import pandas as pd
import pytest
from censored import structured

from mklbench import InputError, Source, make_dataset, read_dataset
from mklbench.data import splits

N = 60
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(N, 2)), columns=["dose", "age"])
TIMES = RNG.exponential(30, N).round(2)
DIED = RNG.permutation(N) < 24


@pytest.fixture
def read(tmp_path):
    def run(columns, **options):
        X.assign(**columns).to_csv(tmp_path / "table.csv", index=False)
        return read_dataset(Source(str(tmp_path / "table.csv"), **options))

    return run


def names(data):
    return [column.name for column in data.schema.columns]


@pytest.mark.parametrize(
    ("event", "yes", "no"),
    [
        ("status", 1, 0),
        ("status", "1.0", "0.0"),
        ("status", 2, 1),
        ("license_cancelled", 1, 0),
        ("status=x", "x", ""),
        ("event", "TRUE", "FALSE"),
        ("died", "Yes", "no"),
        ("OS_STATUS", "1:DECEASED", "0:LIVING"),
        ("DFS", "1:Recurred/Progressed", "0:DiseaseFree"),
        ("censored", "dead", "Alive"),
        ("censorship=0", 0, 1),
        ("status=1", "1:gone", "0:here"),
        ("cause=cancer", "cancer", "other"),
    ],
)
def test_events_are_read_as_people_write_them(read, event, yes, no):
    column = event.partition("=")[0]
    data = read({"t": TIMES, column: np.where(DIED, yes, no)}, target="t", event=event)
    np.testing.assert_array_equal(data.target, np.c_[TIMES, DIED])
    assert data.task == "survival" and names(data) == ["dose", "age"]
    assert "24 events" in data.description and "36 censored" in data.description


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *[
            (name, DIED.astype(int))
            for name in (
                "censorship",
                "CNSR",
                "is_alive",
                "Survived",
                "no_event",
                "surviving",
                "event_free_survival",
                "still_active",
                "retained",
                "in_remission",
            )
        ],
        ("censored", DIED),
        ("status", np.arange(N) % 3),
        ("status", np.where(DIED, "A", "B")),
        ("status", np.resize(["dead", "alive", "dead of other causes"], N)),
    ],
)
def test_an_unclear_direction_stops(read, name, values):
    with pytest.raises(InputError, match=f"unclear.*--event '{name}=VALUE'"):
        read({"t": TIMES, name: values}, target="t", event=name)


@pytest.mark.parametrize(
    ("time", "event", "values"),
    [
        ("OS_Months", "OS_Status", np.where(DIED, "DECEASED", "LIVING")),
        ("time", "status", DIED + 1),
        ("futime", "fustat", DIED + 0),
        ("OS.time", "OS", DIED + 0),
        ("survival_months", "censorship", DIED + 0),
        ("days", "outcome", np.where(DIED, "dead", "alive")),
    ],
)
def test_a_time_without_its_event_stops(read, time, event, values):
    columns = {time: TIMES, event: values}
    with pytest.raises(InputError, match=f"censored by '{event}'.*--event"):
        read(columns, target=time)
    with pytest.raises(InputError, match=f"censored by '{event}'.*event="):
        make_dataset(X.assign(**{event: values}), pd.Series(TIMES, name=time))
    with pytest.raises(InputError, match="survival time"):
        make_dataset(X, pd.DataFrame(columns))
    assert read(columns, target=time, task="regression").task == "regression"


@pytest.mark.parametrize(
    ("time", "other", "values"),
    [("price", "status", DIED + 0), ("time", "status", np.where(DIED, "single", "married"))],
)
def test_an_ordinary_number_beside_a_status_is_a_regression(read, time, other, values):
    assert read({time: TIMES, other: values}, target=time).task == "regression"


def test_columns_that_give_survival_away_are_left_out(read):
    columns = {
        "months": TIMES,
        "status": DIED + 0,
        "in_days": (TIMES * 30.44).round(),
        "logged": np.log1p(TIMES),
        "vital": np.where(DIED, "Dead", "Alive"),
        "death_at": np.where(DIED, RNG.normal(size=N), np.nan),
        "DFS_MONTHS": TIMES * RNG.random(N),
        "DFS_STATUS": RNG.integers(2, size=N),
        "smoking_years": RNG.normal(size=N),
        "smoking_status": RNG.integers(2, size=N),
    }
    data = read(columns, target="months", event="status")
    assert names(data) == ["dose", "age", "smoking_years", "smoking_status"]
    assert "DFS_STATUS" in names(
        read(columns, target="months", event="status", keep=["DFS_STATUS"])
    )


def test_rows_without_a_time_or_an_event_are_left_out_and_splits_keep_the_events_share(read):
    columns = {"t": np.r_[np.nan, TIMES[1:]], "died": np.r_[DIED[:-1], np.nan]}
    data = read(columns, target="t", event="died")
    assert len(data) == N - 2 and "2 rows" in data.description
    for seed in range(5):
        _, test = splits.holdout(data, 0.5, seed)
        assert abs(2 * data.target[test, 1].sum() - data.target[:, 1].sum()) <= 1
    with pytest.raises(InputError, match="loo cannot"):
        splits.leave_out(data, 0)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"t": TIMES - 5, "e": DIED}, {"event": "e"}, "is negative in"),
        ({"t": TIMES, "e": 0}, {"event": "e"}, "has no event"),
        ({"t": TIMES, "e": DIED}, {"event": "e=dead"}, "has no value 'dead'"),
        ({"t": TIMES}, {"event": "t"}, "both --target and --event"),
        ({"t": TIMES, "e": np.where(DIED, 1, np.nan)}, {"event": "e"}, "a blank means censored"),
        ({"t": ["28.47+", *TIMES[1:]], "e": DIED}, {"event": "e"}, "marks a censored time"),
        ({"t": TIMES}, {"task": "survival"}, "needs --event"),
        ({"t": pd.date_range("2020", periods=N), "e": DIED}, {"event": "e"}, "holds dates"),
        ({"t": TIMES, "e": DIED + 0}, {"exposure": "e"}, "not positive in 36 rows"),
        ({"t": TIMES, "e": DIED, "u": 2}, {"event": "e", "exposure": "u"}, "holds counts"),
        ({"t": TIMES, "u": np.resize(["a", "b"], N)}, {"target": ("t", "u")}, "all be numbers"),
        ({"t": TIMES, "u": 1}, {"target": ("t", "u")}, "'u' has fewer than two values"),
    ],
)
def test_a_bad_outcome_is_named(read, columns, options, message):
    with pytest.raises(InputError, match=message):
        read(columns, **{"target": "t"} | options)


def test_every_python_form_of_survival_is_the_same_data():
    forms = [
        make_dataset(X, structured(DIED, TIMES)),
        make_dataset(X, np.array([*zip(DIED, TIMES)], [("cens", bool), ("time", float)])),
        make_dataset(X, pd.DataFrame({"t": TIMES, "status": DIED + 1}), task="survival"),
        make_dataset(X, np.c_[TIMES, DIED], task="survival"),
        make_dataset(X, TIMES, event=DIED),
        make_dataset(X.assign(censored=~DIED), TIMES, event="censored=False"),
    ]
    for data in forms:
        np.testing.assert_array_equal(data.target, np.c_[TIMES, DIED])
        assert data.task == "survival" and names(data) == ["dose", "age"]


@pytest.mark.parametrize("target", [("y_a", "y_b"), "y_a,y_b", "y_*"])
def test_a_row_may_lack_some_of_several_targets(read, target):
    Y = RNG.normal(size=(N, 2))
    Y[:5, 0] = Y[4:9, 1] = np.nan
    data = read({"y_a": Y[:, 0], "y_b": Y[:, 1], "twice": 2 * Y[:, 1]}, target=target)
    np.testing.assert_allclose(data.target, np.delete(Y, 4, axis=0))
    assert data.target_names == ("y_a", "y_b") and names(data) == ["dose", "age"]


def test_groups_may_be_columns_of_genes_whose_assays_are_endings(read, tmp_path):
    (tmp_path / "sets.csv").write_text("Kinases,Markers,Others\nABL1,CD4,TP53\nAKT1,,\n")
    genes = ["ABL1_rnaseq", "ABL1_cnv", "AKT1_rnaseq", "CD4_rnaseq", "TP53_cnv"]
    columns = {gene: RNG.normal(size=N) for gene in genes} | {"y": TIMES}
    data = read(columns, target="y", groups=str(tmp_path / "sets.csv"))
    assert data.schema.groups == {"Kinases": (2, 3, 4), "Markers": (5,), "Others": (6,)}


def test_a_field_called_censored_is_not_taken_for_the_event():
    y = np.array([*zip(~DIED, TIMES)], [("censored", bool), ("time", float)])
    with pytest.raises(InputError, match="call it 'event'"):
        make_dataset(X, y)
