"""Where the files of `config/`, `launch/` and `resource/` are, however we were installed."""

from pathlib import Path


def share_path(*parts: str) -> Path:
    """A file that ships with the package, such as `share_path("config", "simreal.rviz")`."""
    package = Path(__file__).resolve().parent
    # A checkout keeps them beside the package; pip and colcon, in <prefix>/share.
    places = [package.parent, *(prefix / "share" / "simreal_ros" for prefix in package.parents)]
    for place in places:
        if (place / "resource" / "simreal_ros").is_file():
            return place.joinpath(*parts)
    raise FileNotFoundError(f"No share/simreal_ros above {package}. Install simreal_ros again.")
