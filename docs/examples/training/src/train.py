"""Fits a small network to a curve, data-parallel over every chip of a slice. It saves when it is told to end,
and resumes from its last checkpoint."""

import argparse
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

BATCH_PER_DEVICE = 32
HIDDEN = 64
LEARNING_RATE = 0.01
# The exit status that says "start me again".
UNFINISHED = 143


def initial_weights():
    random = np.random.default_rng(0)
    shapes = {"w1": (1, HIDDEN), "b1": (HIDDEN,), "w2": (HIDDEN, 1)}
    return {name: random.normal(0, 0.1 if name == "w2" else 2, shape).astype("f4") for name, shape in shapes.items()}


def loss_of(weights, x):
    guess = jnp.tanh(x @ weights["w1"] + weights["b1"]) @ weights["w2"]
    return jnp.mean((guess - jnp.sin(3 * x)) ** 2)


@jax.jit
def update(weights, x):
    """The batch is split over all devices, so the compiler sums the gradients across the hosts."""
    loss, gradients = jax.value_and_grad(loss_of)(weights, x)
    return jax.tree.map(lambda weight, gradient: weight - LEARNING_RATE * gradient, weights, gradients), loss


def restore(path):
    if not path.exists():
        return 0, initial_weights()
    with np.load(path) as saved:
        return int(saved["step"]), {name: saved[name] for name in saved.files if name != "step"}


def save(path, step, weights):
    """A preemption in the middle of a write leaves the checkpoint before it whole."""
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, step=step, **jax.device_get(weights))
    partial.replace(path)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--checkpoints", type=Path, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--steps-per-checkpoint", type=int, default=1000)
    options = parser.parse_args()
    path = options.checkpoints / "latest.npz"

    jax.distributed.initialize()
    mesh = Mesh(jax.devices(), "data")
    split, copied = NamedSharding(mesh, PartitionSpec("data")), NamedSharding(mesh, PartitionSpec())
    done, weights = restore(path)
    weights = jax.tree.map(lambda weight: jax.make_array_from_process_local_data(copied, weight), weights)
    print(f"starting at step {done} on {jax.device_count()} x {jax.devices()[0].device_kind}")

    for step in range(done + 1, options.steps + 1):
        # Each host draws its own part of the batch, and the same part if it comes to this step again.
        random = np.random.default_rng([step, jax.process_index()])
        x = random.uniform(-1, 1, (BATCH_PER_DEVICE * jax.local_device_count(), 1)).astype("f4")
        weights, loss = jax.block_until_ready(update(weights, jax.make_array_from_process_local_data(split, x)))
        # JAX catches SIGTERM, and the hosts then agree on a step at which they all stop.
        must_stop = multihost_utils.reached_preemption_sync_point(step)
        if must_stop or step % options.steps_per_checkpoint == 0 or step == options.steps:
            if jax.process_index() == 0:
                save(path, step, weights)
            print(f"step {step} loss {float(loss):.5f}")
        if must_stop:
            sys.exit(UNFINISHED)


if __name__ == "__main__":
    main()
