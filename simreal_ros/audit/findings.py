"""What an audit reports."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]

RULES = {
    "format": "Simulators must be able to load the file.",
    "negative-mass": "Mass cannot be negative.",
    "no-mass": "A joint must move some mass, or its acceleration is undefined.",
    "inertia": "No principal moment of inertia is negative or above the sum of the other two, "
    "and there is none without mass.",
    "implausible-mass": "Mass and inertia should fit the link's size.",
    "center-of-mass": "The centre of mass lies within the link.",
    "effort-limit": "A driven joint needs an effort limit above zero.",
    "speed-limit": "A driven joint needs a speed limit above zero.",
    "reversed-limits": "A lower limit lies below its upper limit.",
    "hard-stops": "A joint should have the range that its hard stops allow.",
    "ideal-joint": "Every real joint loses energy, and a policy trained without losses is weak.",
    "missing-mesh": "A collision mesh must be found and read, or its link touches nothing.",
    "open-mesh": "A collision mesh should be watertight.",
    "gravity": "Holding still should take no more than the continuous effort, anywhere.",
    "assembly": "A loop must close within its joints' limits.",
    "mobility": "A mechanism needs one actuator for each degree of freedom.",
    "dead-point": "The stroke must stay clear of poses where the actuators lose control.",
    "toggle": "At a toggle the output stands still: its force is unbounded, and it locks.",
    "transmission-angle": "45 to 135 degrees is good; within 30 of 0 or 180, a linkage binds.",
    "soft-closure": "A loop closure should stretch less than 1 mm.",
    "pin-ratio": "A pin's bearing length is at least 1.5 times its diameter.",
    "deflection": "A link bends less than half the radial clearance of its pins.",
    "by-hand": "This cannot be read from a description, and is left to a person.",
}
"""Each check's name, and the rule that it holds."""


@dataclass(frozen=True)
class Finding:
    """`observed` states the value at the link or joint `subject`; `check` is a key of `RULES`."""

    severity: Severity
    check: str
    subject: str
    observed: str
    fix: str = ""

    @property
    def rule(self) -> str:
        """What the check demands."""
        return RULES[self.check]

    @property
    def message(self) -> str:
        """The value, the rule and the fix in one text. A note without a fix only has a value."""
        advice = f" Rule: {self.rule} Fix: {self.fix}" if self.fix else ""
        return f"{self.observed}{advice} [{self.check}]"
