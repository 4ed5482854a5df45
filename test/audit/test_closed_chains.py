"""Closed chains against hand calculations, from MJCF and from a URDF with a sidecar."""

import math
import re

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support.linkages import (
    BAR_MASS,
    Bar,
    audit_text,
    five_bar,
    found,
    four_bar,
    meeting,
    mjcf,
    only,
    opposite,
    polar,
    sidecar,
    urdf,
)


@pytest.fixture(params=["mjcf", "sidecar"])
def check(request, tmp_path):
    if request.param == "mjcf":
        return lambda bars, pins: audit_text(tmp_path, mjcf(bars, pins))
    return lambda bars, pins: audit_text(tmp_path, urdf(bars), sidecar(bars, pins))


def angle_range(result, transmission=0):
    angles = [sample.angles[transmission] for sample in result.studies[0].samples]
    return min(angles), max(angles)


def crank_angles(result, kind):
    (study,) = result.studies
    index = study.mechanism.kinematics.index(study.mechanism.subject)
    return sorted(math.degrees(pose[index]) % 360 for pose in getattr(study.strokes[0], kind))


def close_to(*degrees):
    return pytest.approx(degrees, abs=0.05)


def figure(pattern, finding):
    return float(re.search(pattern, finding.observed)[1])


def test_a_crank_rocker_has_the_angles_and_toggles_of_the_law_of_cosines(check):
    result = check(*four_bar(0.4, 0.1, 0.4, 0.25))
    assert angle_range(result) == close_to(opposite(0.3, 0.4, 0.25), opposite(0.5, 0.4, 0.25))
    stretched, folded = opposite(0.25, 0.4, 0.5), 180 + opposite(0.25, 0.4, 0.3)
    assert crank_angles(result, "toggles") == close_to(stretched, folded)
    assert (
        "mobility 1 and 1 actuator. Gruebler-Kutzbach gives 1" in only(result, "mobility").observed
    )
    assert only(result, "transmission-angle").severity == "note"
    assert not found(result, "error")


def test_a_five_bar_is_swept_over_both_its_actuators(check):
    result = check(*five_bar(0.2, 0.1, 0.25, (80, 140), (40, 100)))
    narrowest, widest = (0.2 - 0.2 * math.cos(math.radians(left)) for left in (80, 140))
    expected = opposite(narrowest, 0.25, 0.25), opposite(widest, 0.25, 0.25)
    assert angle_range(result) == close_to(*expected)
    assert "mobility 2 and 2 actuators" in only(result, "mobility").observed
    assert not found(result, "error")


@pytest.mark.parametrize(
    ("lowest", "severity"), [(45, "note"), (44, "warning"), (30, "warning"), (29, "error")]
)
def test_a_parallelograms_transmission_angle_is_its_crank_angle(check, lowest, severity):
    result = check(*four_bar(0.3, 0.1, 0.3, 0.1, limits=(lowest, 120)))
    assert angle_range(result) == close_to(lowest, 120)
    assert only(result, "transmission-angle").severity == severity


@pytest.mark.parametrize("drawn", [90, 0])
def test_a_parallelogram_that_folds_flat_has_a_dead_point(check, drawn):
    result = check(*four_bar(0.3, 0.1, 0.3, 0.1, drawn, limits=(-20, 200)))
    assert ("dead-point", "crank_joint") in found(result, "error")
    assert all(abs(math.remainder(a, 180)) < 0.05 for a in crank_angles(result, "dead_points"))


def test_a_rocking_input_locks_where_coupler_and_rocker_are_in_line(check):
    result = check(*four_bar(0.4, 0.3, 0.25, 0.25, drawn=60, limits=(20, 120)))
    assert crank_angles(result, "dead_points") == close_to(90)  # the 3-4-5 triangle
    assert {kind for kind, _ in found(result, "error")} == {"dead-point", "transmission-angle"}


@pytest.mark.parametrize("beyond", [0, 3])
def test_a_clamps_toggle_is_found_even_at_the_end_of_its_stroke(check, beyond):
    toggle = opposite(0.25, 0.4, 0.5)
    result = check(*four_bar(0.4, 0.1, 0.4, 0.25, limits=(toggle - beyond, 100)))
    assert crank_angles(result, "toggles") == close_to(toggle)
    assert ("toggle", "crank_joint") in found(result, "warning")


def test_a_stop_on_a_passive_joint_ends_the_stroke_before_a_dead_point(check):
    bars, pins = four_bar(0.3, 0.1, 0.3, 0.1)
    bars[2].limits = (50, 125)
    result = check(bars, pins)
    assert angle_range(result) == close_to(50, 125)
    assert not found(result, "error")


def test_too_few_and_too_many_actuators_are_errors(check):
    bars, pins = five_bar(0.2, 0.1, 0.25, (80, 140), (40, 100))
    bars[2].driven = False
    finding = only(check(bars, pins), "mobility")
    assert (finding.severity, finding.subject) == ("error", "left_joint")
    assert "mobility 2 and 1 actuator" in finding.observed
    bars, pins = four_bar(0.4, 0.1, 0.4, 0.25)
    bars[2].driven = True
    assert only(check(bars, pins), "mobility").severity == "error"


@pytest.mark.parametrize(("foot", "mobility"), [(0.15, 1), (0.1, 0)])
def test_the_rank_knows_a_third_parallel_bar_from_one_that_locks(check, foot, mobility):
    bars, pins = four_bar(0.3, 0.1, 0.3, 0.1, limits=(50, 130))
    bars.append(Bar("third", "world", (foot, 0), (0.15, 0.1)))
    finding = only(check(bars, [*pins, ("third", "coupler")]), "mobility")
    assert f"mobility {mobility} and 1 actuator. Gruebler-Kutzbach gives 0" in finding.observed
    assert finding.severity == ("note" if mobility else "error")


def test_each_dyad_of_a_six_bar_has_its_own_angle(check):
    bars, pins = four_bar(0.3, 0.1, 0.3, 0.1, limits=(60, 120))
    tip = meeting((0.3, 0.1), 0.3, (0.6, 0), 0.2)
    bars += [Bar("rod", "rocker", (0.3, 0.1), tip), Bar("lever", "world", (0.6, 0), tip)]
    result = check(bars, [*pins, ("rod", "lever")])
    spans = (math.dist(polar(0.1, crank), (0.3, 0)) for crank in (60, 120))
    assert angle_range(result, 0) == close_to(60, 120)
    assert angle_range(result, 1) == close_to(*(opposite(span, 0.3, 0.2) for span in spans))


def test_a_crank_bears_the_weight_of_its_whole_loop(check):
    result = check(*four_bar(0.3, 0.1, 0.3, 0.1, limits=(60, 100)))
    by_virtual_work = BAR_MASS * 9.81 * (0.05 + 0.1 + 0.05) * math.cos(math.radians(60))
    torque = figure(r"up to (\S+) Nm", only(result, "gravity", "crank_joint"))
    assert torque == pytest.approx(by_virtual_work, rel=1e-3)


def test_a_loop_that_cannot_close_is_an_error(tmp_path):
    bars, pins = four_bar(0.4, 0.1, 0.4, 0.25)
    extras = sidecar(bars, pins)
    extras["loops"]["coupler/rocker"]["first"]["xyz"] = [4, 0, 0]
    assert found(audit_text(tmp_path, urdf(bars), extras), "error") == {("assembly", "crank_joint")}


def test_a_loop_is_assembled_without_a_pose_and_despite_rounded_angles(tmp_path):
    bars, pins = four_bar(0.4, 0.1, 0.4, 0.25, limits=(0, 180))
    text = urdf(bars).replace('"/><dynamics', '" rpy="0.0016 0 0"/><dynamics', 1)  # pi - 3.14
    result = audit_text(tmp_path, text, sidecar(bars, pins) | {"pose": {}})
    assert angle_range(result) == close_to(opposite(0.3, 0.4, 0.25), opposite(0.5, 0.4, 0.25))
    assert not found(result, "error")


def test_a_weld_closes_a_loop_through_a_link_cut_in_two(tmp_path):
    bars, _ = four_bar(0.3, 0.1, 0.3, 0.1, limits=(50, 120))
    bars.append(Bar("half", "rocker", (0.3, 0.1), (0.2, 0.1)))
    text = mjcf(bars, []).replace("<equality>", '<equality><weld body1="half" body2="coupler"/>')
    result = audit_text(tmp_path, text)
    assert angle_range(result) == close_to(50, 120)
    assert "Gruebler-Kutzbach gives 1" in only(result, "mobility").observed


def test_a_rod_between_two_balls_may_spin_and_has_a_transmission_angle(tmp_path):
    text = mjcf(*four_bar(0.3, 0.1, 0.3, 0.1, limits=(50, 110)))
    text = re.sub(r'<joint name="coupler_joint"[^>]*>', '<joint type="ball"/>', text)
    result = audit_text(tmp_path, text)
    assert (
        "mobility 1 and 1 actuator. Gruebler-Kutzbach gives 2" in only(result, "mobility").observed
    )
    assert angle_range(result) == close_to(50, 90)


def test_a_cylinder_that_lifts_a_boom_is_measured_at_its_rod_end(tmp_path):
    part = '<geom size="0.02" contype="0" conaffinity="0"/>'
    result = audit_text(
        tmp_path,
        f"""<mujoco><default><joint axis="0 1 0"/></default><worldbody>
        <body name="boom"><joint name="pivot"/>{part}<site name="eye" pos="0.4 0 0"/></body>
        <body pos="0 0 -0.3"><joint/>{part}<body pos="0.4 0 0.3">
          <joint name="ram" type="slide" axis="0.8 0 0.6" range="-0.2 0.1"/>{part}<site name="end"/>
        </body></body></worldbody><equality><connect site1="eye" site2="end"/></equality>
        <actuator><motor joint="ram"/></actuator></mujoco>""",
    )
    assert angle_range(result) == close_to(opposite(0.3, 0.4, 0.6), opposite(0.3, 0.4, 0.3))


@pytest.mark.parametrize(
    ("equality", "severity"),
    [
        ("", "warning"),
        ('solref="-200 -30"', "warning"),
        ('solref="0.001 1" solimp="0.99 0.999 0.0001"', "note"),
    ],
)
def test_a_closure_stretches_as_far_as_it_does_in_mujoco(tmp_path, equality, severity):
    text = mjcf(*four_bar(0.3, 0.1, 0.3, 0.1, limits=(45, 135)), equality)
    result = audit_text(tmp_path, text)
    assert only(result, "soft-closure").severity == severity

    model = mujoco.MjModel.from_xml_string(text)
    model.opt.gravity, model.dof_damping = 0.0, 0.3
    data = mujoco.MjData(model)
    data.qfrc_applied[:] = [1.0, 0.0, -1.0]  # crank against rocker: 10 N along the coupler
    mujoco.mj_step(model, data, 600)
    gap, force = (np.linalg.norm(rows[:3]) for rows in (data.efc_pos, data.efc_force))
    assert result.studies[0].mechanism.closures[0].stretch(force) == pytest.approx(gap, rel=0.05)


def test_a_delta_robot_has_three_freedoms_and_the_angles_of_its_rods(tmp_path):
    part, height = '<geom size="0.02"/>', math.sqrt(0.5**2 - 0.3**2)
    legs = "".join(
        f"""<body euler="0 0 {120 * leg}"><body pos="0.15 0 0">
        <joint name="arm{leg}" axis="0 1 0" range="-0.001 0.001"/>{part}"""
        + "".join(
            f"""<body name="rod{leg}{y}" pos="0.2 {y} 0"><joint axis="0 1 0"/>
            <joint axis="{height} 0 -0.3"/>{part}</body>"""
            for y in (-0.04, 0.04)
        )
        + "</body></body>"
        for leg in range(3)
    )
    connects = "".join(
        f'<connect body1="rod{leg}{y}" body2="platform" anchor="-0.3 0 {-height}"/>'
        for leg in range(3)
        for y in (-0.04, 0.04)
    )
    motors = "".join(f'<motor joint="arm{leg}"/>' for leg in range(3))
    result = audit_text(
        tmp_path,
        f"""<mujoco><worldbody>{legs}<body name="platform" pos="0 0 {-height}"><freejoint/>{part}
        </body></worldbody><equality>{connects}</equality><actuator>{motors}</actuator></mujoco>""",
    )
    assert "mobility 3 and 3 actuators" in only(result, "mobility").observed
    # Each rod carries a force along itself; lengthen the first, and see how far its tip goes.
    turns = [Rotation.from_euler("z", 120 * leg, degrees=True) for leg in range(3)]
    rods = [turn.apply([[0.05, y, 0], [-0.6, 0, -0.8]]) for turn in turns for y in (-0.04, 0.04)]
    twist = np.linalg.inv([[*along, *np.cross(tip, along)] for tip, along in rods])[:, 0]
    angle = math.degrees(math.asin(1 / np.linalg.norm(twist[:3] + np.cross(twist[3:], rods[0][0]))))
    assert all(angle_range(result, rod) == close_to(angle, angle) for rod in range(6))
    assert not found(result, "error")


def test_two_geared_fingers_on_a_floating_base_need_one_tendon(tmp_path):
    bars, pins = four_bar(0.3, 0.1, 0.3, 0.1, limits=(50, 120))
    bars += [
        Bar(f"{bar.name}2", bar.parent.replace("crank", "crank2"), bar.start, bar.end)
        for bar in bars
    ]
    text = mjcf(bars, [*pins, ("coupler2", "rocker2")])
    for old, new in {
        "<worldbody>": '<worldbody><body euler="20 30 40"><freejoint/><geom size="0.1"/>',
        "</worldbody>": "</body></worldbody>",
        "</equality>": """<joint joint1="crank2_joint" joint2="crank_joint" polycoef="0 -1 0 0 0"/>
            </equality><tendon><fixed name="cable"><joint joint="crank_joint" coef="0.5"/>
            <joint joint="crank2_joint" coef="-0.5"/></fixed></tendon>""",
        'motor joint="crank_joint"': 'motor tendon="cable"',
    }.items():
        text = text.replace(old, new)
    result = audit_text(tmp_path, text)
    assert (
        "mobility 1 and 1 actuator. Gruebler-Kutzbach gives 1" in only(result, "mobility").observed
    )
    assert (angle_range(result, 0), angle_range(result, 1)) == (
        close_to(50, 120),
        close_to(60, 130),
    )
