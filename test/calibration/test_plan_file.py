"""plan.yaml comes back as it was written, or is refused with the cause."""

import numpy as np
import pytest

from simreal_ros.calibration.excitation import Motion, Plan, read_plan, write_plan
from simreal_ros.calibration.excitation.motion import Segment
from simreal_ros.errors import InputError
from simreal_ros.model.arm import Arm
from support.twins import WHEEL, default_arm


def small_plan(step=0.5, joint="spin"):
    def motion(peak):
        return Motion((Segment("cycle", step, np.array([[0.25], [peak], [1e-06], [0.25]])),))

    return Plan((joint,), {"excitation": motion(0.75), "validation": motion(-0.5)})


@pytest.mark.parametrize("joint", ["spin", "1", "1e3", "no", "a: b"])
def test_a_plan_survives_the_file(tmp_path, joint):
    write_plan(small_plan(joint=joint), tmp_path / "plan.yaml")
    plan = read_plan(tmp_path / "plan.yaml")
    assert plan.joints == (joint,)
    for name, motion in small_plan().motions.items():
        assert np.array_equal(plan.motion(name).sample()[1:], motion.sample()[1:])


def test_a_segment_is_the_uniform_cubic_spline_that_the_docs_describe():
    path = small_plan().motion("excitation").segments[0].at(np.array([1.0]))
    assert path.position[0, 0] == pytest.approx((0.25 + 4 * 0.75 + 1e-6) / 6)
    assert path.acceleration[0, 0] == pytest.approx((0.25 - 2 * 0.75 + 1e-6) / 0.5**2)


def test_a_file_cut_after_any_line_is_refused(tmp_path):
    lines = small_plan().to_yaml().splitlines(keepends=True)
    for count in range(len(lines)):
        (tmp_path / "cut.yaml").write_text("".join(lines[:count]))
        with pytest.raises(InputError):
            read_plan(tmp_path / "cut.yaml")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format_version: 1", "format_version: 2", "format_version 2"),
        ("format_version: 1", "version: 1", "no plan from"),
        ("[0.75]", "[.nan]", "finite"),
        ("[0.75]", "[0,75]", "2 values for 1 joints"),
        ("[0.25]\n    - [-0.5]", "[0.5]\n    - [-0.5]", "but the arm is at"),
        ("[0.25]\nsegment", "[0.5]\nsegment", "does not lead back"),
        ("step: 0.5", "step: 0", "step"),
        ("validation:", "other:", "no validation motion"),
        ("[spin]", "[spin, spin]", "twice"),
    ],
)
def test_a_damaged_plan_is_refused_with_the_cause(tmp_path, old, new, words):
    (tmp_path / "plan.yaml").write_text(small_plan().to_yaml().replace(old, new))
    with pytest.raises(InputError, match=words):
        read_plan(tmp_path / "plan.yaml")


def test_a_plan_is_refused_for_another_arm_or_beyond_the_limits():
    small_plan().check(Arm(WHEEL))
    with pytest.raises(InputError, match="but the arm has joint1"):
        small_plan().check(default_arm())
    with pytest.raises(InputError, match="spin to a speed"):
        small_plan(step=0.05).check(Arm(WHEEL))


@pytest.mark.parametrize("speed", [0.0, 1.5, np.nan, 1e-9])
def test_a_plan_is_not_played_faster_than_verified_or_for_ever(speed):
    with pytest.raises(InputError):
        small_plan().motion("excitation").sample(speed=speed)
