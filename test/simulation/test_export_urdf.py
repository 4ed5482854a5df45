import re
import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest

from simreal_ros.errors import InputError
from simreal_ros.model.arm import Arm
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.drive import Motor
from simreal_ros.simulation.export import export_urdf
from support import urdf
from support.identified import identified, random_states, wheel_model
from support.twins import PANDA, UR5, default_arm, mixed_arm

AWKWARD = """<?xml version='1.0' encoding='UTF-8'?>
<!-- Größe: <link name="upper"><inertial><mass value="9"/></inertial></link> -->
<robot name='awkward'>
\t<link name='base'/>
\t<joint name='lift' type='revolute'>
\t\t<parent link='base'/><child link='bare'/><axis xyz='0 1 0'/>
\t\t<limit lower='-1' upper='1' effort='50' velocity='2'/>
\t</joint>
\t<link name='bare'/>
\t<joint name='bend' type='continuous'>
\t\t<parent link='bare'/><child link='upper'/><origin xyz='0.3 0 0'/>
\t\t<dynamics note='a > b damping="7"' damping = '0.1' />
\t</joint>
\t<link name='upper'>
\t\t<inertial>
\t\t\t<mass value='2'></mass> <!-- weighed -->
\t\t\t<inertia ixx='0.9' iyy='0.01' izz='0.01'/>
\t\t</inertial>
\t</link>
\t<joint name='mount' type='fixed'><parent link='upper'/><child link='point'/>
\t\t<origin xyz='0.1 0.2 0' rpy='1 2 3'/></joint>
\t<link name='point'><inertial><origin rpy='0.3 0.2 0.1'/><mass value='0.5'/></inertial></link>
\t<transmission><joint name='lift'/></transmission>
\t<gazebo><sensor:camera name='upper'/></gazebo>
</robot>
""".replace("\n", "\r\n")

ARMS = {
    "default": default_arm,
    "mixed": mixed_arm,
    "ur5": lambda: Arm.from_file(UR5),
    "panda": lambda: Arm.from_file(PANDA),
}


@pytest.fixture(scope="module", params=ARMS)
def exported(request):
    model = identified(ARMS[request.param]())
    return model, export_urdf(model).text


def without_dynamics(text):
    text = re.sub(r"<\?xml.*?>", "", text)
    return re.sub(r"\s*(<inertial.*?</inertial>|<dynamics[^>]*/>)", "", text, flags=re.DOTALL)


def assert_every_link_is_a_real_body(text):
    for inertial in ET.fromstring(text).iterfind("link/inertial"):
        if float(inertial.find("mass").get("value")) > 0:
            names = ("xx", "xy", "xz", "xy", "yy", "yz", "xz", "yz", "zz")
            tensor = [float(inertial.find("inertia").get("i" + name)) for name in names]
            least, middle, most = np.linalg.eigvalsh(np.reshape(tensor, (3, 3)))
            assert least + middle > most > 0


def test_pinocchios_own_reader_gets_the_models_torques(exported):
    model, text = exported
    whole = pin.buildModelFromXML(
        text.replace('type="continuous"', 'type="revolute"').replace(
            '<axis xyz="0 0 -1"/>', '<axis xyz="0 0 -1"/><limit effort="1" velocity="1"/>'
        )
    )
    whole.gravity.linear = model.arm.gravity
    places = [whole.joints[whole.getJointId(joint)].idx_v for joint in model.joints]
    for state in random_states(model.arm):
        padded = np.zeros((3, whole.nv))
        padded[:, places] = state
        torque = pin.rnea(whole, whole.createData(), *padded)[places]
        assert torque == pytest.approx(model.arm.inverse_dynamics(*state), abs=1e-5)


def test_nothing_else_changes_and_every_link_can_exist(exported):
    model, text = exported
    assert without_dynamics(text) == without_dynamics(model.arm.urdf)
    assert_every_link_is_a_real_body(text)


def test_links_of_one_body_keep_their_shares_of_its_mass():
    model = identified(Arm.from_file(PANDA))
    before, after = (ET.fromstring(text) for text in (model.arm.urdf, export_urdf(model).text))

    def growth(link):
        path = f"link[@name='{link}']/inertial/mass"
        return float(after.find(path).get("value")) / float(before.find(path).get("value"))

    assert abs(growth("panda_link7") - 1) > 0.09
    assert growth("panda_leftfinger") == pytest.approx(growth("panda_link7"))
    assert growth("panda_link0") == 1


def test_an_awkward_file_keeps_its_text_and_gains_what_it_lacks():
    model = identified(Arm(AWKWARD))
    text = export_urdf(model, AWKWARD).text

    reloaded = Arm(text)
    assert reloaded.link_parameters == pytest.approx(model.arm.link_parameters, abs=1e-6)
    assert_every_link_is_a_real_body(text.replace("sensor:", ""))
    assert text.count("\n") == text.count("\r\n")
    assert text.startswith(AWKWARD[: AWKWARD.index("\t</joint>")] + '\t\t<dynamics damping="')
    assert text.endswith(AWKWARD[AWKWARD.index("\t<transmission>") :])
    assert "</mass> <!-- weighed -->" in text
    assert """note='a > b damping="7"' damping = '""" in text


def dynamics(model, joint):
    element = ET.fromstring(export_urdf(model).text).find(f"joint[@name='{joint}']/dynamics")
    return float(element.get("friction")), float(element.get("damping"))


def test_plain_friction_is_written_as_it_is():
    assert dynamics(wheel_model(coulomb=1.5, viscous=0.25), "spin") == (1.5, 0.25)


def test_a_power_law_becomes_friction_that_matches_it_at_working_speeds():
    friction, damping = dynamics(wheel_model(power=4.0, exponent=0.5), "spin")
    for speed in (0.5, 1.0, 1.5):
        assert friction + damping * speed == pytest.approx(4.0 * speed**0.5, rel=0.07)


def test_a_shared_motors_friction_reaches_both_joints_through_its_ratio():
    arm, shared = Arm(urdf.serial(2)), Motor(1, 0, -0.5, coulomb=2.0, viscous=4.0)
    for joint, added in (("j1", (1.0, 1.0)), ("j2", (2.0, 4.0))):
        change = np.subtract(
            dynamics(identified(arm, shared), joint), dynamics(identified(arm), joint)
        )
        assert change == pytest.approx(added)


def test_it_names_what_it_left_out_and_no_more():
    rich = " ".join(export_urdf(identified(mixed_arm(), Motor(2, 0, 1.0))).not_carried)
    for part in (
        "Armature",
        "turn 0.",
        "coupling of bend and turn",
        "3.0 ms",
        "2.0 ms",
        "Stribeck",
    ):
        assert part in rich
    assert "gravity is 3 -2 -9" in rich
    assert len(export_urdf(wheel_model(coulomb=1.0)).not_carried) == 1


def test_another_arms_urdf_is_refused():
    model = identified(Arm(urdf.serial(2)))
    with pytest.raises(InputError, match="j1 is not placed as"):
        export_urdf(model, urdf.serial(2).replace("0.3 0 0.05", "0.31 0 0.05"))


def test_an_impossible_body_is_refused():
    arm = Arm(urdf.serial(1).replace('ixx="0.008"', 'ixx="0.8"'))
    with pytest.raises(InputError, match="j1 moves have an inertia that no real body has"):
        export_urdf(replace(ArmModel.uncalibrated(arm), delay=0.0))
