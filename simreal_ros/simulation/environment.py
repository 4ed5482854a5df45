"""The corrected simulator as a Gymnasium environment. Importing this registers `ENVIRONMENT_ID`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simreal_ros.arrays import Vector, joint_vector
from simreal_ros.errors import InputError, RefusedError, UnknownNameError, require_extra
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.home import home_pose
from simreal_ros.simulation.actions import ACTIONS, Actions
from simreal_ros.simulation.goal import MovingGoal, workspace
from simreal_ros.simulation.sampler import ArmSampler
from simreal_ros.simulation.simulator import Simulator
from simreal_ros.simulation.twin import Twin

try:
    import gymnasium
except ImportError:
    require_extra("sim", "gymnasium")
    raise

ENVIRONMENT_ID = "simreal_ros/Arm-v0"

_PHYSICS_RATE = 1000  # Hz
_FURTHEST = 1e3  # rad and rad/s; the bounds of the observation space

Observation = NDArray[np.float32]


class Step(NamedTuple):
    """What a reward may depend on. `arm.truth()` and `arm.tool_position()` give the true state."""

    arm: Twin
    goal: Vector
    action: Vector


def tracking_reward(step: Step) -> float:
    """1 on the goal, and a half at an RMS distance of 0.05 rad. Ending early never pays."""
    return float(1.0 / (1.0 + np.mean((step.arm.truth().position - step.goal) ** 2) / 0.05**2))


class ArmEnv(gymnasium.Env):
    """Follow a goal that moves between random poses.

    An observation is position, velocity, the goal's position and the goal's velocity, joined, in SI
    units. An action has one value from -1 to 1 for each joint. An episode is terminated when a
    joint passes its limit, or when the control loop stops the arm.

    Args:
        model: A model, or its folder.
        randomise: Draw a new arm at each reset, from this sampler or from the default one.
        action: `torque` is a share of each effort limit. `target` is a position within the task's
            range, which the control loop follows as it does `simreal/target` on the real arm.
        rate: Actions each second.
        duration: Of an episode, s.
        reach: How far the goal goes to either side of the home pose, rad; a fifth of it in m.
        residual: Whether to run the learned residual.
        reward: Of each `Step`.

    Attributes:
        arm: This episode's simulator, for payloads, pushes and faults.
    """

    def __init__(
        self,
        model: ArmModel | str | Path,
        randomise: bool | ArmSampler = False,
        *,
        action: Literal["torque", "target"] = "torque",
        rate: float = 100.0,
        duration: float = 5.0,
        reach: float = 0.4,
        residual: bool = True,
        reward: Callable[[Step], float] = tracking_reward,
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:
            raise InputError("This environment does not render. View the exported MJCF instead.")
        if action not in ACTIONS:
            raise UnknownNameError("kind of action", action, ACTIONS)
        for name, value in {"rate": rate, "duration": duration, "reach": reach}.items():
            if not 0.0 < value < np.inf:
                raise InputError(f"The environment's {name} is {value}; it must be above 0.")
        self.model = model if isinstance(model, ArmModel) else ArmModel.load(model)
        self._sampler = ArmSampler(self.model) if randomise is True else randomise or None
        self._substeps = int(np.ceil(_PHYSICS_RATE / rate - 1e-9))
        self._rate, self._steps = rate, max(round(duration * rate), 1)
        self._residual, self._reward = residual, reward
        self._range = workspace(self.model.arm, home_pose(self.model.arm), reach)
        self._actions: Actions = ACTIONS[action](self.model, self._range)
        self._done: int | None = None
        count = len(self.model.joints)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (count,), np.float32)
        self.observation_space = gymnasium.spaces.Box(
            -_FURTHEST, _FURTHEST, (4 * count,), np.float32
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start at rest: at `options["position"]`, or else anywhere in the task's range."""
        super().reset(seed=seed)
        for key in options or {}:
            if key != "position":
                raise UnknownNameError("reset option", key, ["position"])
        # Separate streams, so that one seed gives the same task on every arm.
        task, arms = self.np_random.spawn(2)
        start = (options or {}).get("position", task.uniform(*self._range))
        start = joint_vector(start, self.model.joints, "The start position")
        self.arm = self.new_arm(start, self._rate * self._substeps, arms)
        self._goal = MovingGoal(self.model.arm, start, self._range, task)
        self._actions.start(self.arm)
        self._done = 0
        return self._observe()

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Hold `action` for 1 / rate s. Values beyond -1 and 1 are clipped."""
        if self._done is None:
            raise RefusedError("Call reset before the first step.")
        share = joint_vector(action, self.model.joints, "The action").clip(-1.0, 1.0)
        stopped = self._actions.apply(self.arm, share, self._substeps)
        self._done += 1
        observation, info = self._observe()
        limits, position = self.model.arm.limits, self.arm.truth().position
        ended = stopped or bool(np.any((position < limits.lower) | (position > limits.upper)))
        reward = float(self._reward(Step(self.arm, info["goal"], share)))
        return observation, reward, ended, self._done >= self._steps, info

    def new_arm(self, position: Vector, rate: float, random: np.random.Generator) -> Twin:
        """The arm of one episode. Override it to try a policy on another, such as a `Twin`."""
        drawn = self._sampler.draw(random) if self._sampler else None
        return Simulator(self.model, rate, position, drawn=drawn, residual=self._residual)

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        assert self._done is not None
        state, (goal, speed) = self.arm.state(), self._goal.at(self._done / self._rate)
        values = np.concatenate([state.position, state.velocity, goal, speed])
        info = {"goal": goal, "error": self.arm.truth().position - goal}
        return values.clip(-_FURTHEST, _FURTHEST).astype(np.float32), info


gymnasium.register(ENVIRONMENT_ID, entry_point=f"{__name__}:ArmEnv")
