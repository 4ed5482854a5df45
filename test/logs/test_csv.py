"""CSV as people really have it gives the clean result, or names what is wrong."""

import csv
import re

import numpy as np
import pytest

from simreal_ros.errors import InputError
from simreal_ros.logs import CsvWriter, JointLog, read_log, write_csv

JOINTS = ("a_joint", "b_joint")
HEADER = "time,a_joint/position,b_joint/position,a_joint/effort,b_joint/effort"
TIME = 1.5 + 0.008 * np.arange(12)
TABLE = np.column_stack([TIME, np.sin(TIME), -np.cos(TIME), 1000 * TIME + 0.25, -TIME]).round(6)


def text(table=TABLE, header=HEADER):
    return "\n".join([header, *(",".join(f"{x:.6f}" for x in row) for row in table)]) + "\n"


CLEAN = text()
LINES = CLEAN.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def through_a_file(content, joints=JOINTS, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, joints, **options)

    return through_a_file


def assert_clean(log, table=TABLE):
    np.testing.assert_allclose(
        np.column_stack([log.time, log.position, log.effort]), table, atol=1e-6
    )


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', EUROPEAN).replace(";", ","),
    "thousands": re.sub(r"\b(1)(\d{3},)", r"\1.\2", EUROPEAN),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "title": ("Prüfstand 3, Montag\n\nsep=,\n" + CLEAN).encode("cp1252"),
    "units row": "".join([LINES[0], "s,rad,rad,Nm,Nm\n", *LINES[1:]]),
    "empty rows": "".join([*LINES[:4], "\n,,,,\n", *LINES[4:], "\n\n"]),
    "two files joined": "".join([*LINES[:4], LINES[0], *LINES[4:]]),
    "upper case": CLEAN.upper(),
    "commented header": "# " + CLEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "no final line break": CLEAN.rstrip(),
    "cut between cells": CLEAN + "1.596000,0.99",
    "cut in the last cell": CLEAN + "1.596000,0.999682,0.025201,1596.250000,-1.",
    "zeros after a power cut": CLEAN + "\0" * 300,
    "ms": text(TABLE * [1e3, 1, 1, 1, 1]),
    "ns": text(TABLE * [1e9, 1, 1, 1, 1]),
    "stated us": text(TABLE * [1e6, 1, 1, 1, 1], HEADER.replace("time", "Time (µs)")),
    "stated degrees": text(
        TABLE * [1, 180 / np.pi, 180 / np.pi, 1, 1], HEADER.replace("tion", "tion [deg]")
    ),
}


@pytest.mark.parametrize("variant", SAME)
def test_every_spelling_gives_the_same_numbers(read, variant):
    assert_clean(read(SAME[variant]))


@pytest.mark.parametrize("stamp", ["stamp", "stamp/sec,/joint_states/header/stamp/nanosec"])
def test_plotjuggler_gives_the_messages_own_stamps(read, stamp):
    series = [f"/joint_states/{name}" for name in HEADER.split(",")[1:]]
    lines = [",".join(["__time", "/imu/x", f"/joint_states/header/{stamp}", *series])]
    for time, *values in TABLE:
        cells = [time] if stamp == "stamp" else [1, round((time - 1) * 1e9)]
        lines.append(",".join(map(str, [time + 50.0003, "", *cells, *values])))
        lines.append(f"{time + 50.004},9.8" + "," * (len(cells) + 4))
    log = read("\n".join(lines) + "\n", joints=None)
    assert log.joints == JOINTS
    assert_clean(log)


def test_numbered_columns_take_their_names_from_the_cells(read):
    header = (
        "%time,field.name0,field.name1,field.position0,field.position1,field.effort0,field.effort1"
    )
    rows = [f"{t * 1e9:.0f},b_joint,a_joint,{b},{a},{eb},{ea}" for t, a, b, ea, eb in TABLE]
    assert_clean(read("\n".join([header, *rows, ""])))


def test_rows_with_half_an_arm_each_are_joined(read):
    rows = [f"{t},{a},,{ea},\n{t},,{b},,{eb}" for t, a, b, ea, eb in TABLE]
    assert_clean(read("\n".join([HEADER, *rows, ""])))


def test_poses_a_second_apart_are_not_taken_for_milliseconds(read):
    table = np.column_stack([np.arange(12), np.arange(12) / 5, TABLE[:, 2:]])
    assert_clean(read(text(table)), table)


def test_a_hole_drops_the_row_only_if_it_is_in_a_position(read, caplog):
    table = TABLE.copy()
    table[3, 1] = table[6, 4] = np.nan
    assert_clean(read(text(table).replace("nan", "")), np.delete(table, 3, axis=0))
    assert "1 sample(s) dropped for a missing time or position" in caplog.text


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?"])
def test_a_spreadsheets_error_for_a_time_is_not_taken_for_a_comment(read, caplog, error):
    assert_clean(read(CLEAN.replace(f"{TIME[3]:.6f}", error, 1)), np.delete(TABLE, 3, axis=0))
    assert caplog.records


def test_a_missing_velocity_is_derived(read):
    table = np.column_stack([TIME, 2 * TIME, np.where(np.arange(12) == 4, np.nan, 2.0)])
    np.testing.assert_allclose(read(text(table, "time,a/position,a/velocity"), None).velocity, 2.0)


BROKEN = {
    "is empty": "\n",
    "no rows of numbers": HEADER + "\n",
    "no header with a `time` column": "".join(LINES[1:]),
    "no position for b_joint": CLEAN.replace("b_joint", "c_joint"),
    "two columns for the effort of 'a_joint'": CLEAN.replace("b_joint/effort", "a_joint/effort"),
    "line 3: 'oops' in the column 'b_joint/effort'": CLEAN.replace("-1.508000", "oops"),
    "line 3 has 2 cells for 5 columns": "".join([*LINES[:2], "1.504,1\n", *LINES[2:]]),
    "separate the columns with semicolons": CLEAN.replace(".", ","),
    "gives time in 'min'": CLEAN.replace("time", "time [min]"),
    "position of 'a_joint' in 'ticks'": CLEAN.replace("tion", "tion [ticks]"),
    "a line of over 1,000,000": "x" * 1_100_000,
    "a spreadsheet": b"PK\x03\x04....",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_file_that_cannot_be_read_names_the_cause(read, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(BROKEN[cause])


def test_a_written_log_reads_back_exactly_whatever_its_names(tmp_path, caplog):
    values = np.random.default_rng(0).normal(size=(4, 5000, 3)) / 10
    log = JointLog(
        ("=cmd|' /C calc'!A0", 'a,"b"', "left/j"), 1.7e9 + np.arange(5000) / 999, *values
    )
    write_csv(tmp_path / "log.csv", log)
    back = read_log(tmp_path / "log.csv", log.joints)
    for field in ("time", "position", "velocity", "effort", "command"):
        np.testing.assert_array_equal(getattr(back, field), getattr(log, field))
    assert not caplog.text


def test_text_is_neither_a_formula_nor_a_terminal_escape(tmp_path):
    with CsvWriter(tmp_path / "out.csv", ["time", "@SUM(1)", "x"]) as writer:
        writer.write([0.5, 1.5], ["=1+1", "\x1b[2J\n"], [-1.0, -2.0])
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [["time", "'@SUM(1)", "x"], ["0.5", "'=1+1", "-1"], ["1.5", r"\x1b[2J\n", "-2"]]


def test_a_failed_run_leaves_the_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(ValueError, match="2 columns"), CsvWriter(tmp_path / "out.csv", ["t"]) as w:
        w.write([0.0], [1.0])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_iso_times_become_seconds_since_1970(tmp_path):
    path = tmp_path / "log.csv"
    times = [
        "2001-09-09T01:46:40",
        "2001-09-09 01:46:40.01Z",
        "2001-09-09T03:16:40.020000000+01:30",
    ]
    path.write_text("time,a/position\n" + "".join(f"{time},0.5\n" for time in times))
    assert read_log(path).time - 1e9 == pytest.approx([0.0, 0.01, 0.02], abs=1e-6)
    path.write_text("time,a/position\n09/09/2001 01:46,0.5\n")
    with pytest.raises(InputError, match=r"line 2.*Give seconds, or ISO 8601"):
        read_log(path)
