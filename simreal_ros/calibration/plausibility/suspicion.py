"""A reason to think that a log does not mean what the configuration says."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Suspicion:
    """One finding.

    Attributes:
        kind: `degrees`, `velocity`, `limits`, `effort_scale`, `effort_sign`, `joint_direction`,
            `joint_zero`, `no_gravity`, `double_gravity` or `mounting`.
        joints: Those concerned.
        text: What was seen, and the remedy.
        certain: No wrong mass or payload comes near to explaining it.
    """

    kind: str
    joints: tuple[str, ...]
    text: str
    certain: bool


def yaml_list(values: Iterable[float]) -> str:
    """Numbers as they would be typed into a parameter file."""
    return str([float(f"{value:.3g}") + 0.0 for value in values])
