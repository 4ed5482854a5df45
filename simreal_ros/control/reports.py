"""Reading the loop's state out into the snapshots of `telemetry`."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.control import kalman
from simreal_ros.control.boxing import bare
from simreal_ros.control.controller import Axis
from simreal_ros.control.observer import PAYLOAD
from simreal_ros.control.passes import Switches
from simreal_ros.control.telemetry import (
    FrictionReport,
    LoadReport,
    PayloadReport,
    Progress,
    TrackingReport,
    UncertaintyReport,
)
from simreal_ros.control.tick import Tick
from simreal_ros.model.compiled import column, kernel
from simreal_ros.model.payload import Payload
from simreal_ros.safety.contact import Contact
from simreal_ros.safety.guards import times_left

_LEAST_MASS = 0.05  # kg
_MOMENT_ARM = 0.1  # m; makes moments comparable with forces
_WRENCH_DAMPING = 1e-4  # keeps the wrench finite at a singularity


def payload(tick: Tick) -> PayloadReport:
    """The estimator's payload."""
    parameters = tick.estimator.belief[:PAYLOAD, 0].copy()
    stddev = kalman.total_stddev(tick.estimator.belief)[:PAYLOAD]
    body = Payload.nearest(parameters)
    center_stddev = np.hypot(stddev[1:4], body.center * stddev[0]) / max(body.mass, _LEAST_MASS)
    return PayloadReport(
        body=body,
        mass=float(parameters[0]),
        mass_stddev=float(stddev[0]),
        center_stddev=center_stddev,
        observable=tick.estimator.observable,
        weighing=tick.estimator.weighing_left > 0.0,
    )


def friction(tick: Tick) -> FrictionReport:
    """The estimator's friction."""
    estimator, count = tick.estimator, len(tick.position)
    states = slice(PAYLOAD, PAYLOAD + 2 * count)
    values, stddev = estimator.friction, kalman.total_stddev(estimator.belief)[states]
    shrunk = (
        kalman.covariance(estimator.belief).diagonal()[states] / estimator.prior_variance[states]
    )
    return FrictionReport(
        values[:count], stddev[:count], values[count:], stddev[count:], shrunk[:count] < 0.5
    )


def uncertainty(tick: Tick) -> UncertaintyReport:
    """The corrector's doubt and the contact monitor's balance."""
    disagreement, distance, score = tick.doubt.tolist()
    monitor, corrector = tick.doubt_monitor, tick.corrector
    caution, hold = (
        (float(monitor.caution_score), float(monitor.hold_score)) if corrector else (0, 0)
    )
    return UncertaintyReport(
        disagreement=disagreement,
        disagreement_threshold=caution * corrector.caution_disagreement if corrector else 0.0,
        distance=distance,
        score=score,
        caution_score=float(caution),
        hold_score=float(hold),
        stddev=np.sqrt(tick.stddev**2 + column(tick.observer.joints, "model_variance")),
        correction=tick.correction.copy(),
        external_torque=tick.external_torque(),
        contact_threshold=column(tick.observer.contact, "threshold").copy(),
    )


def tracking(tick: Tick, progress: Progress) -> TrackingReport:
    """The arm beside its reference."""
    reference = tick.reference
    return TrackingReport(
        position=tick.position.copy(),
        velocity=tick.velocity.copy(),
        reference_position=column(reference.joints, "position").copy(),
        reference_velocity=column(reference.joints, "velocity").copy(),
        bandwidth=float(tick.controller.law.bandwidth),
        speed_scale=float(reference.playback.speed),
        progress=progress,
        trajectory_time=float(reference.playback.time),
    )


def loads(tick: Tick) -> LoadReport:
    """Torque, heat, and the external torque as a wrench at the tool."""
    arm, guards = tick.model.arm, tick.guards
    position = tick.position.copy()
    scale = np.array([1.0] * 3 + [_MOMENT_ARM] * 3)
    jacobian = scale[:, None] * arm.tool_jacobian(position)
    damped = jacobian @ jacobian.T + _WRENCH_DAMPING * np.eye(6)
    wrench = scale * np.linalg.solve(damped, jacobian @ tick.external_torque())
    return LoadReport(
        torque_share=np.abs(column(guards, "torque")) / column(guards, "torque_limit"),
        heat=column(guards, "heat").copy(),
        time_left=times_left(bare(guards)),
        external_wrench=(wrench.reshape(2, 3) @ arm.tool_pose(position)[:3, :3]).ravel(),
    )


def summariser(tick: Tick) -> Callable[[Vector], None]:
    """A function that fills a row with the main figures, quickly enough for every tick."""
    bands = bare(tick.observer.contact), bare(tick.observer.sustained)
    tables = bare(tick.controller.axes), bare(tick.switches)
    return partial(_summarise, *bands, *tables, tick.estimator.belief, tick.doubt)


@kernel
def _summarise(
    contact: Sequence[Contact],
    sustained: Sequence[Contact],
    axes: Sequence[Axis],
    switches: Sequence[Switches],
    belief: Matrix,
    doubt: Vector,
    row: Vector,
) -> None:
    count, variance = len(axes), belief[0, 1]
    for sensitivity in belief[0, 1 + len(belief) :]:
        variance += sensitivity**2
    row[0], row[1], row[2] = belief[0, 0], math.sqrt(variance), doubt[0]
    for index, axis in enumerate(axes):
        quick, slow, seen = contact[index], sustained[index], switches[0].observing
        level = max(abs(quick.residual) / quick.threshold, abs(slow.residual) / slow.threshold)
        row[3 + index] = -quick.residual if seen else 0.0
        row[3 + count + index] = level if seen else 0.0
        row[3 + 2 * count + index] = max(axis.coulomb + belief[PAYLOAD + index, 0], 0.0)
        row[3 + 3 * count + index] = max(axis.viscous + belief[PAYLOAD + count + index, 0], 0.0)
