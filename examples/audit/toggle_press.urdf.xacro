<!-- A toggle press: a crank of 0.1 m drives a ram through a rod of 0.2 m. URDF cannot close the
     loop between rod and ram, so toggle_press.audit.yaml does. -->
<robot name="toggle_press" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="bar" params="name length mass">
    <link name="${name}">
      <inertial>
        <origin xyz="${length / 2} 0 0"/>
        <mass value="${mass}"/>
        <inertia ixx="${mass * 5e-5}" iyy="${mass * (length**2 / 12 + 2.5e-5)}"
                 izz="${mass * (length**2 / 12 + 2.5e-5)}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
    </link>
  </xacro:macro>

  <link name="frame"/>
  <xacro:bar name="crank" length="0.1" mass="0.25"/>
  <xacro:bar name="rod" length="0.2" mass="0.5"/>
  <xacro:bar name="ram" length="0.05" mass="0.8"/>

  <joint name="drive" type="revolute">
    <parent link="frame"/>
    <child link="crank"/>
    <axis xyz="0 -1 0"/>
    <limit lower="${radians(-5)}" upper="${radians(80)}" effort="30" velocity="3"/>
    <dynamics friction="0.4" damping="0.2"/>
  </joint>
  <joint name="knee" type="continuous">
    <parent link="crank"/>
    <child link="rod"/>
    <origin xyz="0.1 0 0"/>
    <axis xyz="0 -1 0"/>
    <dynamics friction="0.02"/>
  </joint>
  <joint name="guide" type="prismatic">
    <parent link="frame"/>
    <child link="ram"/>
    <axis xyz="1 0 0"/>
    <limit lower="0.1" upper="0.31" effort="0" velocity="0"/>
    <dynamics friction="2"/>
  </joint>
</robot>
