"""Tracking error of simulated arms that carry 2 kg, beside a PID with the same PD gains.

    python benchmarks/tracking.py [--profile worn] [--arm ur5] [--parts]

The PID's integral gain is the best one for each twin and motion.
"""

import numpy as np
from campaign import options, print_table, rigs
from rig import MOTIONS
from trials import VARIANTS, baseline_error, pid_error, tracking_error

_DURATION = 6.0  # s
_PID = "PID + gravity"


def main() -> None:
    """Print median errors in mrad, and the ratios to the PID's."""
    parser = options(__doc__, seeds=20)
    parser.add_argument("--profile", choices=("rigid", "worn"), default="rigid")
    parser.add_argument("--parts", action="store_true", help="switch each part off in turn")
    arguments = parser.parse_args()

    errors: dict[str, list[list[float]]] = {}
    for rig in rigs(arguments, arguments.profile):
        found = {"everything": [tracking_error(rig, motion, _DURATION) for motion in MOTIONS]}
        for name, variant in VARIANTS.items() if arguments.parts else ():
            found[name] = [baseline_error(rig, motion, variant, _DURATION) for motion in MOTIONS]
        found[_PID] = [pid_error(rig, motion, _DURATION) for motion in MOTIONS]
        for name, values in found.items():
            errors.setdefault(name, []).append(values)

    print(f"Simulated: {arguments.seeds} {arguments.profile} twins of the arm {arguments.arm}\n")
    rows = [[name, *np.round(1e3 * np.median(e, axis=0), 3)] for name, e in errors.items()]
    ratios = np.array(errors["everything"]) / errors[_PID]
    rows.append(["everything / PID, median", *np.round(np.median(ratios, axis=0), 3)])
    rows.append(["everything / PID, worst", *np.round(ratios.max(axis=0), 3)])
    rows.append(["runs that fell back", *np.isinf(errors["everything"]).sum(axis=0)])
    print_table(["RMS error, mrad", *MOTIONS], rows)


if __name__ == "__main__":
    main()
