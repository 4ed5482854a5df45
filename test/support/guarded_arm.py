"""An arm under the loop and the watchdog, each started by hand with the same parameters."""

import time

from std_srvs.srv import Trigger

from support.outside_arm import CONTROL, OutsideArm
from support.processes import PATIENCE

_BRIEF_WAIT = 0.05  # s for a command that may not come; long enough for a busy computer


class GuardedArm(OutsideArm):
    """Is NOMINAL when the constructor returns, unless `started` is false."""

    def __init__(self, probe, processes, twin=None, parameters=None, started=True):
        super().__init__(probe, twin)
        self._processes, self._parameters = processes, CONTROL | (parameters or {})
        self.watchdog = processes.node("watchdog", self._parameters)
        self.start_loop()
        self.watchdog.wait_for_output("Guarding")
        if started:
            self.start(nodes=2)

    def start_loop(self):
        self.loop = self._processes.node("adaptation", self._parameters)

    def reach_speed(self):
        """Bring every joint to 1 rad/s."""
        self.move(0.6, 0.9)
        self.run(0.45)
        assert self.speed > 0.98

    def run_to_takeover(self):
        self.patience = _BRIEF_WAIT
        self.run_until(lambda: not self.step(), "a silence")
        self.run_until(self.step, "the watchdog's command")
        self.patience = PATIENCE

    def extra_commands(self, seconds):
        """Run, and count the commands beyond one for each state."""
        self.settle()
        before = len(self.commands) - len(self.stamps)
        self.run(seconds)
        self.settle()
        return len(self.commands) - len(self.stamps) - before

    def call(self, service, kind=Trigger, **fields):
        """Ask again if nobody answers: DDS goes on listing the services of a dead process."""
        client = self.probe.node.create_client(kind, service)
        deadline = time.monotonic() + PATIENCE
        while True:
            self.probe.wait_until(client.service_is_ready, service)
            future, again = client.call_async(kind.Request(**fields)), time.monotonic() + 0.5
            while not future.done() and time.monotonic() < again:
                self.probe.spin_once()
            if future.done():
                return future.result()
            assert time.monotonic() < deadline, f"Nobody answers {service}."
