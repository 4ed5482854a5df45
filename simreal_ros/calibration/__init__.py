"""From logs of an arm to a model of it, and the figures that say how good that model is.

The names below load on first use, so that reading an excitation plan on the robot's computer does
not load the fitting and plotting code.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simreal_ros.calibration.evaluation import Evaluation, evaluate
    from simreal_ros.calibration.pipeline import Calibration, calibrate
    from simreal_ros.calibration.prediction import predict

__all__ = ["Calibration", "Evaluation", "calibrate", "evaluate", "predict"]

_MODULES = {
    "Calibration": "pipeline",
    "calibrate": "pipeline",
    "Evaluation": "evaluation",
    "evaluate": "evaluation",
    "predict": "prediction",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
