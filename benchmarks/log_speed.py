"""CPU time for each row to read and write logs, beside the general-purpose libraries.

python benchmarks/log_speed.py
"""

import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path
from time import process_time

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from simreal_ros.logs import BagWriter, CsvWriter, read_log, stream_log, write_csv

ROWS = 60_000  # a minute at 1 kHz
JOINTS = [f"joint{number}" for number in range(1, 8)]
REPLAY_COLUMNS = 27


def write_bag(folder: Path) -> None:
    """States and commands of seven joints."""
    store = get_typestore(Stores.ROS2_JAZZY)
    state, array = "sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray"
    layout = store.types["std_msgs/msg/MultiArrayLayout"]([], 0)
    with BagWriter(folder) as bag:
        bag.add_topic("/joint_states", state)
        bag.add_topic("/commands", array, joints=JOINTS)
        for row, values in enumerate(np.random.default_rng(0).uniform(size=(ROWS, 4, 7))):
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(row * 10**6, 10**9))
            header = store.types["std_msgs/msg/Header"](stamp, "")
            measured = store.serialize_cdr(store.types[state](header, JOINTS, *values[:3]), state)
            command = store.serialize_cdr(store.types[array](layout, values[3]), array)
            bag.write("/joint_states", row * 10**6, bytes(measured))
            bag.write("/commands", row * 10**6 + 1000, bytes(command))


def deserialize_with_rosbags(folder: Path) -> None:
    """Every message as an object, and nothing more."""
    with AnyReader([folder]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def write_table(path: Path, table: np.ndarray) -> None:
    """As many columns as `replay` writes."""
    with CsvWriter(path, [str(column) for column in range(REPLAY_COLUMNS)]) as writer:
        for block in np.array_split(table, 15):
            writer.write(block)


def main() -> None:
    """Print microseconds for each row."""
    with tempfile.TemporaryDirectory() as scratch:
        bag, csv, out = (Path(scratch, name) for name in ("bag", "log.csv", "out.csv"))
        write_bag(bag)
        write_csv(csv, read_log(bag))
        table = np.random.default_rng(0).normal(size=(ROWS, REPLAY_COLUMNS))
        jobs: dict[str, Callable[[], object]] = {
            "MCAP, states and commands": lambda: read_log(bag),
            "  rosbags, deserializing only": lambda: deserialize_with_rosbags(bag),
            "MCAP, states only": lambda: deque(stream_log(bag), maxlen=0),
            "CSV in": lambda: read_log(csv),
            "  numpy.loadtxt": lambda: np.loadtxt(csv, delimiter=",", skiprows=1),
            "CSV out": lambda: write_table(out, table),
            "  numpy.savetxt": lambda: np.savetxt(out, table, "%.9g", ","),
        }
        for name, job in jobs.items():
            start = process_time()
            job()
            print(f"{name:32}{(process_time() - start) / ROWS * 1e6:6.1f} us")


if __name__ == "__main__":
    main()
