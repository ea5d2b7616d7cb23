"""The eight main workloads, each stated once against a small array interface.

A workload is a loss over a dict of parameters and a fixed batch. One *step* is the
loss, its gradient and one Adam update (rate 1e-3, betas 0.9 and 0.999, epsilon 1e-8).
Weights are stored [out, in], images NCHW, LSTM gates in the order i, f, g, o.
`B` is a back end from torch_backends.py or jax_backends.py.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

Array = Any  # NumPy's, PyTorch's or JAX's
Backend = Any
Arrays = dict[str, Array]
Function = Callable[[Array], Array]
Objective = Callable[[Arrays, Arrays], Array]  # from parameters and batch to the loss
Run = Callable[[int], float]  # takes that many steps, waits for them, and returns the last loss


@dataclass(frozen=True)
class Workload:
    params: Arrays
    data: Arrays
    loss: Callable[[Backend, Arrays, Arrays], Array]
    flops: float  # multiply-adds of the matrix products and convolutions of one step, times two
    # The loss, and what Adam is given in place of its gradient.
    gradient: Callable[[Backend, Objective, Arrays, Arrays], tuple[Array, Arrays]] | None = None

    @property
    def is_float64(self) -> bool:
        return all(value.dtype == np.float64 for value in self.params.values())


def normal(rng: np.random.Generator, *shape: int, scale: float = 1.0) -> Array:
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def dense_params(rng: np.random.Generator, name: str, n_in: int, n_out: int) -> Arrays:
    return {
        f"{name}.weight": normal(rng, n_out, n_in, scale=n_in**-0.5),
        f"{name}.bias": normal(rng, n_out, scale=0.01),
    }


def mlp_params(rng: np.random.Generator, sizes: list[int]) -> Arrays:
    params: Arrays = {}
    for i, (n_in, n_out) in enumerate(pairwise(sizes)):
        params |= dense_params(rng, str(i), n_in, n_out)
    return params


def mlp_weights(sizes: list[int]) -> int:
    return sum(a * b for a, b in pairwise(sizes))


def dense(B: Backend, p: Arrays, name: str | int, x: Array) -> Array:
    return B.linear(x, p[f"{name}.weight"], p[f"{name}.bias"])


def mlp(B: Backend, p: Arrays, x: Array, act: Function) -> Array:
    last = len(p) // 2 - 1
    for i in range(last):
        x = act(dense(B, p, i, x))
    return dense(B, p, last, x)


def regression(sizes: list[int], batch: int, act: str) -> Workload:
    rng = np.random.default_rng(0)
    return Workload(
        mlp_params(rng, sizes),
        {"x": normal(rng, batch, sizes[0]), "y": normal(rng, batch, sizes[-1])},
        lambda B, p, d: ((mlp(B, p, d["x"], getattr(B, act)) - d["y"]) ** 2).mean(),
        2 * batch * (3 * mlp_weights(sizes) - sizes[0] * sizes[1]),
    )


def tiny_mlp() -> Workload:
    """A controller or surrogate trained inside a real-time loop."""
    return regression([4, 32, 32, 1], batch=32, act="tanh")


def critic_mlp() -> Workload:
    """The usual critic of off-policy reinforcement learning."""
    return regression([23, 256, 256, 1], batch=256, act="relu")


def mnist_mlp() -> Workload:
    rng, sizes, batch = np.random.default_rng(0), [784, 256, 128, 10], 128
    return Workload(
        mlp_params(rng, sizes),
        {"x": normal(rng, batch, 784), "y": rng.integers(0, 10, batch)},
        lambda B, p, d: B.cross_entropy(mlp(B, p, d["x"], B.relu), d["y"]),
        2 * batch * (3 * mlp_weights(sizes) - 784 * 256),
    )


def lenet() -> Workload:
    rng, batch = np.random.default_rng(0), 128
    params = {
        "conv1.weight": normal(rng, 6, 1, 5, 5, scale=0.2),
        "conv1.bias": normal(rng, 6, scale=0.01),
        "conv2.weight": normal(rng, 16, 6, 5, 5, scale=0.08),
        "conv2.bias": normal(rng, 16, scale=0.01),
        **dense_params(rng, "fc1", 256, 120),
        **dense_params(rng, "fc2", 120, 84),
        **dense_params(rng, "fc3", 84, 10),
    }

    def loss(B: Backend, p: Arrays, d: Arrays) -> Array:
        x = d["x"]
        for name in ("conv1", "conv2"):
            x = B.max_pool_2x2(B.relu(B.conv2d(x, p[f"{name}.weight"], p[f"{name}.bias"])))
        x = B.relu(dense(B, p, "fc1", x.reshape(batch, 256)))
        return B.cross_entropy(dense(B, p, "fc3", B.relu(dense(B, p, "fc2", x))), d["y"])

    macs = 2 * 24 * 24 * 6 * 25 + 3 * 8 * 8 * 16 * 150 + 3 * mlp_weights([256, 120, 84, 10])
    data = {"x": normal(rng, batch, 1, 28, 28), "y": rng.integers(0, 10, batch)}
    return Workload(params, data, loss, 2 * batch * macs)


def lstm() -> Workload:
    rng, steps, batch, n_in, hidden = np.random.default_rng(0), 100, 32, 16, 64
    params = {
        "weight_ih": normal(rng, 4 * hidden, n_in, scale=0.125),
        "weight_hh": normal(rng, 4 * hidden, hidden, scale=0.125),
        "bias_ih": normal(rng, 4 * hidden, scale=0.01),
        "bias_hh": normal(rng, 4 * hidden, scale=0.01),
        **dense_params(rng, "head", hidden, 1),
    }
    return Workload(
        params,
        {"x": normal(rng, steps, batch, n_in), "y": normal(rng, batch, 1)},
        lambda B, p, d: ((dense(B, p, "head", B.lstm_last(p, d["x"])) - d["y"]) ** 2).mean(),
        2 * steps * batch * 4 * hidden * (2 * n_in + 3 * hidden),
    )


def pinn() -> Workload:
    """Residual of Burgers' equation: a gradient of second derivatives."""
    rng, sizes, points = np.random.default_rng(0), [2, 32, 32, 32, 32, 1], 1024

    def loss(B: Backend, p: Arrays, d: Arrays) -> Array:
        u, u_t, u_x, u_xx = B.burgers_terms(lambda tx: mlp(B, p, tx, B.tanh), d["tx"])
        return ((u_t + u * u_x - 0.01 / np.pi * u_xx) ** 2).mean()

    data = {"tx": rng.uniform(-1, 1, (points, 2)).astype(np.float32)}
    return Workload(mlp_params(rng, sizes), data, loss, 2 * points * 4 * 3 * mlp_weights(sizes))


def neural_ode() -> Workload:
    """A gradient through 100 classical Runge-Kutta steps, fitted at every step."""
    rng, sizes, batch, steps, dt = np.random.default_rng(0), [2, 32, 32, 2], 16, 100, 0.02

    def loss(B: Backend, p: Arrays, d: Arrays) -> Array:
        def field(y: Array) -> Array:
            return mlp(B, p, y, B.tanh)

        def advance(y: Array) -> Array:
            k1 = field(y)
            k2 = field(y + dt / 2 * k1)
            k3 = field(y + dt / 2 * k2)
            k4 = field(y + dt * k3)
            return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

        return ((B.trajectory(advance, d["y0"], steps) - d["path"]) ** 2).mean()

    data = {"y0": normal(rng, batch, 2), "path": normal(rng, steps, batch, 2)}
    flops = 2 * steps * 4 * batch * 3 * mlp_weights(sizes)
    return Workload(mlp_params(rng, sizes), data, loss, flops)


def transformer() -> Workload:
    """A two-block, pre-norm, causal language model."""
    rng, batch, length, width, heads, vocab = np.random.default_rng(0), 16, 64, 128, 4, 256
    params = {
        "embed": normal(rng, vocab, width, scale=0.1),
        "position": normal(rng, length, width, scale=0.1),
        **dense_params(rng, "head", width, vocab),
    }
    for i in range(2):
        for norm in ("norm1", "norm2"):
            params[f"{i}.{norm}.weight"] = np.ones(width, np.float32)
            params[f"{i}.{norm}.bias"] = np.zeros(width, np.float32)
        params |= dense_params(rng, f"{i}.qkv", width, 3 * width)
        params |= dense_params(rng, f"{i}.out", width, width)
        params |= dense_params(rng, f"{i}.up", width, 4 * width)
        params |= dense_params(rng, f"{i}.down", 4 * width, width)

    def loss(B: Backend, p: Arrays, d: Arrays) -> Array:
        def norm(name: str, x: Array) -> Array:
            return B.layer_norm(x, p[f"{name}.weight"], p[f"{name}.bias"])

        x = B.embed(p["embed"], d["tokens"]) + p["position"]
        for i in range(2):
            qkv = dense(B, p, f"{i}.qkv", norm(f"{i}.norm1", x))
            qkv = qkv.reshape(batch, length, 3, heads, width // heads)
            mixed = B.causal_attention(qkv[:, :, 0], qkv[:, :, 1], qkv[:, :, 2])
            x = x + dense(B, p, f"{i}.out", mixed.reshape(batch, length, width))
            up = B.gelu_tanh(dense(B, p, f"{i}.up", norm(f"{i}.norm2", x)))
            x = x + dense(B, p, f"{i}.down", up)
        return B.cross_entropy(dense(B, p, "head", x).reshape(-1, vocab), d["next"].reshape(-1))

    data = {name: rng.integers(0, vocab, (batch, length)) for name in ("tokens", "next")}
    macs = 2 * (12 * width * width + 2 * length * width) + width * vocab
    return Workload(params, data, loss, 2 * 3 * batch * length * macs)
