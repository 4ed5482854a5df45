"""`python -m simreal_ros.bringup.describer REQUEST ANSWER` runs `describe` for a launch file.

REQUEST is JSON: the arguments of `describe`, with `files` for the overrides that are paths. ANSWER
is the JSON file to write.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from simreal_ros.bringup.description import describe
from simreal_ros.configuration import load_model
from simreal_ros.errors import SimrealError


def answer(
    config: str | None, overrides: dict[str, Any], files: dict[str, str], **options: Any
) -> dict[str, Any]:
    """What launch needs to know of the system, or the `error` for which it is refused."""
    paths = {name: Path(path) for name, path in files.items()}
    try:
        system = describe(Path(config) if config else None, overrides | paths, **options)
    except SimrealError as error:
        return {"error": str(error)}
    loop = system.parameters
    return {
        "nodes": [asdict(node) for node in system.nodes],
        "namespace": system.namespace,
        "environment": system.environment,
        "state_topic": loop.state_topic,
        "urdf": load_model(loop).arm.urdf if loop.describes_arm and options["markers"] else "",
    }


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(answer(**json.loads(sys.argv[1]))), encoding="utf-8")
