"""What an editable install hides: a file that is missing from the wheel."""

from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


def test_every_file_among_the_sources_goes_into_the_wheel():
    tomllib = pytest.importorskip("tomllib")
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]
    patterns = ["*.py", "__pycache__/*", ".*", *settings["package-data"]["*"]]
    files = [path for path in (CHECKOUT / "simreal_ros").rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if not any(map(path.match, patterns))] == []
