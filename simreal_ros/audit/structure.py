"""Checks of pins and of links as beams, from the sidecar, and those that only a person can make."""

from collections.abc import Iterator

from simreal_ros.audit.findings import Finding
from simreal_ros.audit.formats.sidecar import Beam, Pin, Sidecar
from simreal_ros.audit.robot import Robot

_LEAST_RATIO = 1.5
_BEAM_DIVISORS = {"cantilever": 3.0, "both_ends": 48.0}  # loaded at the tip, and in the middle
_BY_HAND = (
    "Dowel datums: check by hand that dowels, not screws, locate the parts that carry a joint.",
    "Tool access: check by hand that a tool reaches every fastener, in the order of assembly.",
)


def check_structure(robot: Robot, sidecar: Sidecar) -> Iterator[Finding]:
    """One finding for each pin and beam, passed or not."""
    closing_links = {closure.name: closure.links[0] for closure in robot.closures}
    for name, pin in sidecar.pins.items():
        yield _pin(name if name in robot.joints else closing_links[name], name, pin)
    for link, beam in sidecar.beams.items():
        yield _beam(link, beam)
    for text in _BY_HAND:
        yield Finding("note", "by-hand", robot.root, text)


def _pin(subject: str, name: str, pin: Pin) -> Finding:
    ratio = pin.length / pin.diameter
    observed = (
        f"The pin of {name} is {1e3 * pin.length:g} mm long and {1e3 * pin.diameter:g} mm thick: "
        f"a length to diameter of {ratio:.3g}."
    )
    if round(ratio, 9) >= _LEAST_RATIO:
        return Finding("note", "pin-ratio", subject, observed)
    fix = f"Space its bearings at least {1e3 * _LEAST_RATIO * pin.diameter:g} mm apart."
    return Finding("error", "pin-ratio", subject, observed, fix)


def _beam(link: str, beam: Beam) -> Finding:
    """Euler-Bernoulli: F L^3 / (3 E I) for a cantilever, F L^3 / (48 E I) between two supports."""
    deflection = beam.load * beam.length**3 / _BEAM_DIVISORS[beam.support] / beam.bending_stiffness
    allowed = beam.radial_clearance / 2.0
    observed = (
        f"The deflection under {beam.load:g} N is {1e3 * deflection:.3g} mm; half the radial "
        f"clearance is {1e3 * allowed:.3g} mm."
    )
    if deflection <= allowed:
        return Finding("note", "deflection", link, observed)
    fix = f"Make the section {deflection / allowed:.3g} times as stiff, or shorten the link."
    return Finding("error", "deflection", link, observed, fix)
