"""Weighing, pushes and holding on simulated arms.

python benchmarks/payload.py
"""

import numpy as np
from campaign import options, print_table, rigs, seeds
from rig import Rig
from trials import push, weighing


def main() -> None:
    """Print the median and the worst of each figure."""
    arguments = options(__doc__, seeds=20).parse_args()
    weighed, pushed = [], []
    for rig in rigs(arguments, "rigid"):
        weighed.append(weighing(rig))
        pushed.append(push(rig, motion=8.0))
        others = ((8.0, 1), (3.0, 0), (3.0, 1), (0.0, 1))
        pushed += [push(rig, motion=motion, case=case, holding=0.0) for motion, case in others]
    bare = [weighing(Rig.bare(seed, arguments.arm)) for seed in seeds(arguments)]

    detected = [1e3 * p.detection_time for p in pushed if np.isfinite(p.detection_time)]
    figures = {
        "mass error, g": [1e3 * abs(w.mass_error) for w in weighed],
        "centre error, mm": [1e3 * w.center_error for w in weighed],
        "time until within 5 %, s": [w.settling_time for w in weighed],
        "mass error on a bare URDF, g": [1e3 * abs(w.mass_error) for w in bare],
        "push detected after, ms": detected,
        "mass error after the push, g": [1e3 * abs(p.mass_error) for p in pushed],
        "tool drift in 10 s of HOLD, mm": [1e3 * p.drift for p in pushed[::5]],
    }
    print(f"Simulated: {arguments.seeds} rigid twins of the arm {arguments.arm}\n")
    rows = [[name, len(v), f"{np.median(v):.3g}", f"{max(v):.3g}"] for name, v in figures.items()]
    print_table(["", "runs", "median", "worst"], rows)
    print(f"pushes missed: {len(pushed) - len(detected)} of {len(pushed)}")
    for name, runs in (("calibrated", weighed), ("bare URDF", bare)):
        held = sum(abs(w.mass_error) <= 2 * w.mass_stddev for w in runs)
        nominal = sum(w.stayed_nominal for w in runs)
        print(f"{name}: 2 sigma held the mass {held}, stayed NOMINAL {nominal}, of {len(runs)}")


if __name__ == "__main__":
    main()
