"""The equation and the solve that the ODE and ensemble benchmarks give to Diffrax."""

from collections.abc import Callable
from typing import Any

import diffrax
import jax.numpy as jnp
from jax import Array


def lotka_volterra(_: Any, y: Array, p: Array) -> Array:
    return jnp.stack([p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]])


def path_loss(slope: Callable[..., Any], start: Array, p: Array, controller: Any, adjoint: Any) -> Array:
    """The sum of the squares of the states at t = 0, 1, ..., 10."""
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(slope),
        diffrax.Tsit5(),
        0.0,
        10.0,
        None,
        start,
        p,
        saveat=diffrax.SaveAt(ts=jnp.linspace(0, 10, 11)),
        stepsize_controller=controller,
        adjoint=adjoint,
    )
    return jnp.sum(solution.ys**2)
