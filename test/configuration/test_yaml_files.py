import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros import yaml_files
from simreal_ros.errors import InputError
from simreal_ros.yaml_files import parse_yaml, read_yaml

TEXT = "# Gelenk für Ärmel\ngroup:\n  name: ré\n  gain: 1e-3\n"
VALUE = {"group": {"name": "ré", "gain": 0.001}}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "file.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_yaml(path)

    return read


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encoding_and_line_ends_change_nothing(read, encoding, newline):
    assert read(TEXT.replace("\n", newline).encode(encoding)) == VALUE


@pytest.mark.parametrize(
    "text",
    [f"---\n{TEXT}---\n", TEXT + "\x1a", TEXT.replace(" ", "\u00a0"), TEXT.rstrip()],
)
def test_what_editors_add_changes_nothing(read, text):
    assert read(text) == VALUE


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("1E3", 1000.0),
        ("+.5", 0.5),
        ("5.", 5.0),
        ("010", 10),
        ("1:30", "1:30"),
        ("2024-01-02", "2024-01-02"),
        ("'1e-3'", "1e-3"),
        ("Yes", True),
        ("", None),
    ],
)
def test_scalars_mean_what_a_person_meant(read, text, value):
    found = read(f"key: {text}")["key"]
    assert (found, type(found)) == (value, type(value))


def test_keys_stay_text_and_merges_may_be_overridden(read):
    assert read("on: 1\n2: 2") == {"on": 1, "2": 2}
    assert read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: 'a' was already set on line 1"),
        ("a:\n\tb: 1", "line 2: it is indented with a tab"),
        ("a: 1\nb: [1, 2\nc: 3", "began on line 2"),
        ("a: 1\n---\na: 2", "2 documents"),
        ("# nothing", "is empty"),
        ("- 1", "key: value"),
        ("a: " + "[" * 40 + "]" * 40, "nested more than 32"),
        ("a: " + "[" * 100_000, "nest"),
        (LAUGHS, "more than 2000000 values"),
        ("a: &a [*a]", "inside itself"),
        ("a: !!python/name:os.getcwd", "line 1"),
        ("a: !!int x", "not valid YAML"),
        (b"\x89PNG\0\0\x81", "not a text file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_missing_or_huge_file_is_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"the plan .*No such file"):
        read_yaml(tmp_path / "absent.yaml", "the plan")
    monkeypatch.setattr(yaml_files, "MAX_BYTES", 20)
    with pytest.raises(InputError, match="larger than"):
        read(TEXT)


@given(st.text(" \t\n:-[]{},&*!|>'\"#%<a1.e", max_size=30))
def test_any_text_gives_a_value_or_an_error_that_names_the_source(text):
    try:
        parse_yaml(text, "somewhere")
    except InputError as error:
        assert "somewhere" in str(error)  # noqa: PT017 - most texts are valid
