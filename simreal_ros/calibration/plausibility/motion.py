"""What can be wrong with positions and velocities, whatever the effort."""

import numpy as np

from simreal_ros.arrays import Mask, Vector
from simreal_ros.calibration.plausibility.snapshots import Snapshots
from simreal_ros.calibration.plausibility.suspicion import Suspicion
from simreal_ros.logs import JointLog
from simreal_ros.model.arm import Arm

_BEYOND_ANY_ZERO = 2 * np.pi + 0.5  # rad; a wrong zero or a tight limit cannot explain more
_FASTEST_JOINT = 25.0  # rad/s
_LIMIT_SLACK = 0.1  # of the joint's range
_MOVING = 0.05  # rad/s


def unit_suspicion(arm: Arm, log: JointLog, states: Snapshots) -> Suspicion | None:
    """Degrees for radians, or millimetres for metres."""
    # Percentiles, so that one glitch does not condemn a log.
    low, high = np.percentile(log.position, [1, 99], axis=0)
    size, travel = np.maximum(-low, high), arm.limits.upper - arm.limits.lower
    excess = np.maximum(arm.limits.lower - low, high - arm.limits.upper)
    speed = np.percentile(np.abs(states.velocity), 90, axis=0) if len(states.velocity) else 0 * size
    turned = ~arm.prismatic & (
        ((size > _BEYOND_ANY_ZERO) & (excess > 1)) | (speed > _FASTEST_JOINT)
    )
    slid = arm.prismatic & (excess > 2 * travel)
    if not (turned | slid).any():
        return None
    joint = int(np.argmax(size * (turned | slid)))
    unit, wanted = ("millimetres", "metres") if slid[joint] else ("degrees", "radians")
    text = (
        f"Positions seem to be in {unit}: {arm.joints[joint]} reaches {size[joint]:.4g} and moves "
        f"at {speed[joint]:.3g} a second. Convert the log to {wanted}; in a CSV file it is enough "
        f"to name the columns `<joint>/position [{'mm' if slid[joint] else 'deg'}]`, and "
        "velocities likewise."
    )
    return Suspicion("degrees", _named(arm, turned | slid), text, certain=True)


def limit_suspicion(arm: Arm, log: JointLog) -> Suspicion | None:
    """Positions that the URDF's arm cannot reach."""
    low, high = np.percentile(log.position, [1, 99], axis=0)
    limits = arm.limits
    excess = np.maximum(limits.lower - low, high - limits.upper)
    outside = excess > _LIMIT_SLACK * (limits.upper - limits.lower)
    if not outside.any():
        return None
    joint = int(np.argmax(np.where(outside, excess, 0.0)))
    text = (
        f"{arm.joints[joint]} is logged between {low[joint]:.2f} and {high[joint]:.2f}, but the "
        f"URDF allows {limits.lower[joint]:.2f} to {limits.upper[joint]:.2f}. Check that the URDF "
        "is of this arm, with the same zero and direction for each joint."
    )
    return Suspicion("limits", _named(arm, outside), text, certain=False)


def velocity_suspicion(arm: Arm, states: Snapshots) -> Suspicion | None:
    """A logged velocity that is not the slope of the position."""
    moving = (np.abs(states.velocity) > _MOVING) & np.isfinite(states.logged_velocity)
    ratio: Vector = np.ones(len(arm.joints))
    for joint in np.flatnonzero(moving.sum(axis=0) >= 5):
        rows = moving[:, joint]
        ratio[joint] = np.median(states.logged_velocity[rows, joint] / states.velocity[rows, joint])
    wrong = (ratio < 0.5) | (ratio > 2.0)
    if not wrong.any():
        return None
    factor = ratio[wrong][0]
    cause = "It may be in degrees a second. " if 45 < factor < 70 else ""
    text = (
        f"The logged velocity of {', '.join(_named(arm, wrong))} is {factor:.3g} times the slope "
        f"of the position. {cause}Correct its unit and sign, or the unit of time, or leave "
        "velocity out of the log: it is then derived."
    )
    return Suspicion("velocity", _named(arm, wrong), text, certain=True)


def _named(arm: Arm, joints: Mask) -> tuple[str, ...]:
    return tuple(arm.joints[joint] for joint in np.flatnonzero(joints))
