"""Single measurements of the loop on a twin, scored on the twin's true state."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from rig import MOTIONS, TWO_KILOGRAMS, Rig, sines
from scipy.interpolate import CubicSpline

from simreal_ros.safety.states import Reason
from simreal_ros.simulation.closed_loop import run, ticks

_INTEGRAL_GAINS = (2.0, 4.0, 6.0, 8.0, 11.0, 14.0, 18.0, 23.0, 30.0, 40.0)  # Ki / Kp, 1/s
_NO_MRAC = {"adaptation": {"rate": 0.0}}
_GRAVITY_ONLY = {"dynamics": False, "corrector": False, "estimator": False}
VARIANTS: dict[str, dict[str, Any]] = {
    "without the corrector": {"feed_forward": {"corrector": False}},
    "without the EKF": {"feed_forward": {"estimator": False}},
    "without the MRAC": _NO_MRAC,
    "model alone": _NO_MRAC | {"feed_forward": {"corrector": False, "estimator": False}},
    "PD + gravity": _NO_MRAC | {"feed_forward": _GRAVITY_ONLY},
}


def tracking_error(rig: Rig, motion: str, duration: float = 8.0, **settings: Any) -> float:
    """RMS over joints and time from the trajectory as it was sent, with 2 kg; rad.

    Infinite if the arm fell back.
    """
    loop, twin = rig.start(TWO_KILOGRAMS, **settings)
    if loop.status.stopped:
        return math.inf
    trajectory = MOTIONS[motion](loop.tracking().reference_position, duration, rig.seed)
    loop.follow(trajectory)
    position = []
    for _ in ticks(loop, twin, duration):
        if loop.status.stopped:
            return math.inf
        position.append(twin.truth().position)
    time = np.arange(1, len(position) + 1) / twin.rate
    error = np.array(position) - CubicSpline(trajectory.time, trajectory.position)(time)
    return float(np.sqrt(np.mean(error**2)))


def baseline_error(rig: Rig, motion: str, variant: dict[str, Any], duration: float = 8.0) -> float:
    """`tracking_error` with the monitors out of the way, so that none slows or stops a baseline."""
    lenient = {"tracking_error": 1.0, "contact_scale": 100.0, "disagreement_scale": 1e6}
    return tracking_error(rig, motion, duration, monitor=lenient, **variant)


def pid_error(rig: Rig, motion: str, duration: float = 8.0) -> float:
    """The error of PID + gravity, at the integral gain that is best for this twin and motion."""

    @cache
    def error(index: int) -> float:
        if not 0 <= index < len(_INTEGRAL_GAINS):
            return math.inf
        parts = _GRAVITY_ONLY | {"integral_gain": _INTEGRAL_GAINS[index]}
        return baseline_error(rig, motion, _NO_MRAC | {"feed_forward": parts}, duration)

    best = len(_INTEGRAL_GAINS) // 2
    while best > 0 and error(best - 1) <= error(best):
        best -= 1
    while error(best + 1) < error(best):
        best += 1
    return error(best)


@dataclass(frozen=True)
class Weighing:
    """An announced pick-up of 2 kg while moving, judged 4 s later."""

    mass_error: float  # kg
    mass_stddev: float
    center_error: float  # m
    settling_time: float  # s until the mass stays within 5 %
    stayed_nominal: bool


def weighing(rig: Rig) -> Weighing:
    """See `Weighing`."""
    loop, twin = rig.start()
    loop.follow(sines(loop.tracking().reference_position, 8.0, rig.seed))
    run(loop, twin, 2.0)
    status = loop.status
    loop.expect_payload()
    run(loop, twin, 0.3)
    twin.set_payload(TWO_KILOGRAMS)
    masses, nominal = [], True
    for _ in range(400):
        run(loop, twin, 0.01)
        masses.append(loop.payload().mass)
        nominal &= loop.status is status
    outside = np.flatnonzero(np.abs(np.array(masses) / TWO_KILOGRAMS.mass - 1) > 0.05)
    payload = loop.payload()
    return Weighing(
        payload.mass - TWO_KILOGRAMS.mass,
        payload.mass_stddev,
        float(np.linalg.norm(payload.body.center - TWO_KILOGRAMS.center)),
        0.01 * (outside[-1] + 2 if len(outside) else 1),
        nominal,
    )


@dataclass(frozen=True)
class Push:
    """A push of 20 N for 0.5 s on an arm that has learned its 2 kg, and the HOLD after it."""

    detection_time: float  # s; infinite if it was missed
    mass_error: float  # kg, afterwards
    drift: float  # m of the tool while holding, from 0.5 s after the push


def push(rig: Rig, *, motion: float, case: int = 0, holding: float = 10.0) -> Push:
    """See `Push`. It comes about 4 s after a motion of `motion` s began, or with none at once.

    Case 0 is straight down, which looks like weight; the others are at random.
    """
    random = np.random.default_rng([rig.seed, case, round(motion)])
    direction = random.normal(size=3) if case else np.array([0.0, 0.0, -1.0])
    loop, twin = rig.start(TWO_KILOGRAMS)
    if motion:
        loop.follow(sines(loop.tracking().reference_position, motion, rig.seed))
    run(loop, twin, random.uniform(3.5, 4.5) if motion else random.uniform(0.0, 0.5))
    stopped_before, start, detected = loop.status.stopped, twin.time, math.inf
    twin.push(20.0 * direction / np.linalg.norm(direction), 0.5)
    for _ in ticks(loop, twin, 1.0):
        if loop.status.reason == Reason.CONTACT and not stopped_before:
            detected = min(detected, twin.time - start)
    tool, drift = twin.tool_position(), 0.0
    for _ in range(round(holding / 0.1)):
        run(loop, twin, 0.1)
        drift = max(drift, float(np.linalg.norm(twin.tool_position() - tool)))
    return Push(detected, loop.payload().mass - TWO_KILOGRAMS.mass, drift)
