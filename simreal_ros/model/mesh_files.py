"""Finding the meshes that a URDF names."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def find_mesh(address: str, folder: Path | None) -> Path | None:
    """The file behind a `<mesh filename>` of a URDF in `folder`, if there is one."""
    for path in _candidates(address, (folder or Path()).resolve()):
        with suppress(OSError):
            if path.is_file():
                return path
    return None


def _candidates(address: str, here: Path) -> Iterator[Path]:
    """Beside the URDF, in a package above it, or in an installed one."""
    if not address.startswith("package://"):
        yield here / address.removeprefix("file://")
        return
    inside = address.removeprefix("package://").lstrip("/")
    for parent in (here, *here.parents):
        yield parent / inside
    for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
        for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            yield Path(root, below, inside)
    for parent in (here, here.parent):  # a checkout whose folder has another name than its package
        yield parent / inside.partition("/")[2]
