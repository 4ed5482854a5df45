"""Arms for tests of the twin and of excitation: small ones to calculate by hand, and real ones."""

import sysconfig
from pathlib import Path

import numpy as np

from simreal_ros.model.arm import Arm
from simreal_ros.simulation import default_arm_path
from simreal_ros.simulation.hardware import Drives, Hardware
from simreal_ros.simulation.twin import Twin

ROBOTS = Path(sysconfig.get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")
UR5 = ROBOTS / "ur_description/urdf/ur5_robot.urdf"
PANDA = ROBOTS / "panda_description/urdf/panda.urdf"

WHEEL_INERTIA = 0.5
_BODY = """<inertial><origin xyz="{center}"/><mass value="2"/>
<inertia ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"/></inertial>"""

WHEEL = f"""<robot name="wheel"><link name="base"/>
<joint name="spin" type="continuous"><parent link="base"/><child link="disc"/><axis xyz="0 0 1"/>
<limit effort="50" velocity="4"/></joint>
<link name="disc">{_BODY.format(center="0 0 0", inertia=WHEEL_INERTIA)}</link>
<joint name="mount" type="fixed"><parent link="disc"/><child link="tool0"/><origin xyz="0.5 0 0"/>
</joint><link name="tool0"/></robot>"""
"""One joint about the vertical, with the tool 0.5 m out."""

_LINK = _BODY.format(center="0.1 0.02 0.05", inertia=0.01)
MIXED = f"""<robot name="mixed"><link name="base"/>
<joint name="turn" type="continuous"><parent link="base"/><child link="a"/>
<origin xyz="0 0 0.5" rpy="0.2 0 0.3"/><axis xyz="0 0 -1"/></joint><link name="a">{_LINK}</link>
<joint name="slide" type="prismatic"><parent link="a"/><child link="b"/><origin xyz="0.1 0 0.1"/>
<axis xyz="0.6 0 0.8"/><limit lower="0" upper="0.4" effort="300" velocity="0.5"/></joint>
<link name="b">{_LINK}</link>
<joint name="spare" type="revolute"><parent link="b"/><child link="c"/><origin xyz="0.2 0 0"/>
<axis xyz="1 0 0"/><limit lower="-1" upper="1" effort="20" velocity="2"/></joint>
<link name="c">{_LINK}</link>
<joint name="bend" type="revolute"><parent link="c"/><child link="tool0"/><origin xyz="0.2 0.1 0"/>
<axis xyz="0 1 0"/><limit lower="-2" upper="2" effort="20" velocity="2"/></joint>
<link name="tool0">{_LINK}</link></robot>"""


def default_arm():
    return Arm.from_file(default_arm_path())


def mixed_arm():
    """Continuous, prismatic, locked and revolute joints on skew axes, on a leaning wall."""
    return Arm(MIXED, ["turn", "slide", "bend"], gravity=(3.0, -2.0, -9.0))


def wheel(drives=None, conventions=None, rate=1000, wraps=False, **hardware):
    """A twin of `WHEEL` that is ideal but for the given fields of `Drives` and `Hardware`."""
    arm = Arm(WHEEL)
    ideal = Hardware(arm, Drives(**(drives or {})), **hardware)
    return Twin(arm, ideal, rate=rate, conventions=conventions, position=[0.0], wraps=wraps)


def run(twin, seconds, torque=None):
    """Step under a constant torque; the reported position, velocity and effort of every step."""
    command = None if torque is None else np.atleast_1d(torque)
    states = [twin.step(command)[1:4] for _ in range(round(seconds * twin.rate))]
    return np.array(states).transpose(1, 0, 2)
