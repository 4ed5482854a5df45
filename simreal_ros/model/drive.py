"""What lies between a motor's torque and the rigid bodies: rotors and friction."""

from dataclasses import dataclass

import numpy as np

from simreal_ros.arrays import Matrix, Vector


@dataclass(frozen=True)
class Motor:
    """One drive, in joint-side units. `friction.py` has the law.

    Its speed is `velocity[joint] + ratio * velocity[partner]`; a ratio of 0 means no coupling.
    """

    joint: int
    partner: int = 0
    ratio: float = 0.0
    armature: float = 0.0  # kg m^2
    coulomb: float = 0.0  # Nm
    viscous: float = 0.0  # Nm s/rad
    load: float = 0.0  # Nm of Coulomb friction for each Nm transmitted
    stribeck: float = 0.0  # Nm above Coulomb friction at rest
    stribeck_speed: float = 0.1  # rad/s
    power: float = 0.0  # Nm at 1 rad/s
    exponent: float = 0.5
    asymmetry: float = 0.0  # Nm s/rad, added forwards and taken away backwards
    smoothing: float = 0.01  # rad/s, the width of the sign function
    dahl_travel: float = 0.0  # rad over which friction reverses; 0 for no hysteresis

    @property
    def shapes(self) -> list[str]:
        """The fitted fields that do not enter friction linearly, in the covariance's order."""
        in_use = {
            "stribeck_speed": self.stribeck > 0.0,
            "exponent": self.power > 0.0,
            "dahl_travel": self.dahl_travel > 0.0,
            "smoothing": self.dahl_travel == 0.0 and self.smoothing > Motor.smoothing,
        }
        return [name for name, used in in_use.items() if used]

    @property
    def law(self) -> str:
        """The terms of its friction, in words."""
        optional = {
            "load-dependent": self.load,
            "Stribeck": self.stribeck,
            "power law": self.power,
            "direction-dependent": self.asymmetry,
            "Dahl hysteresis": self.dahl_travel,
        }
        return ", ".join(["Coulomb", "viscous", *(name for name, on in optional.items() if on)])


@dataclass(frozen=True)
class Drive:
    """All motors of an arm: first one for each joint, in order, then any that joints share."""

    motors: tuple[Motor, ...]
    offset: Vector  # Nm, shape (joints,)

    def of_joints(self, field: str) -> Vector:
        """One field of each joint's own motor, shape (joints,)."""
        return np.array([getattr(motor, field) for motor in self.motors[: len(self.offset)]])

    @property
    def armature_matrix(self) -> Matrix:
        """The rotors' share of the mass matrix, kg m^2, shape (joints, joints)."""
        matrix = np.zeros((len(self.offset), len(self.offset)))
        for motor in self.motors:
            row = np.zeros(len(self.offset))
            row[motor.joint] = 1.0
            row[motor.partner] += motor.ratio
            matrix += motor.armature * np.outer(row, row)
        return matrix
