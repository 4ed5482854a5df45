"""Close the sim-to-real gap on robot arms. The names in `__all__` are the public Python surface."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simreal_ros.control.loop import ControlLoop
    from simreal_ros.control.settings import LoopSettings
    from simreal_ros.control.trajectory import Trajectory
    from simreal_ros.errors import InputError, RefusedError, SimrealError
    from simreal_ros.model.arm_model import ArmModel
    from simreal_ros.model.conventions import Conventions
    from simreal_ros.model.payload import Payload
    from simreal_ros.safety.states import Reason, State

__all__ = [
    "ArmModel",
    "ControlLoop",
    "Conventions",
    "InputError",
    "LoopSettings",
    "Payload",
    "Reason",
    "RefusedError",
    "SimrealError",
    "State",
    "Trajectory",
]

# The generated `msg` and `srv` are installed in the environment. This finds them from a checkout.
__path__ = pkgutil.extend_path(__path__, __name__)

# Loaded on first use: the watchdog must not import numba, and `simreal --help` must be quick.
_MODULES = {
    "ArmModel": "model.arm_model",
    "ControlLoop": "control.loop",
    "Conventions": "model.conventions",
    "InputError": "errors",
    "LoopSettings": "control.settings",
    "Payload": "model.payload",
    "Reason": "safety.states",
    "RefusedError": "errors",
    "SimrealError": "errors",
    "State": "safety.states",
    "Trajectory": "control.trajectory",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
