<?xml version="1.0"?>
<!-- A seven-joint arm of our own design: 0.84 m reach, 19.6 kg, rated for 3 kg at tool0.
     It copies no product. With all joints at zero it points straight up. -->
<robot name="simreal_arm">
  <material name="shell"><color rgba="0.9 0.91 0.92 1"/></material>
  <material name="graphite"><color rgba="0.22 0.24 0.27 1"/></material>
  <material name="accent"><color rgba="0 0.45 0.7 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0 0 0.07"/>
      <mass value="4.0"/>
      <inertia ixx="0.0137" iyy="0.0137" izz="0.0146" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.01"/>
      <geometry><cylinder radius="0.1" length="0.02"/></geometry>
      <material name="graphite"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.075" length="0.14"/></geometry>
      <material name="shell"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.01"/>
      <geometry><cylinder radius="0.1" length="0.02"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.075" length="0.14"/></geometry>
    </collision>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="base_link"/>
    <child link="link1"/>
    <origin xyz="0 0 0.16"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="120" velocity="2.2"/>
    <dynamics friction="1.6" damping="2.0"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.002 -0.022 0.13"/>
      <mass value="3.6"/>
      <inertia ixx="0.0175" iyy="0.0161" izz="0.00874" ixy="0" ixz="0" iyz="0.00095"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.01"/>
      <geometry><cylinder radius="0.068" length="0.02"/></geometry>
      <material name="accent"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.064" length="0.18"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.18" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.068" length="0.16"/></geometry>
      <material name="graphite"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.064" length="0.18"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.18" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.068" length="0.16"/></geometry>
    </collision>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.9" upper="1.9" effort="120" velocity="2.2"/>
    <dynamics friction="1.6" damping="2.0"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="-0.003 0.024 0.06"/>
      <mass value="3.2"/>
      <inertia ixx="0.0149" iyy="0.0138" izz="0.00663" ixy="0" ixz="0" iyz="-0.00078"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.095"/>
      <geometry><cylinder radius="0.058" length="0.19"/></geometry>
      <material name="shell"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.095"/>
      <geometry><cylinder radius="0.058" length="0.19"/></geometry>
    </collision>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0 0 0.19"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="70" velocity="2.4"/>
    <dynamics friction="1.1" damping="1.3"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0.004 0.018 0.11"/>
      <mass value="2.6"/>
      <inertia ixx="0.0109" iyy="0.01" izz="0.00453" ixy="0" ixz="0" iyz="-0.00056"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.01"/>
      <geometry><cylinder radius="0.06" length="0.02"/></geometry>
      <material name="accent"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.085"/>
      <geometry><cylinder radius="0.052" length="0.17"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.17" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.058" length="0.14"/></geometry>
      <material name="graphite"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.085"/>
      <geometry><cylinder radius="0.052" length="0.17"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.17" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.058" length="0.14"/></geometry>
    </collision>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="0 0 0.17"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.3" upper="2.4" effort="70" velocity="2.4"/>
    <dynamics friction="1.1" damping="1.3"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="-0.002 -0.019 0.06"/>
      <mass value="2.4"/>
      <inertia ixx="0.00933" iyy="0.00857" izz="0.00418" ixy="0" ixz="0" iyz="0.00049"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.085"/>
      <geometry><cylinder radius="0.048" length="0.17"/></geometry>
      <material name="shell"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.085"/>
      <geometry><cylinder radius="0.048" length="0.17"/></geometry>
    </collision>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/>
    <child link="link5"/>
    <origin xyz="0 0 0.17"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="25" velocity="2.8"/>
    <dynamics friction="0.5" damping="0.6"/>
  </joint>
  <link name="link5">
    <inertial>
      <origin xyz="0.001 0.014 0.1"/>
      <mass value="1.9"/>
      <inertia ixx="0.00734" iyy="0.00685" izz="0.00223" ixy="0" ixz="0" iyz="-0.00034"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.01"/>
      <geometry><cylinder radius="0.05" length="0.02"/></geometry>
      <material name="accent"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.095"/>
      <geometry><cylinder radius="0.042" length="0.19"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.19" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.048" length="0.115"/></geometry>
      <material name="graphite"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.095"/>
      <geometry><cylinder radius="0.042" length="0.19"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.19" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.048" length="0.115"/></geometry>
    </collision>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/>
    <child link="link6"/>
    <origin xyz="0 0 0.19"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" effort="25" velocity="2.8"/>
    <dynamics friction="0.5" damping="0.6"/>
  </joint>
  <link name="link6">
    <inertial>
      <origin xyz="0.002 -0.006 0.015"/>
      <mass value="1.4"/>
      <inertia ixx="0.00269" iyy="0.00241" izz="0.00172" ixy="0" ixz="0" iyz="0.00016"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.04"/>
      <geometry><cylinder radius="0.04" length="0.08"/></geometry>
      <material name="shell"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.04"/>
      <geometry><cylinder radius="0.04" length="0.08"/></geometry>
    </collision>
  </link>

  <joint name="joint7" type="revolute">
    <parent link="link6"/>
    <child link="link7"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0" upper="3.0" effort="15" velocity="3.0"/>
    <dynamics friction="0.3" damping="0.4"/>
  </joint>
  <link name="link7">
    <inertial>
      <origin xyz="0.001 0.001 0.02"/>
      <mass value="0.5"/>
      <inertia ixx="0.000232" iyy="0.000232" izz="0.00035" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0075"/>
      <geometry><cylinder radius="0.042" length="0.015"/></geometry>
      <material name="accent"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.02"/>
      <geometry><cylinder radius="0.034" length="0.04"/></geometry>
      <material name="graphite"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.02"/>
      <geometry><cylinder radius="0.034" length="0.04"/></geometry>
    </collision>
  </link>

  <joint name="tool0_mount" type="fixed">
    <parent link="link7"/>
    <child link="tool0"/>
    <origin xyz="0 0 0.04"/>
  </joint>
  <link name="tool0"/>
</robot>
