"""Workloads beyond the main eight: other dtypes and sizes, other transforms, and a large network."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from peers.models import (
    Array,
    Arrays,
    Backend,
    Objective,
    Workload,
    dense,
    dense_params,
    neural_ode,
    normal,
    pinn,
    regression,
)


def in_float64(w: Workload) -> Workload:
    params, data = ({k: v.astype(np.float64) for k, v in arrays.items()} for arrays in (w.params, w.data))
    return replace(w, params=params, data=data)


def neural_ode_f64() -> Workload:
    return in_float64(neural_ode())


def pinn_f64() -> Workload:
    return in_float64(pinn())


def odd_mlp() -> Workload:
    return regression([37, 101, 53, 7], batch=83, act="tanh")


def per_sample() -> Workload:
    """The mean of the examples' gradients, each clipped to a norm of 1, as in private training."""

    def gradient(B: Backend, loss: Objective, p: Arrays, d: Arrays) -> tuple[Array, Arrays]:
        losses, grads = B.vmap(lambda example: B.value_and_grad(lambda q: loss(q, example))(p))(d)
        norms = sum((g**2).reshape(len(g), -1).sum(1) for g in grads.values()) ** 0.5
        scales = 1 / norms.clip(min=1)
        return losses.mean(), {k: (g * scales.reshape(-1, *[1] * p[k].ndim)).mean(0) for k, g in grads.items()}

    return replace(regression([20, 64, 64, 1], batch=64, act="tanh"), gradient=gradient)


def hessian_vector() -> Workload:
    """Descends along the gradient plus the Hessian times a fixed direction."""
    w, rng = regression([16, 64, 64, 4], batch=128, act="tanh"), np.random.default_rng(1)

    def gradient(B: Backend, loss: Objective, p: Arrays, d: Arrays) -> tuple[Array, Arrays]:
        value, slope, curvature = B.gradient_and_hvp(lambda q: loss(q, d), p, {k: d[f"direction.{k}"] for k in p})
        return value, {k: slope[k] + curvature[k] for k in p}

    direction = {f"direction.{k}": normal(rng, *v.shape, scale=0.01) for k, v in w.params.items()}
    return replace(w, data=w.data | direction, flops=3 * w.flops, gradient=gradient)


def resnet18() -> Workload:
    rng, batch, classes = np.random.default_rng(0), 8, 1000
    params = dense_params(rng, "fc", 512, classes)
    macs = 3 * 512 * classes

    def add(conv: str, norm: str, n_in: int, n_out: int, size: int, side: int) -> None:
        nonlocal macs
        params[f"{conv}.weight"] = normal(rng, n_out, n_in, size, size, scale=(n_in * size * size / 2) ** -0.5)
        params[f"{norm}.weight"], params[f"{norm}.bias"] = np.ones(n_out, np.float32), np.zeros(n_out, np.float32)
        macs += (2 if conv == "conv1" else 3) * params[f"{conv}.weight"].size * side * side

    add("conv1", "bn1", 3, 64, 7, 112)
    blocks = [(f"layer{i + 1}.{j}", 64 << i, 2 if i > 0 and j == 0 else 1) for i in range(4) for j in range(2)]
    for name, width, stride in blocks:
        side = 56 * 64 // width
        add(f"{name}.conv1", f"{name}.bn1", width // stride, width, 3, side)
        add(f"{name}.conv2", f"{name}.bn2", width, width, 3, side)
        if stride > 1:
            add(f"{name}.downsample.0", f"{name}.downsample.1", width // stride, width, 1, side)

    def loss(B: Backend, p: Arrays, d: Arrays) -> Array:
        def normed(conv: str, norm: str, x: Array, stride: int = 1) -> Array:
            y = B.padded_conv2d(x, p[f"{conv}.weight"], stride)
            return B.batch_norm(y, p[f"{norm}.weight"], p[f"{norm}.bias"])

        x = B.max_pool_3x3(B.relu(normed("conv1", "bn1", d["x"], 2)))
        for name, _, stride in blocks:
            y = normed(f"{name}.conv2", f"{name}.bn2", B.relu(normed(f"{name}.conv1", f"{name}.bn1", x, stride)))
            x = B.relu(y + (normed(f"{name}.downsample.0", f"{name}.downsample.1", x, stride) if stride > 1 else x))
        return B.cross_entropy(dense(B, p, "fc", x.mean((2, 3))), d["y"])

    data = {"x": normal(rng, batch, 3, 224, 224), "y": rng.integers(0, classes, batch)}
    return Workload(params, data, loss, 2 * batch * macs)


VARIATIONS: tuple[Callable[[], Workload], ...] = (
    neural_ode_f64,
    pinn_f64,
    odd_mlp,
    per_sample,
    hessian_vector,
    resnet18,
)
