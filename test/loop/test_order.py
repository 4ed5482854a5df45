"""What a command waits for: an alarm shows whether the monitors have run before it was sent."""

import numpy as np

from simreal_ros import Reason, State
from simreal_ros.simulation.closed_loop import run


def test_torque_goes_out_before_the_monitors_have_seen_its_state(known_rig):
    loop, twin = known_rig.start()
    run(loop, twin, 0.2)
    sent = []

    def step(extra):
        stamp, position, velocity, effort = twin.state()[:4]
        command = loop.step(
            stamp, position, velocity, effort + extra,
            send=lambda command: sent.append((command, loop.status.state)),
        )  # fmt: skip
        assert sent[-1][0] is command
        twin.step(command)

    for count in range(1, 50):
        step(np.array([0.0, 40.0, 0, 0, 0, 0, 0]))
        assert len(sent) == count
        if loop.status.stopped:
            break
    assert loop.status.reason in (Reason.CONTACT, Reason.BAD_STATE)
    assert sent[-1][1] == State.NOMINAL


def test_an_unusable_state_is_answered_once_too(known_rig):
    loop, twin = known_rig.start()
    stamp, position, *_ = twin.state()
    sent = []
    loop.step(stamp, position[:3], send=sent.append)
    loop.step(stamp, np.nan * position, send=sent.append)
    assert sent == [None, None]
