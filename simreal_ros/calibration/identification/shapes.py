"""The parameters of friction that are not linear, refined through their logarithms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simreal_ros.calibration.identification.columns import Column, Columns, Form, Key
from simreal_ros.model.drive import Motor

# Lowest, typical and highest.
SHAPE_RANGES = {
    "stribeck_speed": (0.01, 0.07, 0.5),
    "exponent": (0.15, 0.45, 0.85),
    "dahl_travel": (1e-4, 3e-3, 0.1),
    "smoothing": (0.01, 0.03, 0.3),
}
_NUDGE = 0.02
_LONGEST_STEP = 0.4


def shape_columns(columns: Columns, motors: Sequence[Motor]) -> list[Column]:
    """The change of torque with the logarithm of each shape that is in use."""
    found = []
    for index, motor in enumerate(motors):
        base = columns.torque(motor)
        for name in motor.shapes:
            value, (lowest, typical, highest) = getattr(motor, name), SHAPE_RANGES[name]
            nudged = columns.torque(replace(motor, **{name: value * np.exp(_NUDGE)}))
            slopes = {joint: (nudged[joint] - base[joint]) / _NUDGE for joint in base}
            belief = (float(np.log(typical / value)), float(np.log(highest / lowest)) / 4)
            found.append(Column(Key(index, name), motor.joint, slopes, belief))
    return found


def refined(forms: Sequence[Form], steps: dict[Key, float]) -> tuple[Form, ...]:
    """`forms` after the `steps` that were fitted for `shape_columns`."""
    result = list(forms)
    for (index, name), step in steps.items():
        if name in SHAPE_RANGES:
            lowest, _, highest = SHAPE_RANGES[name]
            factor = np.exp(np.clip(step, -_LONGEST_STEP, _LONGEST_STEP))
            value = np.clip(getattr(forms[index].shape, name) * factor, lowest, highest)
            result[index] = result[index].reshaped(**{name: float(value)})
    return tuple(result)
