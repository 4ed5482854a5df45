"""Contact thresholds, measured by running the loop's own observer over the calibration logs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.estimation.sensitivity import Sensitivity
from simreal_ros.estimation.servo_torque import as_sensed
from simreal_ros.estimation.torque_observer import (
    BALANCE,
    QUICK,
    SLACK,
    SLOW,
    TorqueObserver,
    observe,
    settled,
)
from simreal_ros.kernels import bare, column, kernel, plain, table
from simreal_ros.kernels.arguments import Bundle, bundled
from simreal_ros.logs.log import JointLog
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.safety.alarms import Alarm
from simreal_ros.safety.clock import Clock
from simreal_ros.safety.defects import Defect
from simreal_ros.safety.envelope import Envelope
from simreal_ros.safety.settings import LimitSettings
from simreal_ros.safety.state_validation import Sensed, Sensing, sense

_MOST_SAMPLES = 80_000
_STRETCHES = 20
_IGNORED_SHARE = 0.001  # of the samples: a bump in the recording must not blunt the monitor
# For motion that was not fitted, and for hours in place of a minute. Vibration varies the most.
_QUICK_MARGIN, _SLOW_MARGIN = 2.4, 1.8
_MOST_RISE = 1.15  # from working logs, which may hold a light contact that was not found


def with_contact_thresholds(model: ArmModel, logs: Sequence[JointLog]) -> ArmModel:
    """`model` with the external torques that ordinary motion stays under, beside stiction.

    The corrector is left out, so the thresholds also hold where it has faded.
    """
    logs = [
        as_sensed(model, log) if model.servo and log.target is not None else log for log in logs
    ]
    return measured_thresholds(model, [(model, log) for log in logs])


def measured_thresholds(model: ArmModel, pieces: Sequence[tuple[ArmModel, JointLog]]) -> ArmModel:
    """Likewise, from logs that each come with the model of the arm and its load at the time."""
    share = min(1.0, _MOST_SAMPLES / sum(len(log.time) for _, log in pieces))
    excess = [_excess(held, log, rows) for held, log in pieces for rows in _stretches(log, share)]
    errors = np.concatenate([np.tile(model.noise, (1, 2, 1)), *excess])
    quick, slow = np.maximum(np.nanquantile(errors, 1 - _IGNORED_SHARE, 0), model.noise)
    return replace(
        model, contact_threshold=_QUICK_MARGIN * quick, sustained_threshold=_SLOW_MARGIN * slow
    )


def raised_towards(
    model: ArmModel, earlier: ArmModel, needed: ArmModel
) -> tuple[ArmModel, list[str]]:
    """`model` with the thresholds of `earlier`, raised a little where `needed` has higher ones.

    All rises since the last full calibration count together, so the monitor cannot creep towards
    blindness. A warning names the joints on which ordinary motion then still reaches a threshold.
    """
    force = Sensitivity.of(earlier).moving
    first = min(earlier.earlier_stopping_force or force, force)
    most = max(1.0, _MOST_RISE * first / force) if np.isfinite(force) else _MOST_RISE
    old, wanted = _in_force(earlier), _in_force(needed)
    quick, slow = new = np.clip(wanted, old, most * old)
    model = replace(model, contact_threshold=quick, sustained_threshold=slow)
    model = replace(model, earlier_stopping_force=first if np.isfinite(first) else None)
    tight = (wanted > np.array([[_QUICK_MARGIN], [_SLOW_MARGIN]]) * new).any(axis=0)
    text = (
        f"Free motion in these logs reaches the contact thresholds of "
        f"{', '.join(np.array(model.joints)[tight])}, so it may stop the arm. They are not raised "
        "that far from working logs. To raise them, calibrate anew with such motion."
    )
    return model, [text] * bool(tight.any())


def _in_force(model: ArmModel) -> Matrix:
    """The quick and the sustained thresholds with the observer's floor, Nm, shape (2, joints)."""
    joints = plain(TorqueObserver.of(model).joints)
    return np.array([column(joints, "measured_threshold"), column(joints, "sustained_threshold")])


def _stretches(log: JointLog, share: float) -> Iterator[slice]:
    """Evenly spread parts that make up `share` of the log."""
    parts = int(np.clip(share * np.ptp(log.time), 1, _STRETCHES)) if share < 1.0 else 1
    length = len(log.time) // parts
    for part in range(parts):
        yield slice(part * length, part * length + int(share * length))


def _excess(model: ArmModel, log: JointLog, rows: slice) -> Matrix:
    """By how much the balance exceeds stiction: (samples, 2 bands, joints), NaN until settled."""
    time, position = log.time[rows] - log.time[0], log.position[rows]
    missing = np.full_like(position, np.nan)
    velocity = missing if log.velocity is None else log.velocity[rows]
    efforts = missing if log.effort is None else log.effort[rows]
    # In units of reported effort, since `sense` scales it, but with gravity.
    efforts = model.torque_from_effort(position, efforts) / model.effort_scale
    reported = np.array([position, velocity, efforts], order="C")
    envelope = Envelope.of(model, LimitSettings())
    motion, excess = np.zeros(reported.shape), np.full((len(time), 2, len(model.joints)), np.nan)

    def run(rigid: Matrix) -> None:
        sensing, observer = Sensing.of(model, envelope), bundled(TorqueObserver.of(model))
        sensed, clock, alarms = map(
            bare, (sensing.joints, sensing.clock, table(Alarm, len(Defect)))
        )
        _observe(observer, sensed, clock, alarms, time, reported, rigid, motion, excess)

    # No kernel can call Pinocchio, so a first run finds the motion for which it is asked.
    run(np.zeros((0, 0)))
    run(np.ascontiguousarray(model.arm.torque_along(*motion)))
    return excess


@kernel
def _observe(
    bundle: Bundle[TorqueObserver],
    sensed: Sequence[Sensed],
    clocks: Sequence[Clock],
    alarms: Sequence[Alarm],
    time: Vector,
    reported: Matrix,
    rigid: Matrix,
    motion: Matrix,
    excess: Matrix,
) -> None:
    """Fill `motion` and, if `rigid` has rows, `excess`, with no payload and no corrector.

    `reported` is position, velocity and effort, and `motion` position, velocity and acceleration,
    both of shape (3, samples, joints).
    """
    observer, clock, count = bundle.contents, clocks[0], len(sensed)
    body, jacobian, nothing = np.zeros((6, 10)), np.zeros((6, count)), np.zeros(10 + count)
    for row, stamp in enumerate(time):
        for index, joint in enumerate(sensed):
            joint.reported_position = reported[0, row, index]
            joint.reported_velocity = reported[1, row, index]
            joint.reported_effort = reported[2, row, index]
        if sense(sensed, clock, alarms, stamp) or not clock.has_effort:
            clock.samples = 0
            continue
        for index, joint in enumerate(sensed):
            motion[0, row, index], motion[1, row, index] = joint.mid_position, joint.mid_velocity
            motion[2, row, index] = joint.acceleration
            observer.joints[index].torque = joint.mid_effort
        if len(rigid):
            observe(observer, sensed, clock, rigid[row], body, jacobian, nothing, nothing)
            for index in range(count * settled(clock)):
                for band, stage in enumerate((QUICK, SLOW)):
                    signals = observer.stages[stage, index]
                    excess[row, band, index] = abs(signals[BALANCE]) - signals[SLACK]
