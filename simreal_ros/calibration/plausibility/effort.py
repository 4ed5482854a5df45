"""Other readings of a log's effort, tried against the configured one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.plausibility.evidence import (
    Evidence,
    Prior,
    drive_regressor,
    mirrored,
    noise_level,
    rigid_regressor,
)
from simreal_ros.calibration.plausibility.snapshots import Snapshots
from simreal_ros.calibration.plausibility.suspicion import Suspicion, yaml_list
from simreal_ros.model.arm_model import ArmModel

# Differences in -log likelihood.
_SUSPECT = 7.0
_CERTAIN = 25.0
_TIE = 3.0
_TIE_AT_REST = 15.0  # One pose shows that something is wrong far better than it shows what.
_EXTRA_ASSUMPTION = 4.0  # the price of each further thing that a reading takes to be wrong

_MOST_NM_PER_AMPERE = 30.0
_GRAVITY = 9.81
_LEAST_TILT = np.radians(20)
_LEAST_FACTOR = 2.0  # Nearer to 1, a wrong unit cannot be told from wrong masses.


@dataclass(frozen=True)
class _Reading:
    cost: float
    kind: str
    joints: tuple[str, ...]
    text: str


def effort_suspicion(model: ArmModel, states: Snapshots) -> Suspicion | None:
    """The reading of the effort that fits far better than the configured one, if there is one."""
    known = np.isfinite(states.effort).all(axis=1)
    states = Snapshots(*(values[known] for values in vars(states).values()))
    if not states.effort.any():
        return None
    search = _Search(model, replace(states, effort=states.effort * model.effort_scale))
    readings = sorted(search.readings(), key=lambda reading: reading.cost)
    gain = search.configured_cost - readings[0].cost
    if gain < _SUSPECT:
        return None
    moves = np.abs(states.direction).max() > 0.9
    if moves:
        # Wrong masses can mimic a wrong zero, so it may explain a suspicion but never raises one.
        readings += sorted(search.zeros(), key=lambda reading: reading.cost)[:1]
    best, *others = sorted(readings, key=lambda reading: reading.cost)
    close = min(best.cost + (_TIE if moves else _TIE_AT_REST), search.configured_cost - _TIE)
    ties = [other.text for other in others[:2] if other.cost < close]
    text = " Or, as this log cannot tell them apart: ".join([best.text, *ties])
    return Suspicion(best.kind, best.joints, text, certain=bool(gain > _CERTAIN))


class _Search:
    def __init__(self, model: ArmModel, states: Snapshots) -> None:
        self._model, self._states, self._prior = model, states, Prior(model)
        self._gravity = tuple(model.arm.gravity)
        self._ones = np.ones(len(model.joints))
        self._weighs = model.conventions.effort_includes_gravity
        # Without gravity an effort can be nothing but noise, which must not be fitted.
        floor = (0.0003 if self._weighs else 0.003) * self._prior.size
        self._noise = noise_level(self._prior, states, self._gravity) + floor
        self._configured = self._evidence(states, self._gravity, self._weighs)
        self.configured_cost = self._configured.cost(self._ones)
        self._vagueness = self._configured.vagueness(self._ones)

    def readings(self) -> Iterator[_Reading]:
        yield from self._signs()
        yield from self._scales()
        yield self._gravity_convention()
        yield from self._directions()
        if self._weighs:
            yield from self._mountings()

    def zeros(self) -> Iterator[_Reading]:
        """Each revolute joint's zero, a quarter or half a turn from the URDF's."""
        for joint in np.flatnonzero(~self._model.arm.prismatic):
            name = self._model.joints[joint]
            for degrees in (90, -90, 180):
                position = self._states.position.copy()
                position[:, joint] += np.radians(degrees)
                states = replace(self._states, position=position)
                cost = self._evidence(states, self._gravity, self._weighs).cost(self._ones)
                text = (
                    f"The zero of {name} seems {abs(degrees)} degrees away from the URDF's. Add "
                    f"{np.radians(degrees):.4f} rad to its logged positions, or turn its <origin> "
                    "in the URDF by that angle about its axis."
                )
                yield _Reading(cost + _EXTRA_ASSUMPTION, "joint_zero", (name,), text)

    def _evidence(self, states: Snapshots, gravity: Sequence[float], weighs: bool) -> Evidence:
        unreported: Matrix = np.zeros_like(states.effort)
        if not weighs:
            arm = self._model.robots_own_arm
            unreported = np.array([arm.gravity_torque(pose) for pose in states.position])
        return Evidence(self._prior, states, gravity, unreported, self._noise)

    def _with_best_signs(self, scale: Vector) -> tuple[float, Vector]:
        """`scale` with single joints reversed for as long as each pays its price."""
        cost = self._configured.cost(scale)
        price = 0.0
        for _ in scale:
            trials = scale * (1 - 2 * np.eye(len(scale)))
            costs = [self._configured.cost(trial) for trial in trials]
            if min(costs) > cost - _EXTRA_ASSUMPTION:
                break
            cost, scale, price = min(costs), trials[np.argmin(costs)], price + _EXTRA_ASSUMPTION
        return cost + price, scale

    def _signs(self) -> Iterator[_Reading]:
        results = [self._with_best_signs(sign * self._ones) for sign in (1, -1)]
        results = [(results[0][0] - _EXTRA_ASSUMPTION, results[0][1]), results[1]]
        results = [result for result in results if (result[1] < 0).any()]
        if results:
            cost, scale = min(results, key=lambda result: result[0])
            joints = tuple(np.array(self._model.joints)[scale < 0].tolist())
            which = "every joint" if (scale < 0).all() else ", ".join(joints)
            text = (
                f"The sign of the effort seems reversed on {which}. Set {self._scale_text(scale)}."
            )
            yield _Reading(cost, "effort_sign", joints, text)

    def _scales(self) -> Iterator[_Reading]:
        factors = [
            sign * size for sign in (1, -1) for size in np.geomspace(1e-3, _MOST_NM_PER_AMPERE, 19)
        ]
        factor = min(factors, key=lambda factor: self._scale_cost(factor * self._ones))
        _, scale = self._with_best_signs(factor * self._ones)
        for joint in range(len(scale)):
            scale = self._refined(scale, joint, factor)
        spread = np.sum(np.log(np.abs(scale / factor)) ** 2) / 2
        typical = float(np.median(np.abs(scale)))
        if max(typical, 1 / typical) > _LEAST_FACTOR:
            # No list to paste: with masses unknown, the factors could be wrong by half.
            guess = "motor current in amperes" if typical > 1 else "mNm or a share of rated torque"
            text = (
                f"The effort is too {'small' if typical > 1 else 'large'} to be in Nm"
                f"{self._comparison()}: it may be {guess}. Set robot.effort_scale to the Nm for "
                "each unit (torque constant times gear ratio), from the data sheet or from a "
                "calibration with a known mass."
            )
            if backwards := [j for j, s in zip(self._model.joints, scale, strict=True) if s < 0]:
                text += f" It seems to be negative for {', '.join(backwards)}."
            yield _Reading(
                self._scale_cost(scale) + spread, "effort_scale", self._model.joints, text
            )

    def _comparison(self) -> str:
        nominal = rigid_regressor(self._prior, self._states, self._gravity) @ self._prior.link_mean
        expected, found = (np.sqrt(np.mean(x**2, axis=0)) for x in (nominal, self._states.effort))
        joint = int(np.argmax(expected))
        return (
            f" ({self._model.joints[joint]} reports {found[joint]:.3g} RMS where the URDF's links "
            f"alone take {expected[joint]:.3g} Nm)"
        )

    def _scale_cost(self, scale: Vector) -> float:
        """With only half the credit that a larger scale gets for narrowing the wide prior.

        With all of it, arms with little friction look too light; with none, amperes go unseen.
        An effort without gravity may be small by right, and gets none.
        """
        credit = self._vagueness - self._configured.vagueness(scale)
        return self._configured.cost(scale) + credit * (0.5 if self._weighs or credit < 0 else 1.0)

    def _refined(self, scale: Vector, joint: int, common: float) -> Vector:
        """One joint's own factor, which is taken to be within about e of the `common` one."""

        def trial(exponent: float) -> Vector:
            own = np.copysign(common * np.exp(exponent), scale[joint])
            return np.where(np.arange(len(scale)) == joint, own, scale)

        best = minimize_scalar(
            lambda exponent: self._scale_cost(trial(exponent)) + exponent**2 / 2,
            bounds=(-1.5, 1.5),
            method="bounded",
            options={"xatol": 0.05},
        )
        return trial(best.x)

    def _scale_text(self, scale: Vector) -> str:
        total, joints = scale * self._model.effort_scale, self._model.joints
        order = f" (from {joints[0]} to {joints[-1]}; reorder it if you list `joints` otherwise)"
        return f"robot.effort_scale: {yaml_list(total)}{order}"

    def _gravity_convention(self) -> _Reading:
        cost = self._evidence(self._states, self._gravity, not self._weighs).cost(self._ones)
        if self._weighs:
            text = (
                "The effort does not seem to contain the torque that carries the arm. Set "
                "robot.effort_includes_gravity: false; such a robot usually needs "
                "robot.adds_gravity: true as well."
            )
            return _Reading(cost, "no_gravity", self._model.joints, text)
        text = (
            "The effort seems to contain gravity, which the configuration adds a second time. "
            "Set robot.effort_includes_gravity: true."
        )
        return _Reading(cost, "double_gravity", self._model.joints, text)

    def _directions(self) -> Iterator[_Reading]:
        for joint, name in enumerate(self._model.joints):
            states = mirrored(self._states, joint)
            evidence = self._evidence(states, self._gravity, self._weighs)
            effort_too = self._ones.copy()
            effort_too[joint] = -1.0
            text = (
                f"The sign of {name}'s position seems reversed: it turns the other way than in "
                "the URDF. Negate that joint's <axis> and limits in the URDF"
            )
            cost = evidence.cost(self._ones) + _EXTRA_ASSUMPTION
            yield _Reading(cost, "joint_direction", (name,), text + ".")
            cost = evidence.cost(effort_too) + _EXTRA_ASSUMPTION
            text += f", and set {self._scale_text(effort_too)}."
            yield _Reading(cost, "joint_direction", (name,), text)

    def _mountings(self) -> Iterator[_Reading]:
        square = [(0.0, sign * _GRAVITY * axis) for sign in (1, -1) for axis in np.eye(3)]
        readings = []
        for price, gravity in [*square, (_EXTRA_ASSUMPTION, self._fitted_gravity())]:
            tilt = np.arccos(np.clip(gravity @ self._gravity / _GRAVITY**2, -1, 1))
            if tilt > _LEAST_TILT:
                cost = self._evidence(self._states, tuple(gravity), True).cost(self._ones)
                place = {0: "upright", 2: "on a wall", 4: "on the ceiling"}.get(
                    round(np.arccos(-gravity[2] / _GRAVITY) / (np.pi / 4)), "on a slope"
                )
                text = (
                    f"Gravity seems {np.degrees(tilt):.0f} degrees away from the configured "
                    f"direction, as for an arm mounted {place}. Set robot.gravity: "
                    f"{yaml_list(np.round(gravity, 2))}."
                )
                readings.append(
                    _Reading(
                        cost + price + _EXTRA_ASSUMPTION / 2, "mounting", self._model.joints, text
                    )
                )
        yield min(readings, key=lambda reading: reading.cost)

    def _fitted_gravity(self) -> Vector:
        """The direction under which the URDF fits best, with each joint's drive terms free."""
        prior, states = self._prior, self._states
        weightless, *along = (
            rigid_regressor(prior, states, gravity) @ prior.link_mean
            for gravity in np.vstack([np.zeros(3), np.eye(3)])
        )
        table = np.stack([*along, states.effort], axis=-1) - weightless[..., None]
        drives = drive_regressor(states)[..., :-1]
        for joint, noise in enumerate(self._noise):
            explained = np.linalg.lstsq(drives[:, joint], table[:, joint], rcond=None)[0]
            table[:, joint] = (table[:, joint] - drives[:, joint] @ explained) / noise
        rows = table.reshape(-1, 4)
        gravity = np.linalg.lstsq(rows[:, :3], rows[:, 3], rcond=None)[0]
        return np.asarray(_GRAVITY * gravity / max(float(np.linalg.norm(gravity)), 1e-9))
