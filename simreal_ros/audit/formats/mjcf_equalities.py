"""MJCF's equality constraints, as loop closures and couplings."""

from functools import partial
from typing import Any

import mujoco
import numpy as np
import pinocchio as pin
from numpy.polynomial import Polynomial
from scipy.optimize import brentq

from simreal_ros.arrays import Vector
from simreal_ros.audit.findings import Finding
from simreal_ros.audit.robot import Closure, Coupling, Robot

_IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])


def placement(position: Vector, quaternion: Vector = _IDENTITY) -> pin.SE3:
    """From MuJoCo's position and (w, x, y, z) quaternion."""
    return pin.SE3(pin.Quaternion(*map(float, quaternion)).normalized().matrix(), position.copy())


def read_equalities(model: Any, robot: Robot) -> None:
    """Add those that are active at the start. One that ties to a mocap body steers: no loop."""
    for index in np.flatnonzero(model.eq_active0).tolist():
        kind = mujoco.mjtEq(model.eq_type[index])
        if kind == mujoco.mjtEq.mjEQ_JOINT:
            robot.couplings.append(_coupling(model, index))
        elif kind in (mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD):
            bodies, frames = _ends(model, index)
            if (model.body_mocapid[model.body_rootid[bodies]] < 0).all():
                robot.closures.append(_closure(model, index, bodies, frames))
        else:
            observed = f"Equality {model.eq(index).name or index}, of a tendon or flex, is ignored."
            robot.faults.append(Finding("note", "mobility", robot.root, observed))


def _coupling(model: Any, index: int) -> Coupling:
    follower = model.joint(model.eq_obj1id[index])
    polynomial = Polynomial(model.eq_data[index, :5]) + follower.qpos0[0]
    if model.eq_obj2id[index] < 0:
        return Coupling(follower.name, None, tuple(polynomial.coef))
    leader = model.joint(model.eq_obj2id[index])
    shifted = polynomial(Polynomial([-leader.qpos0[0], 1.0]))
    return Coupling(follower.name, leader.name, tuple(shifted.coef))


def _ends(model: Any, index: int) -> tuple[list[int], tuple[pin.SE3, pin.SE3]]:
    ends, data = [model.eq_obj1id[index], model.eq_obj2id[index]], model.eq_data[index]
    if model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE:
        first, second = (placement(model.site_pos[end], model.site_quat[end]) for end in ends)
        return list(model.site_bodyid[ends]), (first, second)
    if model.eq_type[index] == mujoco.mjtEq.mjEQ_CONNECT:
        return ends, (placement(data[:3]), placement(data[3:6]))
    return ends, (placement(data[3:6], data[6:10]), placement(data[:3]))


def _closure(model: Any, index: int, bodies: list[int], frames: tuple[pin.SE3, pin.SE3]) -> Closure:
    first, second = (model.body(body).name for body in bodies)
    time_constant, damping_ratio = model.eq_solref[index]
    if not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_REFSAFE):
        time_constant = max(time_constant, 2.0 * model.opt.timestep)
    stiffness = -model.eq_solref[index, 0]
    if stiffness < 0.0:
        stiffness = 1.0 / max(time_constant * damping_ratio, 1e-9) ** 2
    yielding = model.body_invweight0[bodies, 0].sum() / max(stiffness, 1e-9)
    return Closure(
        model.eq(index).name or f"{first}/{second}",
        "ball" if model.eq_type[index] == mujoco.mjtEq.mjEQ_CONNECT else "weld",
        (first, second),
        frames,
        partial(_stretch, float(yielding), model.eq_solimp[index].copy()),
    )


def _stretch(yielding: float, solimp: Vector, force: float) -> float:
    """The gap r (m) at rest under a force f (N), by MuJoCo's model of soft constraints.

    r = f w (1 - d) (d_max / d)^2 / k, with the impedance d(r). `yielding` is w / k: the bodies'
    inverse mass over the reference stiffness, which is 1 / (time constant * damping ratio)^2.
    """
    least, most, middle = np.clip(solimp[[0, 1, 3]], mujoco.mjMINIMP, mujoco.mjMAXIMP)
    width, power = max(solimp[2], 1e-12), max(solimp[4], 1.0)

    def excess(gap: float) -> float:
        x = min(gap / width, 1.0)
        rise = middle * (x / middle) ** power
        if x > middle:
            rise = 1.0 - (1.0 - middle) * ((1.0 - x) / (1.0 - middle)) ** power
        impedance = least + rise * (most - least)
        return force * yielding * (1.0 - impedance) * (most / impedance) ** 2 - gap

    return float(brentq(excess, 0.0, 2.0 * max(excess(0.0), excess(width) + width) + width))
