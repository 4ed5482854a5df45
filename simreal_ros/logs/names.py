"""Finding the wanted joints among the names in a log."""

import logging
import os
from collections.abc import Sequence

from simreal_ros.errors import InputError

_MOST_LISTED = 20

_logger = logging.getLogger(__name__)


def listing(names: Sequence[str]) -> str:
    """Names from a file, for a message: not too many, and with control characters spelt out."""
    shown = [name if name.isprintable() else ascii(name) for name in names[:_MOST_LISTED]]
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return (", ".join(name[:200] for name in shown) or "none") + more


def renamings(wanted: Sequence[str], found: Sequence[str]) -> list[list[str]]:
    """Every way to find all of `wanted` in `found`, each as names in the order of `wanted`.

    Exact names win over another letter case, that over an added prefix, and that over a
    replaced one (`fer_joint1` for `panda_joint1`).
    """
    if set(wanted) <= set(found):
        return [list(wanted)]
    spelling = {_folded(name): name for name in found}
    folded = [_folded(name) for name in wanted]
    if set(folded) <= set(spelling):
        return [[spelling[name] for name in folded]]
    if set(folded) & set(spelling):
        return []  # Some are there under their own names, so the rest are missing, not renamed.
    shared = os.path.commonprefix(folded)  # noqa: RUF071
    for cut in [0, *(end + 1 for end, letter in enumerate(shared) if not letter.isalnum())]:
        stems = [name[cut:] for name in folded]
        prefixes = [name.removesuffix(stems[0]) for name in spelling if name.endswith(stems[0])]
        matches = [
            [spelling[prefix + stem] for stem in stems]
            for prefix in prefixes
            if all(prefix + stem in spelling for stem in stems)
        ]
        if matches:
            return matches
    return []


def _folded(name: str) -> str:
    return name.casefold().replace(" ", "_")


def match_joints(wanted: Sequence[str], found: Sequence[str], source: str) -> list[str]:
    """The log's own names for `wanted`; raises if they are missing or could be either of two."""
    matches = renamings(wanted, found)
    if len(matches) > 1:
        raise InputError(
            f"{source} has more than one arm that could be {wanted[0]}: "
            f"{listing([match[0] for match in matches])}. Use a URDF with that arm's own joint "
            "names, or set `joint_prefix`."
        )
    if not matches:
        missing = [name for name in wanted if name not in found]
        raise InputError(
            f"{source} has no position for {listing(missing)}. Its joints are: {listing(found)}. "
            "Check that the log and the URDF are of the same arm, or choose joints with --joints."
        )
    if _folded(matches[0][0]) != _folded(wanted[0]):
        _logger.warning("%s: taking %r for %r, and so on.", source, matches[0][0], wanted[0])
    return matches[0]
