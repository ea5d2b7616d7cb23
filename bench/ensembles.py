"""Prints the time of small simulations on many examples at once, beside JAX and Diffrax, as a Markdown table.

The exit status is 1 if the results disagree.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from safetensors.numpy import load_file

from peers.diffrax_solves import lotka_volterra, path_loss
from peers.jax_programs import batch_torques

Function = Callable[..., Any]

# Relative to the largest result. Two adaptive solvers take different steps, and each has an error of its own.
TOLERANCE = 1e-3


def adaptive_loss(p: Array, start: Array) -> Array:
    controller = diffrax.PIDController(rtol=1e-6, atol=1e-6)
    return path_loss(lotka_volterra, start, p, controller, diffrax.RecursiveCheckpointAdjoint())


def fixed_loss(p: Array, start: Array) -> Array:
    dt = 0.1

    def step(y: Array, _: None) -> tuple[Array, Array]:
        k1 = lotka_volterra(0, y, p)
        k2 = lotka_volterra(0, y + dt / 2 * k1, p)
        k3 = lotka_volterra(0, y + dt / 2 * k2, p)
        k4 = lotka_volterra(0, y + dt * k3, p)
        y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return y, y

    return jnp.sum(start**2) + jnp.sum(lax.scan(step, start, length=100)[1][9::10] ** 2)


def eccentric_anomaly(mean_anomaly: Array, eccentricity: Array) -> Array:
    def residual(x: Array) -> Array:
        return x - eccentricity * jnp.sin(x) - mean_anomaly

    return lax.while_loop(
        lambda x: abs(residual(x)) > 1e-12, lambda x: x - residual(x) / (1 - eccentricity * jnp.cos(x)), mean_anomaly
    )


def shared_gradient(loss: Function) -> Function:
    gradient: Function = jax.grad(lambda p, starts: jax.vmap(loss, (None, 0))(p, starts).mean())
    return gradient


ENSEMBLES: dict[str, Function] = {
    "arms": batch_torques,
    "newton": jax.vmap(eccentric_anomaly),
    "solves": jax.vmap(adaptive_loss),
    "solve_gradients": jax.vmap(jax.grad(adaptive_loss)),
    "solves_shared_gradient": shared_gradient(adaptive_loss),
    "rk4_shared_gradient": shared_gradient(fixed_loss),
}


def seconds_per_call(f: Function, inputs: list[Array], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        result = f(*inputs)
    result.block_until_ready()
    return (time.perf_counter() - start) / count


def compare(name: str, own_first: float, own_seconds: float, folder: Path) -> bool:
    """Prints a row, and returns whether the results agree."""
    saved = load_file(folder / f"{name}.safetensors")
    own = saved.pop("1")
    inputs = jax.device_put([saved[f"0.{index}"] for index in range(len(saved))])
    f = jax.jit(ENSEMBLES[name])
    first = seconds_per_call(f, inputs, 1)
    count = 1 + int(0.03 / seconds_per_call(f, inputs, 1))
    seconds = statistics.median(seconds_per_call(f, inputs, count) for _ in range(5))
    difference = np.abs(own - f(*inputs)).max() / np.abs(own).max()
    times = f"{own_seconds * 1e6:,.1f} | {seconds * 1e6:,.1f} | {seconds / own_seconds:.1f}x"
    print(f"| `{name}` | {times} | {own_first:.1f} / {first:.1f} | {difference:.0e} |", flush=True)
    return bool(difference <= TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weft", help="the path of weft_bench_ensembles")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda")
    parser.add_argument("--examples", type=int, default=65536)
    args = parser.parse_args()

    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax.config.update("jax_platforms", args.device)
    jax.config.update("jax_enable_x64", True)
    with tempfile.TemporaryDirectory() as folder:
        lines = subprocess.check_output([args.weft, args.device, str(args.examples), folder], text=True).splitlines()
        print("| Ensemble | Weft, µs | JAX, µs | Speed-up | First call, s | Difference |\n|---|---|---|---|---|---|")
        rows = [line.split() for line in lines]
        agreements = [compare(name, float(first), float(seconds), Path(folder)) for name, first, seconds in rows]
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
