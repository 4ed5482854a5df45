"""Training the members with JAX, each on its own bootstrap of the blocks.

Member m never meets the blocks of fold m, not even to stop early. Its predictions there are
honest tests, and between them the members test on the whole log.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from simreal_ros.calibration.ensemble.network import (
    MEMBERS,
    MOTION,
    NOISE,
    POSE,
    UNITS,
    Scaling,
    Weights,
    Wiring,
)
from simreal_ros.calibration.ensemble.samples import Indices, Samples
from simreal_ros.model.doubt import Trust

_ROUNDS = 30
_STEPS = 50  # in each round
_BATCH = 128
_STOPPING_SAMPLES = 1024
_LEARNING_RATE = 0.02
_DECAY = 1e-3
_SPARSITY = 3e-3
_OUTLIER = 3.0  # in residual RMS; larger errors count linearly

_OPTIMISER = optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, _ROUNDS * _STEPS, 0.03))


class _Batch(NamedTuple):
    """Each with the leading axes (members, samples)."""

    inputs: Any
    target: Any
    moving: Any


def train(
    samples: Samples,
    fold: Indices,
    trust: Trust,
    wiring: Wiring,
    seed: int,
    progress: Callable[[float], None],
) -> Weights:
    """The weights at which each member's network for each joint did best on held-out blocks."""
    rng = np.random.default_rng(seed)
    target = (samples.residual / trust.of_joints("residual")).astype(np.float32)
    data = _Batch(Scaling.of(trust).normalise(samples.features), target, samples.moving)
    bags = [_bootstrap(samples.block, fold != member, rng) for member in range(MEMBERS)]
    stopping = _take(data, np.array([rng.choice(rest, _STOPPING_SAMPLES) for _, rest in bags]))

    best = weights = _initial_weights(wiring, rng)
    state: Any = _OPTIMISER.init(weights)
    lowest = np.full((2, *weights.offset.shape), np.inf)
    for done in range(_ROUNDS):
        rows = np.stack([rng.choice(bag, (_STEPS, _BATCH)) for bag, _ in bags], axis=1)
        weights, state, losses = _round(weights, state, wiring, _take(data, rows), stopping)
        best = _keep(best, jax.device_get(weights), np.asarray(losses) < lowest)
        lowest = np.fmin(lowest, np.asarray(losses))
        progress((done + 1) / _ROUNDS)
    return best


def forward(weights: Weights, wiring: Wiring, inputs: Any) -> tuple[Any, Any, Any]:
    """The pose part, the motion part and the log variance, in units of the residual's RMS.

    `inputs` has the shape (members, samples, inputs), and each result (members, samples, joints).
    """
    sums = jnp.einsum("msi,mjiu->msju", inputs, wiring.of(weights)) + weights.hidden_bias[:, None]
    parts = jax.nn.relu(sums) * weights.output[:, None]
    return (
        parts[..., POSE].sum(-1) + weights.offset[:, None],
        parts[..., MOTION].sum(-1),
        parts[..., NOISE].sum(-1) + weights.log_variance[:, None],
    )


def _bootstrap(block: Indices, allowed: Any, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """The rows of blocks drawn with replacement, and the rows of those that were not drawn."""
    blocks = rng.permutation(np.unique(block[allowed]))
    # One block is kept out of the draw, so that there is always something to stop on.
    drawn = rng.choice(blocks[1:], 2 * len(blocks))
    bag = np.repeat(np.arange(len(block)), np.bincount(drawn, minlength=block.max() + 1)[block])
    return bag, np.flatnonzero(allowed & ~np.isin(block, drawn))


def _take(data: _Batch, rows: Indices) -> _Batch:
    return _Batch(*(values[rows] for values in data))


def _initial_weights(wiring: Wiring, rng: np.random.Generator) -> Weights:
    shape = (MEMBERS, len(wiring.reach))
    weights = (
        rng.normal(0.0, 0.5, (MEMBERS, *wiring.reach.shape)) * wiring.reach,
        rng.uniform(-0.2, 0.5, (*shape, UNITS)),
        rng.normal(0.0, 0.1, (*shape, UNITS)),
        np.zeros(shape),
        np.zeros(shape),
    )
    return Weights(*(values.astype(np.float32) for values in weights))


def _losses(weights: Weights, wiring: Wiring, batch: _Batch) -> tuple[Any, Any, Any]:
    """Of the pose part alone, the whole mean and the variance, each (members, joints).

    The pose part is fitted alone, over both directions, so it lands in the middle of the friction
    band. Stiction samples teach the variance but not the mean.
    """
    pose, motion, log_variance = forward(weights, wiring, batch.inputs)
    error = batch.target - jax.lax.stop_gradient(pose) - motion
    share = batch.moving / jnp.maximum(batch.moving.sum(axis=1, keepdims=True), 1)
    # Laplace's likelihood: Gauss's would let the few spikes at reversals set the variance.
    size = jnp.abs(jax.lax.stop_gradient(error)) + 1e-2
    surprise = size * jnp.sqrt(2.0) * jnp.exp(-log_variance / 2) + log_variance / 2
    return (
        (share * optax.huber_loss(batch.target - pose, delta=_OUTLIER)).sum(axis=1),
        (share * optax.huber_loss(error, delta=_OUTLIER)).sum(axis=1),
        surprise.mean(axis=1),
    )


def _objective(weights: Weights, wiring: Wiring, batch: _Batch) -> Any:
    """The losses, with a group lasso that drops the inputs which a joint does not need."""
    decay = jnp.sum(weights.hidden**2) + jnp.sum(weights.output**2)
    sparsity = jnp.sqrt(jnp.sum(weights.hidden**2, axis=-1) + 1e-6).sum()
    return sum(_losses(weights, wiring, batch)).sum() + _DECAY * decay + _SPARSITY * sparsity


@jax.jit
def _round(
    weights: Weights, state: Any, wiring: Wiring, batches: _Batch, stopping: _Batch
) -> tuple[Weights, Any, Any]:
    def step(carry: tuple[Any, Any], batch: _Batch) -> tuple[tuple[Any, Any], None]:
        updates, state = _OPTIMISER.update(jax.grad(_objective)(carry[0], wiring, batch), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    (weights, state), _ = jax.lax.scan(step, (weights, state), batches)
    return weights, state, jnp.stack(_losses(weights, wiring, stopping)[1:])


def _keep(best: Weights, latest: Weights, improved: Any) -> Weights:
    """`best` with the means, and apart from them the variances, that have `improved`."""
    mean, variance = improved
    unit = np.repeat(mean[..., None], UNITS, axis=-1)
    unit[..., NOISE] = variance[..., None]
    masks = (unit[:, :, None], unit, unit, mean, variance)
    return Weights(*(np.where(*choice) for choice in zip(masks, latest, best, strict=True)))
