"""Dates and durations are numbers of days, whatever form they come in."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from mklbench import InputError, MKLRegressor, Source, make_dataset, read_dataset
from mklbench.data.dataset import Column, Schema
from mklbench.data.in_memory import frames
from mklbench.data.readers import read_samples
from mklbench.tracking.serving import Served

DAYS = 19723 + 9 * np.arange(12)  # from 2024-01-01
WHEN = pd.Series(pd.to_datetime(DAYS, unit="D"))
HOURS = np.arange(12) * 7 + 26
WAIT = pd.Series(pd.to_timedelta(HOURS, unit="h"))
Y = np.random.default_rng(0).normal(size=12).round(2)

DATES = {
    "seconds": WHEN.dt.as_unit("s"),
    "nanoseconds": WHEN.dt.as_unit("ns"),
    "zone": WHEN.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"),
    "objects": WHEN.dt.date,
    "periods": WHEN.dt.to_period("D"),
    "arrow": WHEN.astype("date32[pyarrow]"),
    **{
        form: WHEN.dt.strftime(form)
        for form in (
            *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y"),
            *("%m/%d/%y %I:%M %p", "%d-%b-%y", "%B %d, %Y", "%d%b%Y"),
        )
    },
}
DURATIONS = {
    "pandas": WAIT,
    "objects": pd.Series([dt.timedelta(hours=int(h)) for h in HOURS], dtype=object),
    "iso": WAIT.map(pd.Timedelta.isoformat),
    "clock": pd.Series([f"{h}:00:00" for h in HOURS]),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def csv(cells, name="t.csv"):
    pd.DataFrame({"when": cells, "y": Y[: len(cells)]}).to_csv(name, index=False)
    return name


def first_column(data):
    return data.samples.table[:, 0]


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [(form, DAYS) for form in DATES.values()] + [(form, HOURS / 24) for form in DURATIONS.values()],
    ids=[*DATES, *DURATIONS],
)
def test_every_form_gives_the_same_days(cells, wanted):
    table = pd.DataFrame({"when": cells, "y": Y})
    table.to_parquet("t.parquet")
    assert first_column(make_dataset(table[["when"]], Y)) == pytest.approx(wanted, abs=1e-9)
    for path in (csv(cells), "t.parquet"):
        assert first_column(read_dataset(Source(path, "y"))) == pytest.approx(wanted, abs=1e-9)


def test_months_quarters_and_numpy_arrays():
    months = pd.Series(pd.to_datetime(["2024-01-01", "2024-04-01", "2024-07-01"]))
    for unit in "MQ":
        data = read_dataset(Source(csv(months.dt.to_period(unit)), "y"))
        assert first_column(data).tolist() == [19723, 19814, 19905]
    assert (first_column(make_dataset(DAYS.astype("datetime64[D]")[:, None], Y)) == DAYS).all()


def test_cells_of_a_workbook_and_declared_dates_of_arff():
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["when", "wait", "at", "y"])
    for row in zip(WHEN, DURATIONS["objects"], map(dt.time, range(12)), Y):
        book.active.append(row)
    book.save("t.xlsx")
    table = read_dataset(Source("t.xlsx", "y")).samples.table
    assert table == pytest.approx(np.c_[DAYS, HOURS / 24, np.arange(12) / 24], abs=1e-6)

    with open("t.arff", "w") as file:
        file.write('@relation r\n@attribute d date "dd/MM/yyyy"\n@attribute y real\n@data\n')
        file.write("01/02/2024,3\n02/02/2024,1\n04/02/2024,2\n?,5\n")
    found = first_column(read_dataset(Source("t.arff", "y")))
    np.testing.assert_array_equal(found, [19754, 19755, 19757, np.nan])


def test_an_order_that_the_values_leave_open_is_asked_for():
    cells = ["01/01/2024", "01/02/2024", "03/02/2024"]
    with pytest.raises(InputError, match=r"line 3.*'01/02/2024' may be day-first.*--date-order"):
        read_dataset(Source(csv(cells), "y"))
    with pytest.raises(InputError, match=r"may be day-first or month-first.*pd.to_datetime"):
        make_dataset(pd.DataFrame({"when": cells}), Y[:3])
    data = read_dataset(Source("t.csv", "y", date_order="month-first"))
    assert first_column(data).tolist() == [19723, 19724, 19784]


@pytest.mark.parametrize("cell", ["2024-02-30", "2024-13-01", "soon", "45000", "13/01/55"])
def test_a_cell_that_is_no_date_is_named(cell):
    with pytest.raises(InputError, match=f"line 13, column 'when': '{cell}' cannot be read as a"):
        read_dataset(Source(csv([*DATES["%Y-%m-%d"][:11], cell]), "y"))


def test_a_clock_without_seconds_has_hours_unless_others_have_seconds():
    data = read_dataset(Source(csv(["06:00", "12:00", "18:00"]), "y"))
    assert first_column(data).tolist() == [0.25, 0.5, 0.75]
    with pytest.raises(InputError, match="'59:30' cannot be read as a duration"):
        read_dataset(Source(csv(["59:30", "1:02:03", "1:10:00"]), "y"))


@pytest.mark.parametrize(
    "cells",
    [["baseline", "7 days", "14 days"], ["1.2.10", "1.3.11"], ["1:10", "1:20"], ["1-Mar", "2-Sep"]],
)
def test_labels_that_resemble_times_stay_levels(cells):
    assert read_dataset(Source(csv(cells * 4), "y")).schema.columns[0].levels


def test_later_rows_are_read_as_training_was():
    train, later = csv(DATES["%d.%m.%Y"]), csv(["01/02/2024", "", "02/02/2024"], "later.csv")
    data = read_dataset(Source(train, "y", test=later))
    wanted = [19754, np.nan, 19755]
    np.testing.assert_array_equal(first_column(data)[12:], wanted)
    np.testing.assert_array_equal(first_column(read_samples(Source(later), data.schema)), wanted)


def test_a_model_predicts_alike_from_every_form():
    model = MKLRegressor("l1", lam=1e-3, kernels="linear").fit(WHEN.to_frame("when"), WAIT)
    served = Served(model.model_)
    wanted = model.predict(WHEN.to_frame("when"))
    assert wanted == pytest.approx(HOURS / 24, abs=0.02)
    assert model.score(WHEN.to_frame("when"), WAIT) > 0.99
    for cells in DATES.values():
        assert served.predict(cells.to_frame("when"))["prediction"].tolist() == wanted.tolist()
    with pytest.raises(InputError, match="'1704067200000' cannot be read as a date"):
        served.predict({"when": [1704067200000]})


def test_a_model_that_holds_dates_as_levels_keeps_them():
    schema = Schema((Column("when", ("2024-01-01 00:00:00", "2024-01-10 00:00:00")),))
    samples = frames.new_samples(frames.tables(WHEN[:2].to_frame("when")), schema)
    assert samples.table.tolist() == [[0], [1]]
    data = read_dataset(Source(csv(WHEN), "y", categorical=("when",)))
    assert len(data.schema.columns[0].levels) == 12


def test_dates_are_no_subjects_and_are_ids_only_where_they_join_files():
    visits = pd.DataFrame({"when": WHEN, "y": list("abbabaababba")}).loc[np.repeat(range(12), 4)]
    visits.assign(x=np.arange(48) / 7).to_csv("visits.csv", index=False)
    assert read_dataset(Source("visits.csv", "y")).schema.columns[0].time == "date"

    pd.DataFrame({"day": WHEN, "x": Y**2})[::-1].to_csv("x.csv", index=False)
    data = read_dataset(Source(csv(WHEN), "y", view={"v": "x.csv"}))
    assert data.samples.table == pytest.approx(data.target[:, None] ** 2)


def test_a_duration_may_be_the_target():
    data = read_dataset(Source(csv(WAIT), "when"))
    assert data.target == pytest.approx(HOURS / 24)
    assert make_dataset(Y[:, None], WAIT).target == pytest.approx(HOURS / 24)
