import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from simreal_ros.errors import InputError, RefusedError
from simreal_ros.model.folder import save_model
from simreal_ros.simulation.environment import ENVIRONMENT_ID, ArmEnv
from support.ensembles import linear_ensemble, plugged_in
from support.identified import identified
from support.twins import default_arm, mixed_arm


@pytest.fixture(scope="module")
def model():
    return identified(default_arm())


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_randomised_folder_with_a_residual_passes_gymnasiums_checker(tmp_path):
    save_model(plugged_in(linear_ensemble(), tmp_path), tmp_path / "model")
    check_env(gymnasium.make(ENVIRONMENT_ID, model=tmp_path / "model", randomise=True).unwrapped)


@pytest.mark.filterwarnings("error::UserWarning")
def test_so_does_an_arm_with_sliding_and_unlimited_joints():
    check_env(gymnasium.make(ENVIRONMENT_ID, model=identified(mixed_arm())).unwrapped)


def test_each_reset_draws_a_new_arm_only_if_asked_and_the_task_stays_the_same(model):
    fixed, random = ArmEnv(model), ArmEnv(model, randomise=True)
    assert fixed.reset(seed=4)[0] == pytest.approx(random.reset(seed=4)[0])
    first = random.arm.true_model().drive.motors
    random.reset()
    assert random.arm.true_model().drive.motors != first != model.drive.motors
    assert fixed.arm.true_model() is model


def episode(env, act):
    (observation, _), rewards, ended, over = env.reset(seed=1), [], False, False
    while not (ended or over):
        observation, reward, ended, over, _ = env.step(act(*observation.reshape(4, -1)))
        rewards.append(reward)
    return rewards, ended


def test_tracking_earns_the_reward_and_full_torque_ends_at_a_limit(model):
    arm, env = model.arm, ArmEnv(model, rate=200, duration=2.0)

    def track(position, velocity, goal, speed):
        pose = position.astype(float)
        inertia = arm.mass_matrix(pose) + model.drive.armature_matrix
        wanted = 900 * (goal - position) + 50 * (speed - velocity)
        return (arm.gravity_torque(pose) + inertia @ wanted) / arm.limits.effort

    rewards, ended = episode(env, track)
    assert (len(rewards), ended, env.arm.time) == (400, False, 2.0)
    assert min(rewards) > 0.9
    rewards, ended = episode(env, lambda *_: np.full(7, 5.0))
    assert ended
    assert rewards[-1] < 0.05
    assert env.arm.command.tolist() == arm.limits.effort.tolist()


def test_a_target_action_is_reached_through_the_control_loop(model):
    env = ArmEnv(model, action="target", rate=20, duration=1.5, reach=0.2, reward=lambda _: 7)
    env.reset(seed=0)
    ends = []
    for action in (1.0, 0.0):
        for _ in range(25):
            observation, reward, ended, *_ = env.step(np.full(7, action))
        ends.append(observation[:7])
    assert (reward, ended) == (7, False)
    assert ends[0] - ends[1] == pytest.approx(0.2, abs=0.01)
    env.arm.push([0, 300, 0], 0.2)
    assert any(env.step(np.zeros(7))[2] for _ in range(5))


def test_misuse_is_named(model):
    env = ArmEnv(model)
    with pytest.raises(RefusedError, match="reset"):
        env.step(np.zeros(7))
    env.reset()
    with pytest.raises(InputError, match="action is nan for joint1"):
        env.step(np.full(7, np.nan))
    with pytest.raises(InputError, match="Did you mean 'position'"):
        env.reset(options={"positon": np.zeros(7)})
    with pytest.raises(InputError, match="rate is 0"):
        ArmEnv(model, rate=0)
