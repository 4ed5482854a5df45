"""Print the Python libraries that a colcon build needs from pip, with the extras named.

python3 cmake/requirements.py sim train | pip install -r /dev/stdin
"""

import sys
from pathlib import Path

import tomllib

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = {name: project["optional-dependencies"][name] for name in ("sim", "train")}
if unknown := set(sys.argv[1:]) - set(extras):
    sys.exit(f"Unknown extra {min(unknown)!r}. Valid: {', '.join(extras)}.")
for requirements in (project["dependencies"], *map(extras.get, sys.argv[1:])):
    sys.stdout.writelines(f"{requirement}\n" for requirement in requirements)
