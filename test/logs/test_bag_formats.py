"""Every way of storing a bag gives the same log, and a damaged one gives what is left."""

import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.writer import CompressionType

from simreal_ros.errors import InputError
from simreal_ros.logs import read_bag_description, read_log, stream_log
from support import bags
from support.bags import JOINTS, assert_is_motion, states, write_mcap, write_rosbag2

NONE = CompressionType.NONE


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_a_folder_and_its_bare_file_read_the_same(tmp_path, storage, compression):
    folder = write_rosbag2(tmp_path / "bag", states(40), storage, compression)
    (file,) = (path for path in folder.iterdir() if path.name != "metadata.yaml")
    for path in (folder, file, folder / "metadata.yaml"):
        assert_is_motion(read_log(path, JOINTS), 40)
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"compression": CompressionType.LZ4, "chunk_size": 1000},
        {"compression": CompressionType.ZSTD, "chunk_size": 1000},
        {"compression": NONE, "enable_crcs": False},
        {"use_chunking": False},
        {"repeat_channels": False, "repeat_schemas": False},
    ],
)
def test_every_layout_of_mcap_is_read(tmp_path, options):
    assert_is_motion(read_log(write_mcap(tmp_path / "nameless", states(40), **options)), 40)


def test_big_endian_messages_are_read(tmp_path):
    records = [(topic, time, bags.cdr(m, little_endian=False)) for topic, time, m in states(20)]
    assert_is_motion(read_log(write_mcap(tmp_path / "a.mcap", records)), 20)


def test_a_ros1_bag_is_read(tmp_path):
    assert_is_motion(read_log(bags.write_ros1(tmp_path / "old.bag", 40), JOINTS), 40)


def test_split_files_are_read_in_counting_order(tmp_path):
    records = states(120)
    for part in range(12):
        write_mcap(tmp_path / f"run_{part}.mcap", records[10 * part : 10 * part + 10])
    assert_is_motion(read_log(tmp_path, JOINTS), 120)


def test_a_lost_part_is_named(tmp_path, caplog):
    write_mcap(tmp_path / "run_0.mcap", states(10))
    listed = "rosbag2_bagfile_information: {relative_file_paths: [run_0.mcap, run_1.mcap]}"
    (tmp_path / "metadata.yaml").write_text(listed)
    assert_is_motion(read_log(tmp_path), 10)
    assert "not there: run_1.mcap" in caplog.text


@pytest.mark.parametrize("damage", ["absent", "no identifier", "garbage"])
def test_metadata_is_optional(tmp_path, damage):
    metadata = write_rosbag2(tmp_path / "bag", states(20)) / "metadata.yaml"
    text = metadata.read_text()
    metadata.unlink()
    if damage != "absent":
        metadata.write_text("{[" if damage == "garbage" else text.replace("sqlite3", "''"))
    assert_is_motion(read_log(metadata.parent), 20)


@pytest.mark.parametrize("compression", list(CompressionType))
def test_a_cut_mcap_gives_its_beginning_and_says_how_much(tmp_path, caplog, compression):
    path = write_mcap(tmp_path / "a.mcap", states(400), compression=compression, chunk_size=4000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    log = read_log(path, JOINTS)
    assert 160 < len(log.time) < 240
    assert_is_motion(log, 400, slice(len(log.time)))
    assert f"cut off before it was closed. Recovered {len(log.time)} joint states" in caplog.text


def test_a_cut_database_gives_its_beginning(tmp_path, caplog):
    (path,) = write_rosbag2(tmp_path / "bag", states(600)).glob("*.db3")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    log = read_log(path, JOINTS)
    assert 200 < len(log.time) < 600
    assert_is_motion(log, 600, slice(len(log.time)))
    assert f"Recovered {len(log.time)} joint states" in caplog.text


@pytest.fixture(scope="module")
def small_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("bag") / "a.mcap"
    return path, write_mcap(path, states(30), compression=NONE, chunk_size=1000).read_bytes()


@given(share=st.floats(0, 0.999), cut=st.booleans())
def test_damage_anywhere_gives_true_samples_or_an_input_error(small_bag, share, cut):
    path, data = small_bag
    at = int(share * len(data))
    path.write_bytes(data[:at] if cut else data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :])
    try:
        log = read_log(path, JOINTS)
    except InputError:
        return
    assert_is_motion(log, 30, np.round((log.time - bags.START / 1e9) * 500).astype(int))


def test_camera_images_are_not_loaded(tmp_path):
    types = bags.TYPES.types
    header = states(1)[0][2].header
    image = types["sensor_msgs/msg/CompressedImage"](header, "", np.zeros(8 << 20, np.uint8))
    records = states(40)
    records.insert(20, ("/camera", records[19][1], image))
    mcap = write_mcap(tmp_path / "a.mcap", records, compression=NONE)
    for path in (mcap, *write_rosbag2(tmp_path / "bag", records).glob("*.db3")):
        tracemalloc.start()
        log = read_log(path, JOINTS)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_is_motion(log, 40)
        assert peak < 2 << 20


def test_streaming_gives_the_same_samples_in_pieces(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", states(9000))
    pieces, whole = list(stream_log(path, JOINTS)), read_log(path, JOINTS)
    assert_is_motion(whole, 9000)
    assert max(len(piece.time) for piece in pieces) < 4200
    np.testing.assert_array_equal(np.vstack([piece.effort for piece in pieces]), whole.effort)


def test_the_robot_description_is_found(tmp_path):
    text = bags.TYPES.types["std_msgs/msg/String"]
    records = [("/chatter", 1, text("hi")), ("/left/robot_description", 2, text("<robot é/>"))]
    assert read_bag_description(write_mcap(tmp_path / "a.mcap", records)) == "<robot é/>"
    assert read_bag_description(write_mcap(tmp_path / "b.mcap", states(2))) is None


@pytest.mark.parametrize(
    ("files", "given_path", "message"),
    [
        ({}, "none.mcap", "No such file"),
        ({}, "", "no .mcap, .db3 or .bag file"),
        ({"a.mcap": b""}, "a.mcap", "is empty"),
        ({"a.db3": b"hello"}, "a.db3", "not an MCAP, sqlite3 or ROS 1 bag"),
        ({"a.db3": b"SQLite format 3\0" + bytes(200)}, "a.db3", "not a readable rosbag2"),
        ({"a.bag": b"#ROSBAG V2.0\n"}, "a.bag", "rosbag reindex"),
        ({"a.mcap": b"", "b.mcap": b""}, "", "several bags"),
    ],
)
def test_what_is_not_a_bag_is_named(tmp_path, files, given_path, message):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=re.escape(message)):
        read_log(tmp_path / given_path)


def test_the_real_bags_agree_with_their_csv_files(real_data):
    for arm, file in (("panda", "test.csv"), ("ur10", "train.csv")):
        table = read_log(real_data / arm / file)
        bag = read_log(real_data / arm / "excitation.db3", table.joints)
        for field in ("time", "position", "velocity", "effort"):
            expected = getattr(table, field)
            np.testing.assert_allclose(getattr(bag, field)[: len(expected)], expected, atol=1e-5)
