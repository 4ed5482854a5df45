"""Compile the kernels of the loop and of calibration into a folder, for any CPU of this kind.

python3 cmake/compile_kernels.py FOLDER

A kernel's argument types are the same for every arm of two joints or more, so the default arm
stands for all. What the user's cache has already is taken from there.
"""

import os
import shutil
import sys
import traceback
from pathlib import Path


def use_kernels() -> None:
    """Do what calls for each kernel."""
    import numpy as np

    from simreal_ros.calibration.thresholds import with_contact_thresholds
    from simreal_ros.control.settings import LoopSettings
    from simreal_ros.logs.log import JointLog
    from simreal_ros.loop.control_loop import ControlLoop
    from simreal_ros.model import corrector, features, friction, uncertainty
    from simreal_ros.model.arm_model import ArmModel
    from simreal_ros.simulation import default_arm_path

    model = ArmModel.from_urdf(default_arm_path())
    for mode in ("control", "observe"):
        ControlLoop(model, LoopSettings(mode=mode)).prepare_laws()
    ControlLoop(model, LoopSettings(mode="control", command_interface="trajectory"))

    time, rest = np.array([0.0, 0.001]), np.zeros((2, len(model.joints)))
    friction.drive_series(model.drive, time, rest, rest, rest)
    with_contact_thresholds(model, [JointLog(model.joints, time, rest, rest, effort=rest + 1.0)])

    # A build has no trained corrector. One for no joints and no samples has the same types.
    idle = corrector.Workspace.idle(model.noise)
    described = features.features_along(idle.history, time, rest, rest)
    features.advance(idle.history, 0.0, rest[0], rest[0], described[0])
    uncertainty.judge(idle.trust, 1.0, 1.0, idle.features, idle.prediction, *idle.verdicts)


def main(folder: Path) -> None:
    """A workspace can be built before its Python libraries are there, so a failure only warns."""
    os.environ.update(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        from simreal_ros.kernels.cache import files_in_use

        use_kernels()
    except Exception:  # noqa: BLE001
        sys.stderr.write(
            f"{traceback.format_exc()}The control loop could not be compiled with the package, so "
            "its first start will take a minute or two. See docs/install.md for its libraries.\n"
        )
        return
    for stale in folder.glob("*.kernel"):
        stale.unlink()
    for path in files_in_use:
        shutil.copy(path, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
