## The configuration that sim.launch.py uses when it is given none: the loop controls the twin.
## A line with one # is a parameter that you can switch on. All are in docs/parameters.md.

/**:
  ros__parameters:
    format_version: 1
    mode: control

    ## A model folder from `simreal calibrate`. Without one, control starts from the bare URDF.
    # model: model

    ## The twin behaves as the `robot` parameters say, and the loop allows for it.
    # robot.adds_gravity: true

    ## Natural frequency of the tracking error, rad/s.
    # gains.bandwidth: 40.0

    ## In control mode the twin waits for each command, so that a busy computer slows it down and
    ## upsets nothing. This makes it keep real time instead.
    # twin.lockstep: false

    ## Another arm of the same design, or a worn one.
    # twin.seed: 1
    # twin.profile: worn
