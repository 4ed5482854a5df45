"""From logs of an arm to a model of it, and the figures that say how good that model is.

The names below load on first use, so that reading an excitation plan on the robot's computer does
not load the fitting and plotting code.
"""

from typing import TYPE_CHECKING

from simreal_ros.lazy import loader

if TYPE_CHECKING:
    from simreal_ros.calibration.evaluation import Evaluation, evaluate
    from simreal_ros.calibration.pipeline import Calibration, calibrate
    from simreal_ros.calibration.prediction import predict

__all__ = ["Calibration", "Evaluation", "calibrate", "evaluate", "predict"]

__getattr__ = loader(
    __name__,
    {
        "evaluation": ["Evaluation", "evaluate"],
        "pipeline": ["Calibration", "calibrate"],
        "prediction": ["predict"],
    },
)
