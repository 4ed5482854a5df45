"""The repairs that every format gets, wherever in the log the fault lies."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from simreal_ros.errors import InputError
from simreal_ros.logs.cleaning import BLOCK_ROWS, Recording, cleaned

COUNT = BLOCK_ROWS + 200
TIME = 100 + np.arange(COUNT) / 1000
ANGLE = np.linspace(0, 1, COUNT)

rows = st.one_of(st.integers(10, COUNT - 12), st.integers(BLOCK_ROWS - 45, BLOCK_ROWS + 10))


def clean(time, angle):
    table = np.column_stack([time, angle, np.full((len(time), 4), np.nan)])
    blocks = [table[start : start + BLOCK_ROWS] for start in range(0, len(table), BLOCK_ROWS)]
    return np.vstack(list(cleaned(Recording("the log", ("a",), blocks))))[:, :2].T


def test_a_clean_log_with_a_gap_passes_in_silence(caplog):
    time = TIME + 30 * (ANGLE > 0.5)
    np.testing.assert_array_equal(clean(time, ANGLE), [time, ANGLE])
    assert not caplog.text


@given(row=rows, late=st.integers(1, 6))
def test_a_late_sample_is_put_back(row, late):
    order = np.insert(np.delete(np.arange(COUNT), row), row + late, row)
    np.testing.assert_array_equal(clean(TIME[order], ANGLE[order]), [TIME, ANGLE])


@given(row=rows)
def test_a_repeated_sample_counts_once(row):
    order = np.insert(np.arange(COUNT), row, row)
    np.testing.assert_array_equal(clean(TIME[order], ANGLE[order]), [TIME, ANGLE])


@given(row=rows, count=st.integers(1, 3), error=st.sampled_from([-100, -0.5, 0.5, 1e6]))
@example(row=0, count=1, error=1e6)
@example(row=COUNT - 1, count=1, error=-100)
def test_stray_stamps_are_dropped(row, count, error):
    stray = (np.arange(COUNT) >= row) & (np.arange(COUNT) < row + count)
    np.testing.assert_array_equal(clean(TIME + error * stray, ANGLE), [TIME[~stray], ANGLE[~stray]])


@given(row=rows, back=st.sampled_from([0.05, 3.0, 100.0]))
def test_a_step_of_the_clock_becomes_a_gap(row, back):
    time, angle = clean(TIME - back * (np.arange(COUNT) >= row), ANGLE)
    np.testing.assert_array_equal(angle, ANGLE)
    expected = np.where(np.arange(1, COUNT) == row, 1.0, 0.001)
    np.testing.assert_allclose(np.diff(time), expected, atol=1e-9)


@pytest.mark.parametrize("order", [np.arange(99)[::-1], np.random.default_rng(0).permutation(999)])
def test_rows_in_no_order_are_refused(order):
    with pytest.raises(InputError, match="Sort the rows by time"):
        clean(TIME[order], ANGLE[order])


def test_a_clock_that_stands_still_is_refused():
    with pytest.raises(InputError, match="same time"):
        clean(0 * TIME, ANGLE)


@pytest.mark.parametrize("lowest", [-np.pi, 0.0])
def test_wrapped_angles_are_unwrapped(lowest):
    angle = 1 + 30 * np.sin(7 * ANGLE)
    np.testing.assert_allclose(clean(TIME, (angle - lowest) % (2 * np.pi) + lowest)[1], angle)


def test_a_long_move_during_a_gap_is_not_a_wrap():
    angle = [-2.8, -2.8, 2.8, 2.8]
    np.testing.assert_array_equal(clean([0, 0.01, 5, 5.01], angle)[1], angle)
