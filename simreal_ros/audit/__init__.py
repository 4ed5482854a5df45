"""Checks of a robot description, for faults that would mislead a policy or hurt hardware."""

from simreal_ros.audit.findings import Finding, Severity
from simreal_ros.audit.pipeline import Audit, audit

__all__ = ["Audit", "Finding", "Severity", "audit"]
