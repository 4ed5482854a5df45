"""How much more delay than it was calibrated with the loop tolerates, on simulated arms.

    python benchmarks/delay.py

A delay is tolerated if the arm tracks sines with 2 kg, stays NOMINAL, and has at most twice the
error that it has without. The default gains and thresholds are used.
"""

import numpy as np
from campaign import options, print_table, rigs
from rig import TWO_KILOGRAMS, Rig, sines

from simreal_ros import State
from simreal_ros.simulation.closed_loop import ticks

_LONGEST = 40  # ms
_DURATION = 4.0  # s


def error_with(rig: Rig, extra: float) -> float:
    """RMS tracking error with `extra` s of delay, rad; infinite if the arm left NOMINAL."""
    loop, twin = rig.start(TWO_KILOGRAMS)
    twin.faults.delay(extra)
    loop.follow(sines(loop.tracking().reference_position, _DURATION, rig.seed))
    errors = []
    for _ in ticks(loop, twin, _DURATION):
        if loop.status.state != State.NOMINAL:
            return np.inf
        tracking = loop.tracking()
        errors.append(tracking.position - tracking.reference_position)
    return float(np.sqrt(np.mean(np.square(errors))))


def tolerated(rig: Rig) -> int:
    """The last extra delay, in ms, before the first that is not tolerated."""
    limit = 2 * error_with(rig, 0.0)
    failing = (extra for extra in range(1, _LONGEST) if error_with(rig, extra / 1e3) > limit)
    return next(failing, _LONGEST) - 1


def main() -> None:
    """Print the arms' own delay, and the least and the median extra delay."""
    arguments = options(__doc__, seeds=3).parse_args()
    rows = []
    for profile in ("rigid", "worn"):
        arms = list(rigs(arguments, profile))
        own = np.median([1e3 * (rig.model.delay + rig.model.lag) for rig in arms])
        extra = [tolerated(rig) for rig in arms]
        rows.append([profile, f"{own:.1f}", min(extra), np.median(extra)])
    print(f"Simulated: {arguments.seeds} twins of each profile\n")
    print_table(["twins", "own delay and lag, ms", "more: least, ms", "median"], rows)


if __name__ == "__main__":
    main()
