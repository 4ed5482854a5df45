"""What the modes that command the arm share, whichever interface carries their commands."""

from abc import ABC, abstractmethod

from std_srvs.srv import Trigger

from simreal_ros.errors import RefusedError
from simreal_ros.handover.rate_gate import RateGate
from simreal_ros.nodes.adaptation.observe_mode import ObserveMode
from simreal_ros.safety.states import Reason


class CommandingMode(ObserveMode, ABC):
    """Refuses motion and resets while the arm is not the loop's. A subclass makes `_gate`."""

    _gate: RateGate

    @property
    @abstractmethod
    def _has_commanded(self) -> bool:
        """Whether a first command has gone out."""

    @abstractmethod
    def _check_reset(self) -> None:
        """Raise `RefusedError` if the arm could not be taken after a reset."""

    def _stop_if_states_are_slow(self) -> None:
        if self._gate.open and not self._loop.status.stopped and (cause := self._gate.fallen()):
            self._loop.stop(Reason.STALE_STATE, cause)

    def _hindrance(self) -> str:
        if self._loop.status.stopped or (self._loop.engaged and self._has_commanded):
            return ""
        status = self._status()
        return f"The loop does not have the arm. {status.text if status else ''}".strip()

    def _reset(self, request: Trigger.Request) -> str:
        if self._leaving:
            raise RefusedError("The adaptation node is stopping.")
        self._gate.reset()
        self._check_reset()
        return super()._reset(request)
