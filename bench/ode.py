"""Prints the error and the time of ode::solve and its derivatives beside Diffrax, as a Markdown table.

Give it the path of weft_bench_ode, which has the same equations.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

from peers.diffrax_solves import lotka_volterra, path_loss

Function = Callable[[Any], Any]


def waves(*shape: int) -> Any:
    return jnp.sin(jnp.arange(np.prod(shape), dtype=float) ** 2).reshape(shape)


def equations() -> dict[str, tuple[Callable[[Any, Any, Any], Any], Any, Any]]:
    """By name: the slope, the start and the parameters."""
    return {
        "forced": (lambda t, y, p: -0.01 * y + p * jnp.sin(5 * t), jnp.array(1.0), jnp.array(0.0)),
        "lotka_volterra": (lotka_volterra, jnp.ones(2), jnp.array([1.5, 1.0, 1.0, 3.0])),
        "network": (lambda t, y, p: jnp.tanh(y @ p[0]) @ p[1].T / 4, waves(16, 4), waves(2, 4, 32)),
    }


def by_diffrax(name: str, quantity: str, tolerance: float, longest_step: float | None = None) -> Function:
    slope, start, _ = equations()[name]

    def loss(p: Any) -> Any:
        controller = diffrax.PIDController(rtol=tolerance, atol=tolerance, dtmax=longest_step)
        adjoint = diffrax.ForwardMode() if quantity == "tangent" else diffrax.RecursiveCheckpointAdjoint()
        return path_loss(slope, start, p, controller, adjoint)

    quantities = {
        "value": loss,
        "gradient": jax.grad(loss),
        "tangent": lambda p: jax.jvp(loss, (p,), (jnp.ones_like(p),))[1],
    }
    compiled: Function = jax.jit(quantities[quantity])
    return compiled


def microseconds(f: Function, x: Any) -> float:
    least = float("inf")
    end = time.perf_counter() + 0.2
    while (start := time.perf_counter()) < end:
        f(x).block_until_ready()
        least = min(least, time.perf_counter() - start)
    return least * 1e6


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    jax.config.update("jax_enable_x64", True)
    cells: dict[tuple[str, str], list[str]] = {}
    truths = {}
    for line in subprocess.check_output([sys.argv[1]], text=True).splitlines():
        name, tolerance, quantity, own_time, *own = line.split()
        parameters = equations()[name][2]
        if (name, quantity) not in truths:
            truths[name, quantity] = np.ravel(by_diffrax(name, quantity, 1e-13, 0.004)(parameters))
        truth = truths[name, quantity]
        peer = by_diffrax(name, quantity, float(tolerance))
        errors = [
            np.abs(np.ravel(x).astype(float) - truth).max() / np.abs(truth).max() for x in (own, peer(parameters))
        ]
        times = float(own_time), microseconds(peer, parameters)
        both = " / ".join(f"{error:.0e} in {spent:,.0f}" for error, spent in zip(errors, times, strict=True))
        cells.setdefault((name, f"{float(tolerance):.0e}"), []).append(both)
    print("| Equation | Tolerance | Value | Gradient | Tangent |\n|---|---|---|---|---|")
    for (name, tolerance), row in cells.items():
        print(f"| `{name}` | {tolerance} | {' | '.join(row)} |")


if __name__ == "__main__":
    main()
