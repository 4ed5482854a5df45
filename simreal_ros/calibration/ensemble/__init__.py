"""Training the residual corrector, and calibrating its doubt."""

from simreal_ros.calibration.ensemble.fitting import EnsembleOptions, fit_corrector
from simreal_ros.calibration.ensemble.samples import Residuals, collect_samples
from simreal_ros.calibration.ensemble.section import corrector_section
from simreal_ros.calibration.ensemble.validation import Assessment, assess_corrector

__all__ = [
    "Assessment",
    "EnsembleOptions",
    "Residuals",
    "assess_corrector",
    "collect_samples",
    "corrector_section",
    "fit_corrector",
]
