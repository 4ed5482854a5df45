"""Logs of a three-joint arm whose torque is written out here, apart from the product's law."""

import numpy as np

from simreal_ros.logs import JointLog
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel

_LINK = """<link name="{name}"><inertial><origin xyz="0.15 0.02 0.03"/><mass value="{mass}"/>
<inertia ixx="0.01" iyy="0.03" izz="0.03" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="{joint}" type="revolute"><parent link="{parent}"/><child link="{name}"/>
<origin xyz="{reach} 0 0.1"/><axis xyz="{axis}"/>
<limit lower="-2" upper="2" effort="60" velocity="4"/></joint>"""
URDF = (
    '<robot name="three"><link name="base"/>'
    + _LINK.format(name="a", mass=4, joint="pan", parent="base", reach=0, axis="0 0 1")
    + _LINK.format(name="b", mass=3, joint="lift", parent="a", reach=0.1, axis="0 1 0")
    + _LINK.format(name="c", mass=2, joint="elbow", parent="b", reach=0.35, axis="0 1 0")
    + "</robot>"
)
ARM = Arm(URDF)
PRIOR = ArmModel.uncalibrated(ARM)
TRUE_ARM = ARM.with_link_parameters(ARM.link_parameters * [[1.1], [0.85], [1.2]])
ARMATURE = np.array([0.3, 0.25, 0.1])
COULOMB = np.array([1.5, 2.0, 0.8])
VISCOUS = np.array([1.2, 1.6, 0.5])
OFFSET = np.array([0.1, -0.2, 0.05])


def sines(time, seed=0, reach=1.0):
    """Position, velocity and acceleration."""
    random = np.random.default_rng(seed)
    pace = random.uniform(0.8, 1.2, (3, 3)) * [[0.7], [1.7], [4.0]]
    size = reach * np.array([[0.9], [0.4], [0.12]])
    phase = time[:, None, None] * pace + random.uniform(0, 6.28, (3, 3))
    waves = np.sin(phase), pace * np.cos(phase), -(pace**2) * np.sin(phase)
    return [np.sum(size * wave, axis=1) for wave in waves]


def plain_friction(velocity, rigid):
    return COULOMB * np.sign(velocity) + VISCOUS * velocity


def recording(
    seconds=12.0, rate=125, seed=0, friction=plain_friction, arm=TRUE_ARM, noise=0.05, reach=1.0
):
    time = np.arange(round(seconds * rate)) / rate
    position, velocity, acceleration = motion = sines(time, seed, reach)
    rigid = np.array([arm.inverse_dynamics(*state) for state in zip(*motion, strict=True)])
    torque = rigid + ARMATURE * acceleration + friction(velocity, rigid) + OFFSET
    random = np.random.default_rng([seed, 1])
    position = position + 1e-5 * random.standard_normal(position.shape)
    return JointLog(ARM.joints, time, position, None, random.normal(torque, noise))
