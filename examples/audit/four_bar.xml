<!-- A crank-rocker: ground 0.4 m, crank 0.1, coupler 0.4, rocker 0.25. It is drawn with the crank
     at 90 degrees. Its closure has MuJoCo's default softness, which the audit finds. -->
<mujoco model="four_bar">
  <default>
    <joint axis="0 -1 0" damping="0.01" frictionloss="0.01"/>
    <geom type="capsule" size="0.01" density="2700"/>
  </default>
  <worldbody>
    <body name="crank">
      <joint name="drive" ref="90" armature="0.002"/>
      <geom fromto="0 0 0  0 0 0.1"/>
      <body name="coupler" pos="0 0 0.1">
        <joint name="crank_pin"/>
        <geom fromto="0 0 0  0.371467 0 0.148366"/>
      </body>
    </body>
    <body name="rocker" pos="0.4 0 0">
      <joint name="rocker_pivot"/>
      <geom fromto="0 0 0  -0.028533 0 0.248366"/>
    </body>
  </worldbody>
  <contact>
    <exclude body1="coupler" body2="rocker"/>
  </contact>
  <equality>
    <connect name="rocker_pin" body1="rocker" body2="coupler" anchor="-0.028533 0 0.248366"/>
  </equality>
  <actuator>
    <motor joint="drive" ctrlrange="-10 10"/>
  </actuator>
</mujoco>
