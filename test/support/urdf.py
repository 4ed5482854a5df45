"""Small URDFs, written out in tests."""


def link(name, mass=None, center="0.1 0 0"):
    if mass is None:
        return f'<link name="{name}"/>'
    return (
        f'<link name="{name}"><inertial><origin xyz="{center}"/><mass value="{mass}"/>'
        '<inertia ixx="0.008" ixy="0" ixz="0.001" iyy="0.01" iyz="0" izz="0.012"/>'
        "</inertial></link>"
    )


def joint(name, kind, parent, child, axis="0 1 0", rpy="0 0 0", inside=""):
    bounds = "" if kind == "continuous" else 'lower="-2" upper="2" '
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="0.3 0 0.05" rpy="{rpy}"/><axis xyz="{axis}"/>'
        f'<limit {bounds}effort="50" velocity="3"/>{inside}</joint>'
    )


def robot(*parts):
    return "\n".join(['<robot name="test">', *parts, "</robot>"])


def serial(count, *extras):
    """Joints j1, j2, ... about y, which carry link1, link2, ... of 1 kg each on link0."""
    links = [link(f"link{i}", 1.0) for i in range(count + 1)]
    joints = [joint(f"j{i}", "revolute", f"link{i - 1}", f"link{i}") for i in range(1, count + 1)]
    return robot(*links, *joints, *extras)
