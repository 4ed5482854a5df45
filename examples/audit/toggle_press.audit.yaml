format_version: 1

actuators: [drive]
loops:
  wrist_pin:
    first: {link: rod, xyz: [0.2, 0, 0]}
    second: {link: ram}
pose: {drive: 0.5, knee: -0.75, guide: 0.28}

pins:
  knee: {length: 0.016, diameter: 0.008}
  wrist_pin: {length: 0.01, diameter: 0.008}  # too short: the audit fails on it

beams:
  crank:
    length: 0.1
    load: 300
    material: steel
    width: 0.015
    height: 0.03
    radial_clearance: 0.00004
