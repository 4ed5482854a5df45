"""Bags for tests, serialized and stored by other people's code."""

import numpy as np
from mcap.writer import Writer
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

TYPES = get_typestore(Stores.ROS2_JAZZY)
JOINT_STATE = "sensor_msgs/msg/JointState"
JOINTS = ("arm_pan", "arm_lift", "arm_elbow")
START = 1_700_000_000 * 10**9
PERIOD = 2_000_000  # ns


def motion(count):
    """Stamps in ns, then position, velocity and effort, each (count, 3)."""
    time = np.arange(count)[:, None] * PERIOD / 1e9
    rate = np.array([1.0, 2.0, 3.0])
    stamps = [START + row * PERIOD for row in range(count)]
    return stamps, np.sin(rate * time + 0.3), rate * np.cos(rate * time + 0.3), 5 * rate + time


def joint_state(stamp, names, position, velocity=(), effort=(), types=TYPES):
    kinds = types.types
    time = kinds["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    sequence = () if types is TYPES else (7,)
    header = kinds["std_msgs/msg/Header"](*sequence, time, "base")
    arrays = (np.array(values, dtype=float) for values in (position, velocity, effort))
    return kinds[JOINT_STATE](header, list(names), *arrays)


def float_array(values):
    layout = TYPES.types["std_msgs/msg/MultiArrayLayout"]([], 0)
    return TYPES.types["std_msgs/msg/Float64MultiArray"](layout, np.array(values, dtype=float))


def cdr(message, little_endian=True):
    return bytes(TYPES.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def states(count, topic="/joint_states", names=JOINTS, types=TYPES):
    """(topic, time of recording, message) for `motion(count)`."""
    return [
        (topic, stamp + 300_000, joint_state(stamp, names, *values, types=types))
        for stamp, *values in zip(*motion(count), strict=True)
    ]


def write_mcap(path, records, **options):
    """A bare MCAP file. A message may be bytes, which then count as a JointState."""
    with path.open("wb") as file:
        writer, channels = Writer(file, **options), {}
        writer.start("ros2")
        for topic, time, message in records:
            if topic not in channels:
                kind = getattr(message, "__msgtype__", JOINT_STATE)
                schema = writer.register_schema(kind, "ros2msg", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            data = message if isinstance(message, bytes) else cdr(message)
            writer.add_message(channels[topic], time, data, time)
        writer.finish()
    return path


def write_rosbag2(folder, records, storage="SQLITE3", compression=None):
    writer = rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    return _fill(writer, folder, records, TYPES, cdr)


def write_ros1(path, count):
    types = get_typestore(Stores.ROS1_NOETIC)
    writer = rosbag1.Writer(path)
    writer.set_compression(writer.CompressionFormat.LZ4)
    records = states(count, types=types)
    return _fill(writer, path, records, types, lambda m: types.serialize_ros1(m, JOINT_STATE))


def _fill(writer, path, records, types, serialize):
    with writer:
        topics = {}
        for topic, time, message in records:
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, message.__msgtype__, typestore=types)
            writer.write(topics[topic], time, serialize(message))
    return path


def assert_is_motion(log, count, rows=slice(None)):
    """`log` is exactly those `rows` of `motion(count)`."""
    stamps, *fields = motion(count)
    np.testing.assert_array_equal(log.time, np.array([stamp / 10**9 for stamp in stamps])[rows])
    for found, expected in zip((log.position, log.velocity, log.effort), fields, strict=True):
        np.testing.assert_array_equal(found, expected[rows])
