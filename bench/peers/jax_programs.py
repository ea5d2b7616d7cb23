"""The simulations of programs/ in JAX. Each has the formulas and the arguments of its Weft side, and is not tuned."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from peers import arm

Pair = tuple[Array, Array]


def batch_torques(*inputs: Array) -> Array:
    *fields, q, qd, qdd = inputs
    return jax.vmap(lambda *joints: jnp.stack(arm.torques(jnp, jnp.array, fields, *joints)))(q, qd, qdd)


def elastic_energy(x: Array, elements: Array, rest_inverse: Array, volume: Array) -> Array:
    mu, lame = 1, 4
    corners = x[elements]
    f = rest_inverse @ (corners[:, 1:] - corners[:, :1])
    log_j = jnp.log(jnp.linalg.det(f))
    return jnp.sum(volume * (mu / 2 * (jnp.sum(f**2, (1, 2)) - 3) - mu * log_j + lame / 2 * log_j**2))


def diffuse(initial: Array) -> Array:
    def step(u: Array, _: None) -> tuple[Array, None]:
        laplacian = -6 * u
        for axis in range(3):
            laplacian += jnp.roll(u, 1, axis) + jnp.roll(u, -1, axis)
        return u + 0.1 * laplacian, None

    return lax.scan(step, initial, length=20)[0]


def update_table(initial: Array, sources: Array, targets: Array, rewards: Array) -> Array:
    def step(table: Array, event: tuple[Array, Array, Array]) -> tuple[Array, None]:
        source, target, reward = event
        return table.at[target].set(reward + 0.9 * table[source]), None

    return lax.scan(step, initial, (sources, targets, rewards))[0]


def kmeans_cost(centres: Array, points: Array) -> Array:
    return jnp.sum((points[:, None] - centres) ** 2, -1).min(1).sum()


def pair_energy(x: Array) -> Array:
    is_self = jnp.eye(len(x), dtype=bool)
    r2 = jnp.where(is_self, 1.0, jnp.sum((x[:, None] - x) ** 2, -1))
    inverse6 = 1 / (r2 * r2 * r2)
    return jnp.sum(jnp.where(is_self, 0.0, 4 * (inverse6**2 - inverse6))) / 2


def miss(charges: Array, start: Array, velocity: Array, target: Array) -> Array:
    dt = 0.01

    def potential(x: Array) -> Array:
        return jnp.sum(1 / jnp.linalg.norm(x - charges, axis=-1))

    def step(state: Pair, _: None) -> tuple[Pair, None]:
        x, v = state
        return (x + dt * v, v - dt * jax.grad(potential)(x)), None

    (end, _), _ = lax.scan(step, (start, velocity), length=1000)
    return jnp.sum((end - target) ** 2)


def polynomial_loss(coefficients: Array, t: Array, y: Array) -> Array:
    x = sum(coefficient * t**k for k, coefficient in enumerate(coefficients))
    return jnp.mean((x + 0.1 * x**3 - y) ** 2)


def residual(camera: Array, point: Array, pixel: Array) -> Pair:
    """Twice, since `jacrev` gives a value only as auxiliary data."""
    angle = jnp.linalg.norm(camera[:3])
    axis, cosine = camera[:3] / angle, jnp.cos(angle)
    seen = cosine * point + jnp.sin(angle) * jnp.cross(axis, point) + (1 - cosine) * (axis @ point) * axis + camera[3:6]
    projected = seen[:2] / seen[2]
    r2 = jnp.sum(projected**2)
    error = camera[6] * (1 + r2 * (camera[7] + r2 * camera[8])) * projected - pixel
    return error, error


def linearise(cameras: Array, points: Array, camera_of: Array, point_of: Array, pixels: Array) -> tuple[Array, Pair]:
    blocks = jax.vmap(jax.jacrev(residual, (0, 1), has_aux=True))
    jacobians, errors = blocks(cameras[camera_of], points[point_of], pixels)
    return errors, jacobians


def sparse_product(rows: Array, columns: Array, entries: Array, x: Array) -> Array:
    return jnp.zeros_like(x).at[rows].add(entries * x[columns])


def solve_tridiagonal(lower: Array, diagonal: Array, upper: Array, right: Array) -> Array:
    def eliminate(above: Pair, row: tuple[Array, ...]) -> tuple[Pair, Pair]:
        a, b, c, d = row
        pivot = b - a * above[0]
        reduced = c / pivot, (d - a * above[1]) / pivot
        return reduced, reduced

    def substitute(below: Array, row: Pair) -> Pair:
        x = row[1] - row[0] * below
        return x, x

    reduced = lax.scan(eliminate, (0.0, 0.0), (lower, diagonal, upper, right))[1]
    return lax.scan(substitute, 0.0, reduced, reverse=True)[1]


def wave_misfit(speed: Array, initial: Array, observed: Array) -> Array:
    factor = (speed * 0.4) ** 2

    def step(state: Pair, _: None) -> tuple[Pair, None]:
        previous, u = state
        padded = jnp.pad(u, 1)
        laplacian = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * u
        return (u, 2 * u - previous + factor * laplacian), None

    (_, last), _ = lax.scan(step, (initial, initial), length=200)
    return jnp.sum((last - observed) ** 2) / 2


PROGRAMS: dict[str, Callable[..., Any]] = {
    "arm_batch": batch_torques,
    "fem_forces": jax.grad(elastic_energy),
    "heat_3d": diffuse,
    "indexed_updates": update_table,
    "kmeans": jax.grad(kmeans_cost),
    "lennard_jones": lambda x: -jax.grad(pair_energy)(x),
    "particle": jax.grad(miss),
    "polynomial_fit": jax.value_and_grad(polynomial_loss),
    "reprojection": linearise,
    "sparse_product": sparse_product,
    "tridiagonal": solve_tridiagonal,
    "wave_adjoint": jax.grad(wave_misfit),
}
