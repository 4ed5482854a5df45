"""Sweeping a mechanism through its stroke, by following the curve on which its loops are closed."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.audit.linkage.mechanism import Mechanism
from simreal_ros.audit.linkage.mobility import Mobility
from simreal_ros.audit.linkage.transmission import Transmission

_STEP, _FINEST_STEP = 0.05, 1e-4  # along the curve, in the mechanism's coordinates
_MOST_STEPS = 2000
_MOST_STROKES = 40
_STANDSTILL = 2e-3  # of a point's highest speed

Ending = Literal["stop", "dead point", "full turn"]


@dataclass(frozen=True)
class Sample:
    """The mechanism at one pose."""

    pose: Vector
    rates: Matrix  # (coordinates, actuators): the motion for a unit motion of each actuator
    angles: Vector  # of each transmission, in degrees
    velocities: Matrix  # (transmissions, 3, actuators): of the points where their links meet
    factors: tuple[Matrix, Matrix]  # L and R, such that L K R = I for the locked Jacobian K


@dataclass(frozen=True)
class Stroke:
    """One actuator's travel, in rising order, with the others held."""

    actuator: int
    samples: list[Sample]
    dead_points: list[Vector]
    toggles: list[Vector]
    full_turn: bool


class Sweeper:
    """Sweeps a mechanism that has one actuator for each freedom."""

    def __init__(
        self, mechanism: Mechanism, mobility: Mobility, transmissions: list[Transmission]
    ) -> None:
        self._mechanism, self._transmissions = mechanism, transmissions
        self._rank = mobility.coordinates - mobility.idle

    def strokes(self, start: Vector) -> list[Stroke]:
        """Each actuator from `start`, then the others from along its stroke, corners first."""
        actuators = range(len(self._mechanism.actuators))
        waiting: deque[tuple[Vector, tuple[int, ...]]] = deque(
            (start, (actuator,)) for actuator in actuators
        )
        strokes: list[Stroke] = []
        while waiting and len(strokes) < _MOST_STROKES:
            pose, moved = waiting.popleft()
            strokes.append(stroke := self._stroke(pose, moved[-1]))
            shares = (0.0, 1.0, 0.25, 0.5, 0.75) if len(actuators) == 2 else (0.0, 1.0)
            for share in shares:
                station = stroke.samples[round(share * (len(stroke.samples) - 1))].pose
                if not any(station is dead_point for dead_point in stroke.dead_points):
                    waiting += [(station, (*moved, a)) for a in actuators if a not in moved]
        return strokes

    def _stroke(self, start: Vector, actuator: int) -> Stroke:
        samples, upper = self._march(start, actuator, 1.0)
        lower: Ending = "full turn"
        if upper != "full turn":
            before, lower = self._march(start, actuator, -1.0)
            samples = before[:0:-1] + samples
        ends = ((samples[0], lower), (samples[-1], upper))
        dead_points = [sample.pose for sample, ending in ends if ending == "dead point"]
        toggles = _toggles(samples, actuator, (lower == "stop", upper == "stop"))
        return Stroke(actuator, samples, dead_points, toggles, "full turn" in (lower, upper))

    def _march(self, start: Vector, actuator: int, sign: float) -> tuple[list[Sample], Ending]:
        """Whatever ends the stroke is approached in ever shorter steps."""
        mechanism, step = self._mechanism, _STEP
        held = [other for other in range(len(mechanism.actuators)) if other != actuator]
        turn = math.tau if mechanism.drives[actuator].kind == "hinge" else math.inf
        samples = [self._sample(start, self._locked_jacobian(start))]
        ending: Ending = "stop"
        while step > _FINEST_STEP and len(samples) < _MOST_STEPS:
            last = samples[-1]
            motion = sign * step * last.rates[:, actuator] / np.linalg.norm(last.rates[:, actuator])
            pose = mechanism.close(mechanism.moved(last.pose, motion), held, self._rank - 1)
            if pose is None or _crosses(last, jacobian := self._locked_jacobian(pose)):
                ending, step = "dead point", step / 2.0
            elif not mechanism.within_limits(pose):
                ending, step = "stop", step / 2.0
            elif abs(mechanism.readout[actuator] @ (pose - start)) > turn + _FINEST_STEP:
                ending, step = "full turn", step / 2.0
            else:
                samples.append(self._sample(pose, jacobian))
                step = min(1.3 * step, _STEP)
        return samples, ending

    def _locked_jacobian(self, pose: Vector) -> Matrix:
        return np.vstack([self._mechanism.constraints(pose)[1], self._mechanism.actuation])

    def _sample(self, pose: Vector, jacobian: Matrix) -> Sample:
        mechanism, rank = self._mechanism, self._rank
        left, values, right = np.linalg.svd(jacobian, full_matrices=False)
        factors = (left[:, :rank] / np.maximum(values[:rank], 1e-12)).T, right[:rank].T
        compliance = factors[1] @ factors[0]
        rates = compliance[:, -len(mechanism.actuators) :]
        angles = [each.angle(mechanism, compliance) for each in self._transmissions]
        velocities = [
            mechanism.jacobian(each.pair.link, each.pair.center(mechanism))[:3] @ rates
            for each in self._transmissions
        ]
        return Sample(pose, rates, np.array(angles), np.array(velocities), factors)


def _crosses(last: Sample, jacobian: Matrix) -> bool:
    """Whether the locked Jacobian was singular on the way.

    Its determinant would tell, but not when two loops pass their dead points together.
    """
    change = last.factors[0] @ jacobian @ last.factors[1]
    return bool(np.linalg.eigvals(change).real.min() <= 0.0)


def _toggles(samples: list[Sample], actuator: int, stops: tuple[bool, bool]) -> list[Vector]:
    """The poses where an output turns back, or stands still against a stop."""
    places: list[float] = []
    for output in range(len(samples[0].angles)):
        velocities = np.array(
            [
                each.velocities[output, :, actuator] / np.linalg.norm(each.rates[:, actuator])
                for each in samples
            ]
        )
        speeds = np.linalg.norm(velocities, axis=1)
        if speeds.max() < 1e-4:  # Another actuator moves this output.
            continue
        turns = np.flatnonzero(np.einsum("ij,ij->i", velocities[:-1], velocities[1:]) <= 0.0)
        places += [i + speeds[i] / max(speeds[i] + speeds[i + 1], 1e-30) for i in turns]
        ends = zip((0, len(samples) - 1), stops, strict=True)
        places += [i for i, stop in ends if stop and speeds[i] < _STANDSTILL * speeds.max()]
    poses: list[Vector] = []
    for place in sorted(places):
        before, after = samples[math.floor(place)].pose, samples[math.ceil(place)].pose
        pose = before + place % 1.0 * (after - before)
        if not poses or np.abs(pose - poses[-1]).max() > 0.01:
            poses.append(pose)
    return poses
