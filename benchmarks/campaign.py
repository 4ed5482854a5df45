"""What the seeded campaigns share: their options, their twins and their tables."""

import argparse
import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from rig import ARMS, FIRST_REPORTED_SEED, Rig

Result = TypeVar("Result")


def options(description: str | None, seeds: int) -> argparse.ArgumentParser:
    """A parser with the options of every campaign."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=seeds, help="twins of each profile")
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED)
    parser.add_argument("--arm", choices=ARMS, default="default")
    parser.add_argument("--no-residual", action="store_true", help="calibrate physics only")
    parser.add_argument("--keep-in", type=Path, help="a folder in which calibrations are reused")
    return parser


def seeds(arguments: argparse.Namespace) -> range:
    """The seeds that the options ask for."""
    return range(arguments.first_seed, arguments.first_seed + arguments.seeds)


def rigs(arguments: argparse.Namespace, profile: str) -> Iterator[Rig]:
    """The calibrated twins that the options ask for."""
    residual, keep_in = not arguments.no_residual, arguments.keep_in
    for seed in seeds(arguments):
        yield Rig.calibrated(seed, arguments.arm, profile, residual=residual, keep_in=keep_in)


def forked(work: Callable[[], Result]) -> Result:
    """Run `work` on a copy of this process, so that many trials share one start-up."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()))
    child.start()
    sender.close()  # so that a child that fails ends the wait
    result: Result = receiver.recv()
    child.join()
    return result


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
