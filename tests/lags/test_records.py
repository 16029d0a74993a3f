"""A record that is not evenly spaced, or is too short, is refused with the place of the fault."""

import numpy as np
import pandas as pd
import pytest

import symciper
from tests.lags.records import LAGS, TERMS, get_coefficients, make_record, make_runs

DAYS = pd.date_range("2024-01-01", periods=200)
RECORD = make_record()


@pytest.mark.parametrize(
    "times", [DAYS, DAYS.strftime("%d/%m/%Y"), pd.date_range("2000", periods=200, freq="MS"), np.arange(200) / 10]
)
def test_a_column_of_times_is_no_input(times):
    found = symciper.discover(RECORD.assign(when=times), "y", lags=LAGS)
    assert set(get_coefficients(found.best)) == TERMS
    assert "Column 'when' was taken for the time of the rows, and is no input." in found.notes


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (RECORD.assign(day=DAYS).drop(50), {}, "'day' has a step of 2 days before row 51"),
        (RECORD.set_index(DAYS).drop(DAYS[50]), {}, "The index has a step of 2 days before row 2024-02-21"),
        (RECORD.assign(day=DAYS)[::-1], {}, "'day' goes back in row 198"),
        (RECORD.assign(time=np.r_[0:100, 99:199]), {}, "'time' stands still in row 100"),
        (RECORD.assign(time=np.r_[0:100, 0:100]), {}, "tell several runs apart with `by`"),
        (RECORD.assign(day=DAYS.where(RECORD.index != 7)), {}, "'day' has no time in row 7"),
        (RECORD.assign(u=RECORD.u.mask(RECORD.index == 40)), {}, "'u' has a missing value .* row 40"),
        (RECORD[:10], {}, "too few rows for lags=4: 6 of the 10"),
        (make_runs()[:123], {"by": "run"}, "starts in row 120 .* has too few rows: 3"),
        (RECORD.assign(run=np.repeat(["a", "b", "a", "b"], 50)), {"by": "run"}, "breaks off, and goes on in row 100"),
        (RECORD, {"by": "run"}, "no column 'run'"),
        (RECORD, {"by": "y"}, "only tells the runs apart"),
        (RECORD, {"lags": 0}, "1 or more"),
        (RECORD, {"lags": 10**9}, "the limit is about 5,000"),
    ],
)
def test_a_faulty_record_is_refused(table, options, message):
    with pytest.raises(symciper.InputError, match=message):
        symciper.discover(table, "y", **{"lags": LAGS} | options)


def test_a_dropped_row_takes_with_it_the_rows_whose_history_it_is():
    record = RECORD.assign(y=RECORD.y.mask(RECORD.index == 40))
    model = symciper.discover(record, "y", lags=LAGS, missing="drop").best
    assert model.rows == 200 - LAGS - (1 + LAGS) and model.rmse < 0.025
    assert any("5 in all were not fitted" in note for note in model.notes)


def test_a_filtered_frame_gets_a_note():
    assert any("jump before row 51" in note for note in symciper.discover(RECORD.drop(50), "y", lags=LAGS).notes)


def test_a_model_refuses_a_record_with_another_step():
    model = symciper.discover(RECORD.assign(day=DAYS), "y", lags=LAGS).best
    hourly = RECORD.assign(day=pd.date_range("2024", periods=200, freq="h"))
    with pytest.raises(symciper.InputError, match="step of 1 hour, and the equation holds for a step of 1 day"):
        model.simulate(hourly)


def test_a_dask_table_is_refused():
    partitions = pytest.importorskip("dask.dataframe").from_pandas(RECORD, npartitions=2)
    with pytest.raises(symciper.InputError, match="must be in memory"):
        symciper.discover(partitions, "y", lags=LAGS)
