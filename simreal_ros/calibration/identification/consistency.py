"""The most probable parameters among those that a real arm can have.

A body exists if its pseudo-inertia, the integral of (r, 1)(r, 1)^T dm, is positive definite
(Wensing, Kim and Slotine, 2018). That set is convex, so Newton's method on a logarithmic barrier
finds the one optimum, and stays strictly inside.
"""

from collections.abc import Sequence

import numpy as np

from simreal_ros.arrays import Matrix, Vector
from simreal_ros.calibration.identification.columns import NON_NEGATIVE, Key
from simreal_ros.calibration.identification.equations import Belief

# The last barrier moves a parameter that rests on its bound by a seventh of its standard deviation.
_BARRIERS = (1e4, 100.0, 1.0, 0.02)
_NEWTON_STEPS = 60


def pseudo_inertia(body: Vector) -> Matrix:
    """Of a body's ten parameters, shape (4, 4)."""
    inertia = body[[4, 5, 7, 5, 6, 8, 7, 8, 9]].reshape(3, 3)
    moment = np.trace(inertia) / 2 * np.eye(3) - inertia
    return np.block([[moment, body[1:4, None]], [body[None, 1:4], body[0]]])


_BASIS = np.array([pseudo_inertia(unit) for unit in np.eye(10)])
_FROM_PSEUDO_INERTIA = np.linalg.pinv(_BASIS.reshape(10, 16))
_SHORTER = 0.7 ** np.arange(30)  # the lengths that a line search tries


class PhysicalSet:
    """Real bodies, then coefficients named by `keys` whose friction never drives the joint."""

    def __init__(
        self, bodies: int, keys: Sequence[Key], non_negative: frozenset[str] = NON_NEGATIVE
    ) -> None:
        self._non_negative = non_negative
        self._bodies = bodies
        self._keys = keys
        unit = dict(zip(keys, np.eye(10 * bodies + len(keys))[10 * bodies :], strict=True))
        bounds = [unit[key] for key in keys if key.term in non_negative]
        for key in keys:
            if key.term == "asymmetry":
                bounds += [unit[Key(key.motor, "viscous")] + sign * unit[key] for sign in (1, -1)]
        self._bounds = np.array(bounds)
        own = np.arange(10 * bodies).reshape(bodies, 10)
        self._blocks = own[:, :, None], own[:, None, :]

    def most_probable(self, belief: Belief, near: Vector | None = None) -> Vector:
        """The best member under `belief`; `near` is a member close to it, if one is known."""
        parameters = self._inside(belief) if near is None else near
        for barrier in _BARRIERS if near is None else _BARRIERS[-2:]:
            for _ in range(_NEWTON_STEPS):
                parameters, decrement = self._newton_step(belief, parameters, barrier)
                if decrement < 1e-2 * barrier:
                    break
        return parameters

    def _newton_step(self, belief: Belief, start: Vector, barrier: float) -> tuple[Vector, float]:
        slack = self._bounds / (self._bounds @ start)[:, None]
        whitening = np.linalg.inv(np.linalg.cholesky(self._pseudo_inertias(start)))[:, None]
        relative = whitening @ _BASIS @ whitening.swapaxes(2, 3)
        flat = relative.reshape(self._bodies, 10, 16)
        links = slice(10 * self._bodies)

        pull = belief.precision @ (start - belief.mean)
        gradient = pull - barrier * slack.sum(axis=0)
        gradient[links] -= barrier * np.trace(relative, axis1=2, axis2=3).ravel()
        hessian = belief.precision + barrier * slack.T @ slack
        hessian[self._blocks] += barrier * flat @ flat.swapaxes(1, 2)
        unit = np.diag(hessian) ** -0.5
        step = -unit * np.linalg.solve(hessian * np.outer(unit, unit), unit * gradient)

        # Along the step, the barrier is the sum of log(1 + length * rate).
        change = np.einsum("bp,bpij->bij", step[links].reshape(-1, 10), relative)
        rates = np.append(np.linalg.eigvalsh(change), slack @ step)
        lengths = min(1.0, 0.9 / max(-rates.min(), 1e-12)) * _SHORTER
        costs = lengths * (pull @ step) + lengths**2 / 2 * (step @ belief.precision @ step)
        costs -= barrier * np.log1p(np.outer(lengths, rates)).sum(axis=1)
        return start + lengths[np.argmin(costs)] * step, float(-gradient @ step)

    def _pseudo_inertias(self, parameters: Vector) -> Matrix:
        return (parameters[: 10 * self._bodies].reshape(-1, 10) @ _BASIS.reshape(10, 16)).reshape(
            -1, 4, 4
        )

    def _inside(self, belief: Belief) -> Vector:
        """A start well inside the set."""
        values, axes = np.linalg.eigh(self._pseudo_inertias(belief.mean))
        values = np.maximum(np.abs(values), 1e-4 * np.abs(values).max() + 1e-9)
        mended = ((axes * values[:, None]) @ axes.swapaxes(1, 2)).reshape(-1, 16)
        links = mended @ _FROM_PSEUDO_INERTIA
        rest = belief.mean[links.size :].copy()
        spread = np.diag(belief.precision)[links.size :] ** -0.5
        for index, key in enumerate(self._keys):
            if key.term in self._non_negative:
                rest[index] = max(rest[index], spread[index])
            elif key.term == "asymmetry":
                rest[index] = 0.0
        return np.r_[links.ravel(), rest]
