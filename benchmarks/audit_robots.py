"""Audits every URDF of example-robot-data, and lists each error beside the file's own values.

Run: python benchmarks/audit_robots.py
"""

import sysconfig
import xml.etree.ElementTree as ET
from collections import Counter
from pathlib import Path

from simreal_ros.audit import audit
from simreal_ros.errors import InputError

ROBOTS = Path(sysconfig.get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")


def source_of(path: Path, subject: str) -> str:
    """The numbers that the file gives for a link or joint."""
    named = (each for each in ET.parse(path).getroot() if each.get("name") == subject)
    parts = (part for each in named for part in each.iter())
    values = [part.attrib for part in parts if part.tag in ("mass", "inertia", "limit")]
    return " ".join(f"{key}={value}" for each in values for key, value in each.items()) or "nothing"


def main() -> None:
    """Print the errors of each file, then the findings of all by kind."""
    totals: Counter[str] = Counter()
    for path in sorted(ROBOTS.rglob("*.urdf")):
        totals["files"] += 1
        try:
            findings = audit(path).findings
        except InputError as error:
            totals["files that cannot be read"] += 1
            print(f"{path.name} cannot be read: {error}")
            continue
        totals.update(f"{each.severity}: {each.check}" for each in findings)
        errors = [each for each in findings if each.severity == "error"]
        totals["files with errors"] += bool(errors)
        for each in errors:
            print(f"{path.name} {each.subject} [{each.check}]: {source_of(path, each.subject)}")
    for kind, count in sorted(totals.items()):
        print(f"{count:6} {kind}")


if __name__ == "__main__":
    main()
