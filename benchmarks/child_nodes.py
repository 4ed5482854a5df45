"""Nodes as child processes that a benchmark can signal and measure."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simreal_ros.bringup.node_spec import NodeSpec


@contextmanager
def running(arguments: list[str | Path]) -> Iterator[subprocess.Popen]:
    """A Python process that is killed at the end."""
    with subprocess.Popen([sys.executable, *arguments]) as process:
        try:
            yield process
        finally:
            process.kill()


def node(name: str, namespace: str, values: dict, folder: Path) -> list[str | Path]:
    """The arguments that start one of our nodes, logging only warnings and errors."""
    file = NodeSpec(name, values).write_parameters(folder)
    options = ["-r", f"__ns:={namespace}", "--params-file", file, "--log-level", "warn"]
    return ["-m", f"simreal_ros.nodes.{name}", "--ros-args", *options]


def cpu_seconds(process: subprocess.Popen) -> float:
    """User and system time of all its threads."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(process: subprocess.Popen) -> float:
    """Resident memory."""
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6
