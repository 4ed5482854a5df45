"""The findings of a pre-flight test."""

from dataclasses import dataclass, field
from typing import Any, Literal

MODES = ("observe", "control")


@dataclass(frozen=True)
class Finding:
    """One statement about the arm; `blocks` has the modes that an error rules out."""

    severity: Literal["ok", "warning", "error"]
    subject: str
    message: str
    blocks: tuple[str, ...] = ()


@dataclass
class Report:
    """Findings for a person, and the figures behind them for programs."""

    findings: list[Finding] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)

    def ok(self, subject: str, message: str) -> None:
        """Record something that is as it should be."""
        self.findings.append(Finding("ok", subject, message))

    def warn(self, subject: str, message: str) -> None:
        """Record something that a person should look at, or that could not be checked."""
        self.findings.append(Finding("warning", subject, message))

    def refuse(self, subject: str, message: str, modes: tuple[str, ...] = MODES) -> None:
        """Record something that rules `modes` out."""
        self.findings.append(Finding("error", subject, message, modes))

    def refuse_control(self, subject: str, message: str) -> None:
        """Record something that still lets the arm be observed."""
        self.refuse(subject, message, ("control",))

    def obstacles(self, mode: str) -> list[Finding]:
        """Why `mode` must not be started; empty if it may."""
        return [finding for finding in self.findings if mode in finding.blocks]
