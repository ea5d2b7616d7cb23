"""JAX behind the interface that the workloads use, in each of its fast idioms."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from peers.isa import limit_jax
from peers.models import Arrays, Function, Run, Workload

State = tuple[Arrays, Any]  # the parameters and Adam's moments
Step = Callable[[State, Arrays], tuple[State, Array]]
Loop = Callable[[State, Arrays, int], tuple[State, Array]]


class Jax:
    """One jitted step with donated buffers, called from Python. XLA takes its threads from the affinity mask."""

    def __init__(self, device: str, threads: int) -> None:
        limit_jax()
        # By default JAX takes most of a GPU's memory, rounds products to TF32, and falls back to the CPU.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        jax.config.update("jax_platforms", device)
        if device != "cpu":
            jax.config.update("jax_default_matmul_precision", "highest")
        self.tanh, self.relu = jnp.tanh, jax.nn.relu
        self.vmap, self.value_and_grad = jax.vmap, jax.value_and_grad

    def linear(self, x: Array, weight: Array, bias: Array) -> Array:
        return x @ weight.T + bias

    def conv2d(self, x: Array, weight: Array, bias: Array) -> Array:
        return lax.conv(x, weight, (1, 1), "VALID") + bias[:, None, None]

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    def max_pool_2x2(self, x: Array) -> Array:
        window = (1, 1, 2, 2)
        return lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID")

    def max_pool_3x3(self, x: Array) -> Array:
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), ((0, 0), (0, 0), (1, 1), (1, 1)))

    def padded_conv2d(self, x: Array, weight: Array, stride: int) -> Array:
        return lax.conv_general_dilated(x, weight, (stride, stride), [(weight.shape[-1] // 2,) * 2] * 2)

    def batch_norm(self, x: Array, weight: Array, bias: Array) -> Array:
        centred = x - x.mean((0, 2, 3), keepdims=True)
        scale = lax.rsqrt((centred**2).mean((0, 2, 3)) + 1e-5) * weight
        return centred * scale[:, None, None] + bias[:, None, None]

    def gradient_and_hvp(self, f: Function, p: Arrays, v: Arrays) -> tuple[Array, Arrays, Arrays]:
        (value, slope), (_, curvature) = jax.jvp(jax.value_and_grad(f), (p,), (v,))
        return value, slope, curvature

    def gelu_tanh(self, x: Array) -> Array:
        return jax.nn.gelu(x, approximate=True)

    def embed(self, table: Array, tokens: Array) -> Array:
        return table[tokens]

    def layer_norm(self, x: Array, weight: Array, bias: Array) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        return centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * weight + bias

    def causal_attention(self, q: Array, k: Array, v: Array) -> Array:
        return jax.nn.dot_product_attention(q, k, v, is_causal=True)

    def lstm_last(self, p: Arrays, xs: Array) -> Array:
        sigmoid = jax.nn.sigmoid

        def cell(carry: tuple[Array, Array], projected: Array) -> tuple[tuple[Array, Array], None]:
            h, c = carry
            i, f, g, o = jnp.split(projected + h @ p["weight_hh"].T, 4, axis=-1)
            c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
            return (sigmoid(o) * jnp.tanh(c), c), None

        zero = jnp.zeros((xs.shape[1], p["weight_hh"].shape[1]))
        projected = self.linear(xs, p["weight_ih"], p["bias_ih"] + p["bias_hh"])
        return lax.scan(cell, (zero, zero), projected)[0][0]

    def burgers_terms(self, net: Function, tx: Array) -> tuple[Array, ...]:
        along_t, along_x = (jnp.zeros_like(tx).at[:, i].set(1) for i in range(2))
        (u, u_x), (_, u_xx) = jax.jvp(lambda a: jax.jvp(net, (a,), (along_x,)), (tx,), (along_x,))
        return u, jax.jvp(net, (tx,), (along_t,))[1], u_x, u_xx

    def trajectory(self, advance: Function, y: Array, steps: int) -> Array:
        return lax.scan(lambda y, _: (advance(y),) * 2, y, length=steps)[1]

    def repeated(self, step: Step) -> Loop:
        """A function that takes a given number of steps."""
        compiled = jax.jit(step, donate_argnums=0)

        def loop(state: State, d: Arrays, n: int) -> tuple[State, Array]:
            for _ in range(n):
                state, loss = compiled(state, d)
            return state, loss

        return loop

    def stepper(self, w: Workload) -> Run:
        adam = optax.adam(1e-3)
        is_float64 = w.is_float64
        with jax.enable_x64(is_float64):
            params, batch = jax.tree.map(jnp.array, (w.params, w.data))
            current: State = jax.block_until_ready((params, adam.init(params)))
        objective = functools.partial(w.loss, self)

        def step(state: State, d: Arrays) -> tuple[State, Array]:
            p, moments = state
            loss, grads = w.gradient(self, objective, p, d) if w.gradient else jax.value_and_grad(objective)(p, d)
            updates, moments = adam.update(grads, moments)
            return (optax.apply_updates(p, updates), moments), loss

        loop = self.repeated(step)

        def run(n: int) -> float:
            nonlocal current
            with jax.enable_x64(is_float64):
                current, loss = loop(current, batch, n)
            return float(loss)

        return run


class JaxLoop(Jax):
    """The whole training loop inside one jitted program: no Python between steps."""

    def repeated(self, step: Step) -> Loop:
        def loop(state: State, d: Arrays, n: int) -> Any:
            return lax.fori_loop(0, n, lambda _, carry: step(carry[0], d), (state, 0.0))

        compiled: Loop = jax.jit(loop, donate_argnums=0)
        return compiled
