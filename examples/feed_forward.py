"""Optimise the torque for a fast move with a rollout's gradients, and play it on a simulated arm.

    python examples/feed_forward.py

There is no feedback, so where the arm ends shows how good the model is. On a real arm, add the
torque to a controller that follows the rollout's motion: never play it alone.
"""

import numpy as np
from scipy.optimize import least_squares

from simreal_ros import ArmModel
from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.excitation import Request, design_plan
from simreal_ros.calibration.rollout import Derivatives, HeldSignal, Mechanism, Rollout
from simreal_ros.calibration.rollout.fit import calibrate_by_rollouts
from simreal_ros.simulation import default_arm_path, record
from simreal_ros.simulation.twin import Twin

DT = 0.001  # s
STEPS, RESTING = 450, 50  # the arm is to be at the goal for the last steps
KNOTS = 16  # of each joint's torque, which is linear between them
TRAVEL = 0.4  # rad, of every joint
TORQUE_SHARE = 0.6  # of the effort limits
SMOOTHING = 0.002  # rad of error that a bend of one effort limit in the torque is worth


def optimise(model: ArmModel, start: Vector, goal: Vector) -> Matrix:
    """The commands, shape (STEPS, joints), that take the model from rest to rest."""
    mechanism, count = Mechanism(model.arm, model.drive), len(start)
    time, knots = DT * np.arange(STEPS), np.linspace(0.0, DT * STEPS, KNOTS)
    limit, holding = model.arm.limits.effort, model.arm.gravity_torque(start)

    # The unknowns are each knot's torque over the holding one, as a share of the effort limit.
    # The first knot has none, so the torque does not jump.
    shapes = np.column_stack([np.interp(time, knots, unit) for unit in np.eye(KNOTS)[1:]])
    arriving = HeldSignal(time, shapes).response(0.0, DT, STEPS, model.delay or 0.0, model.lag)
    slopes = np.kron(arriving, np.diag(limit)).reshape(STEPS, count, -1)
    bends = SMOOTHING * np.kron(np.diff(np.eye(KNOTS), 2, axis=0)[:, 1:], np.eye(count))

    def roll_out(shares: Vector) -> Rollout:
        return mechanism.roll_out(mechanism.state(start, 0 * start), holding + slopes @ shares, DT)

    def errors(shares: Vector) -> Vector:
        return np.r_[(roll_out(shares).position[-RESTING::10] - goal).ravel(), bends @ shares]

    def jacobian(shares: Vector) -> Matrix:
        exact = Derivatives(roll_out(shares)).jacobian(slopes)[-RESTING::10, :, -len(shares) :]
        return np.vstack([*exact, bends])

    # A joint that sticks has no gradient, so the first guess pushes each one and then brakes it.
    duration = DT * (STEPS - RESTING)
    wave = np.sin(2 * np.pi * np.minimum(knots[1:] / duration, 1.0)) * 2 * np.pi / duration**2
    inertia = model.arm.mass_matrix((start + goal) / 2) + model.drive.armature_matrix
    guess = np.outer(wave, inertia @ (goal - start) / limit).ravel()
    bounds = [np.tile(side * TORQUE_SHARE - holding / limit, KNOTS - 1) for side in (-1, 1)]
    best = least_squares(errors, guess.clip(*bounds), jacobian, bounds, ftol=1e-3, max_nfev=40)
    return holding + shapes @ best.x.reshape(-1, count) * limit


def miss(model: ArmModel, twin: Twin) -> tuple[float, float]:
    """Of a move from where the twin rests: the worst joint's miss in rad, and its torque share."""
    start = twin.truth().position
    commands = optimise(model, start, start + TRAVEL)
    for command in commands:
        twin.step(command)
    error = np.abs(twin.truth().position - start - TRAVEL).max()
    return float(error), float(np.abs(commands / model.arm.limits.effort).max())


def main() -> None:
    """Calibrate a twin from its commands, then try the move with and without that."""
    prior = ArmModel.from_urdf(default_arm_path())
    print("Calibrating a simulated arm from its motion and commands...")
    motion = design_plan(prior.arm, Request(quick=True)).motion("excitation").sample()
    log = record(Twin(prior.arm, seed=0), *motion[:3], commands=True)
    calibrated = calibrate_by_rollouts([log], prior, residual=False).model

    print(f"Every joint moves {TRAVEL} rad in {DT * (STEPS - RESTING):g} s, without feedback.")
    for name, model in (("URDF, guessed drives", prior), ("calibrated", calibrated)):
        error, share = miss(model, Twin(prior.arm, seed=0))
        print(f"{name:22} misses by {1e3 * error:6.1f} mrad, with {share:.0%} of the effort limit")


if __name__ == "__main__":
    main()
