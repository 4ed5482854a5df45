"""Every single fault on simulated arms: each must go on correctly, or stop within the bounds.

    python benchmarks/single_faults.py --results runs.jsonl

Runs that the results file already has are not repeated, so the campaign can be interrupted, and
`--shard 0/2` and `--shard 1/2` can share one file. Exits with 1 if a run missed the bounds although
an ideal detector would have kept them.
"""

import argparse
import json
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from campaign import forked, options, print_table, seeds
from rig import Rig
from single_fault_cases import Case, cases
from single_fault_trials import Outcome, Scene, trial

from simreal_ros.simulation.profiles import PROFILES

Run = dict[str, Any]


def main() -> None:
    """Make the runs that are missing, then print the tables."""
    parser = options(__doc__, seeds=2)
    parser.add_argument("--results", type=Path, required=True, help="JSON lines; appended to")
    parser.add_argument("--profiles", nargs="+", default=list(PROFILES), choices=PROFILES)
    parser.add_argument("--share", type=float, default=1.0, help="of the faults, drawn at random")
    parser.add_argument("--only", default="", help="a pattern such as 'velocity .* motion'")
    parser.add_argument("--shard", default="0/1", help="K/N: every Nth fault, from the Kth")
    parser.add_argument("--no-hand-over", action="store_true", help="the robot never brakes")
    arguments = parser.parse_args()
    arguments.results.touch()
    done = {(run["profile"], Case(**run["case"])) for run in _read(arguments.results)}
    for profile in arguments.profiles:
        for run in _runs(arguments, profile, {case for name, case in done if name == profile}):
            with arguments.results.open("a") as results:
                results.write(json.dumps(run) + "\n")
    sys.exit(_report(_read(arguments.results)))


def _runs(arguments: argparse.Namespace, profile: str, done: set[Case]) -> Iterator[Run]:
    """Each fault meets one of the twins, empty or with 2 kg, as its own hash decides."""
    shard, shards = map(int, arguments.shard.split("/"))
    count = len(Rig.bare(0, arguments.arm).arm.joints)
    groups = defaultdict(list)
    for case in list(cases(count))[shard::shards]:
        random = np.random.default_rng(zlib.crc32(f"{profile} {case}".encode()))
        wanted = re.search(arguments.only, f"{case.name} {case.joint} {case.onset}")
        if random.random() < arguments.share and wanted and case not in done:
            seed, loaded = int(random.choice(seeds(arguments))), bool(random.integers(2))
            groups[seed, loaded, case.onset, case.kind * (case.signal == "convention")].append(case)
    for (seed, loaded, onset, convention), members in sorted(groups.items()):
        residual, keep_in = not arguments.no_residual, arguments.keep_in
        rig = Rig.calibrated(seed, arguments.arm, profile, residual=residual, keep_in=keep_in)
        scene = Scene(rig, onset, loaded=loaded, convention=convention)
        for case in members:
            outcome = forked(partial(trial, scene, case, hand_over=not arguments.no_hand_over))
            run = {"profile": profile, "seed": seed, "loaded": loaded, "case": asdict(case)}
            if not (outcome.safe or arguments.no_hand_over):
                run["ideal"] = asdict(forked(partial(trial, scene, case, ideal=True)))
            yield run | {"outcome": asdict(outcome)}


def _read(results: Path) -> list[Run]:
    return [json.loads(line) for line in results.read_text().splitlines()]


def _forbidden(run: Run) -> bool:
    """Whether the bounds are missed even with the brakes asked for at the onset."""
    ideal = run.get("ideal")
    return bool(ideal) and not Outcome(**ideal | {"state": "FAULT"}).safe


def _report(runs: list[Run]) -> int:
    print(f"Simulated: {len(runs)} runs\n")
    header = ["runs", "went on", "stopped", "missed", "forbidden", "right reason", "at once"]
    header += ["detected, ms", "travel, rad", "worst", "speed, rad/s", "worst"]
    for title, key in (("twins", lambda r: r["profile"]), ("fault", lambda r: r["case"]["signal"])):
        names = dict.fromkeys(map(key, runs))
        rows = [[name, *_row([run for run in runs if key(run) == name])] for name in names]
        print_table([title, *header], [*rows, ["all", *_row(runs)]])

    missed = defaultdict(list)
    for run in runs:
        if not Outcome(**run["outcome"]).safe:
            missed[_forbidden(run), Case(**run["case"]).name].append(run)
    header = ["missed", "forbidden", "runs", "worst travel, rad", "worst speed, rad/s", "ideal"]
    print_table(header, (_missed_row(*key, missed[key]) for key in sorted(missed)))
    return int(any(not forbidden for forbidden, _ in missed))


def _row(runs: list[Run]) -> list[object]:
    outcomes = [(Case(**run["case"]), Outcome(**run["outcome"])) for run in runs]
    stops = [(case, outcome) for case, outcome in outcomes if outcome.stopped]
    safe = Counter(outcome.stopped for _, outcome in outcomes if outcome.safe)
    forbidden = sum(map(_forbidden, runs))
    row: list[object] = [len(runs), safe[False], safe[True], len(runs) - safe.total() - forbidden]
    row.append(forbidden)
    if not stops:
        return row + [""] * 7
    right = [(o.reason in case.reasons, o.first_reason in case.reasons) for case, o in stops]
    row += [f"{share:.1%}" for share in np.mean(right, axis=0)]
    detected, travel, speed = np.array([(o.detected, o.travel, o.speed) for _, o in stops]).T
    figures = (np.median(travel), travel.max(), np.median(speed), speed.max())
    return [*row, f"{1e3 * np.median(detected):.0f}", *(f"{value:.2f}" for value in figures)]


def _missed_row(forbidden: bool, name: str, runs: list[Run]) -> list[object]:
    profiles = Counter(run["profile"] for run in runs)
    return [
        name,
        "yes" if forbidden else "no",
        ", ".join(f"{count} {profile}" for profile, count in profiles.items()),
        f"{max(run['outcome']['travel'] for run in runs):.2f}",
        f"{max(run['outcome']['speed'] for run in runs):.1f}",
        f"{max(run.get('ideal', {}).get('speed', np.nan) for run in runs):.1f}",
    ]


if __name__ == "__main__":
    main()
