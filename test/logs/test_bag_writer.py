"""The recorder's bags are standard, and survive their writer."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from simreal_ros.errors import InputError
from simreal_ros.logs import BagWriter, read_log
from support.bags import JOINT_STATE, JOINTS, assert_is_motion, cdr, float_array, states

ARRAY = "std_msgs/msg/Float64MultiArray"

# Flushes after each 100 of 450 states, then is killed, unless the "disk" fills up before.
DOOMED = """
import os, resource, signal, sys
from simreal_ros.errors import InputError
from simreal_ros.logs import BagWriter
from support.bags import JOINT_STATE, cdr, states
records = [(topic, time, cdr(message)) for topic, time, message in states(450)]
writer = BagWriter(sys.argv[1])
writer.add_topic("/joint_states", JOINT_STATE)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    with writer:
        for row, record in enumerate(records, 1):
            writer.write(*record)
            if row % 100 == 0:
                writer.flush()
                print(row, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
except InputError as error:
    sys.exit(str(error))
"""


def test_other_readers_take_the_bag(tmp_path):
    records = states(30)
    with BagWriter(tmp_path / "run") as writer:
        writer.add_topic("/joint_states", JOINT_STATE)
        writer.add_topic("/robot_description", "std_msgs/msg/String", latched=True)
        for topic, time, message in records:
            writer.write(topic, time, cdr(message))
            writer.flush()
    with AnyReader([tmp_path / "run"]) as reader:
        read = [(time, reader.deserialize(data, c.msgtype)) for c, time, data in reader.messages()]
        assert (reader.message_count, reader.start_time) == (30, records[0][1])
        (qos,) = reader.topics["/robot_description"].connections[0].ext.offered_qos_profiles
    assert qos.durability.name == "TRANSIENT_LOCAL"
    assert [(t, list(m.effort)) for t, m in read] == [(t, list(m.effort)) for _, t, m in records]
    with (tmp_path / "run" / "run_0.mcap").open("rb") as file:
        assert len(list(make_reader(file, validate_crcs=True).iter_messages())) == 30


def test_commands_pair_with_states_in_lockstep_whatever_order_they_were_written_in(tmp_path):
    count = 4200
    wall_clock = np.cumsum(np.random.default_rng(0).integers(1, 10**7, 2 * count)).tolist()
    with BagWriter(tmp_path / "run") as writer:
        writer.add_topic("/joint_states", JOINT_STATE)
        writer.add_topic("/torque", ARRAY, joints=JOINTS[::-1])
        for row in range(count):
            writer.write("/torque", wall_clock[2 * row + 1], cdr(float_array([0, -row, row])))
        for row, (topic, _, message) in enumerate(states(count)):
            writer.write(topic, wall_clock[2 * row], cdr(message))
    log = read_log(tmp_path / "run", JOINTS)
    assert_is_motion(log, count)
    np.testing.assert_array_equal(log.command, np.arange(count)[:, None] * [1, -1, 0])


def test_a_recording_is_never_overwritten(tmp_path):
    (tmp_path / "keep").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        BagWriter(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_writing_flushes_by_itself(tmp_path, monkeypatch):
    clock = iter(np.arange(0, 100, 0.1))
    monkeypatch.setattr("simreal_ros.logs.bag_writer.monotonic", lambda: next(clock))
    with BagWriter(tmp_path / "run") as writer:
        writer.add_topic("/joint_states", JOINT_STATE)
        for topic, time, message in states(20):
            writer.write(topic, time, cdr(message))
        assert len(read_log(tmp_path / "run").time) >= 17


@pytest.mark.parametrize("room", [10**9, 60_000], ids=["killed", "disk full"])
def test_what_was_flushed_survives(tmp_path, room):
    command = [sys.executable, "-B", "-c", DOOMED, tmp_path / "run", str(room)]
    tests = Path(__file__).parent.parent
    ended = subprocess.run(command, cwd=tests, capture_output=True, text=True, check=False)
    if room == 10**9:
        assert ended.returncode == -signal.SIGKILL
    else:
        assert "can still be read" in ended.stderr
        assert "Traceback" not in ended.stderr
    log = read_log(tmp_path / "run", JOINTS)
    assert len(log.time) >= int(ended.stdout.split()[-1]) >= 200
    assert_is_motion(log, 450, slice(len(log.time)))
    assert {path.name for path in (tmp_path / "run").iterdir()} == {"metadata.yaml", "run_0.mcap"}
