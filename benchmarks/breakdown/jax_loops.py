"""Records JAX loops on NVIDIA: python -m benchmarks.breakdown.jax_loops FOLDER

`host-read` reads the loss in every step and then prepares the next batch. `no-read` is the same without the read.
"""

import json
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

STEPS = 8


def perceptron(weights, batch):
    for weight in weights:
        batch = jax.nn.gelu(batch @ weight)
        batch = (batch - batch.mean(-1, keepdims=True)) / (batch.std(-1, keepdims=True) + 1)
    return (batch.astype(jnp.float32) ** 2).mean()


def mixed(weights, batch):
    image = jax.lax.conv(batch.reshape(64, 64, 64, 64), weights[0][:64, :576].reshape(64, 64, 3, 3), (1, 1), "SAME")
    heads = image.reshape(16, 1024, 16, 64)
    heads = jax.nn.dot_product_attention(heads, heads, heads, implementation="cudnn")
    rows = jax.nn.softmax(heads.reshape(4096, 4096) @ weights[1])[jnp.arange(4096)[::-1] * 7 % 4096]
    return jnp.abs(jnp.fft.fft(rows.astype(jnp.float32))).mean()


def trainer(loss_of):
    @jax.jit
    def train_step(weights, batch):
        loss, gradients = jax.value_and_grad(loss_of)(weights, batch)
        return [weight - 0.01 * gradient for weight, gradient in zip(weights, gradients, strict=True)], loss

    return train_step


def loop(step, weights, batch, read, upload):
    start = time.perf_counter_ns()
    for number in range(STEPS):
        with jax.profiler.StepTraceAnnotation("train", step_num=number):
            sum(range(100_000))  # stands for preparing a batch
            weights, loss = step(weights, jax.device_put(batch) if upload else batch)
            read(loss)
    jax.block_until_ready(weights)
    return (time.perf_counter_ns() - start) // STEPS


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "jax"
    weights = [jax.random.normal(jax.random.key(n), (4096, 4096), jnp.bfloat16) / 64 for n in range(4)]
    batch = jax.random.normal(jax.random.key(9), (4096, 4096), jnp.bfloat16)
    plain = trainer(perceptron)
    loops = {
        "host-read": (plain, weights, batch, float, False),
        "no-read": (plain, weights, batch, id, False),
        "uploads": (plain, weights, np.asarray(batch), float, True),
        "mixed": (trainer(mixed), weights, batch, id, False),
        "blocks": (plain, weights, batch, jax.block_until_ready, False),
        "blocks-by-method": (plain, weights, batch, lambda loss: loss.block_until_ready(), False),
    }
    for name, arguments in loops.items():
        untraced = min(loop(*arguments) for _ in range(4))
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level, options.enable_hlo_proto = int(name.startswith(("uploads", "blocks"))), False
        with jax.profiler.trace(folder / name, create_perfetto_trace=name == "uploads", profiler_options=options):
            loop(*arguments)
        (folder / f"{name}.time.json").write_text(json.dumps({"untraced_step_ns": untraced}))
        print("recorded", name, untraced, flush=True)
