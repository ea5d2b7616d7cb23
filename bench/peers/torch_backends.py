"""PyTorch behind the interface that the workloads use, in each of its fast idioms."""

import functools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from peers.isa import limit_torch
from peers.models import Arrays, Function, Objective, Run, Workload

Step = Callable[[], Tensor]


class Torch:
    """Eager PyTorch with its fused Adam, native LSTM and fused attention."""

    capturable = False

    def __init__(self, device: str, threads: int) -> None:
        limit_torch()
        self.device = device
        if device == "cpu":
            torch.set_num_threads(threads)
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        self.tanh, self.relu, self.linear = torch.tanh, F.relu, F.linear
        self.conv2d, self.cross_entropy = F.conv2d, F.cross_entropy
        self.vmap = torch.func.vmap

    def max_pool_2x2(self, x: Tensor) -> Tensor:
        return F.max_pool2d(x, 2)

    def max_pool_3x3(self, x: Tensor) -> Tensor:
        return F.max_pool2d(x, 3, 2, 1)

    def padded_conv2d(self, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        return F.conv2d(x, weight, None, stride, weight.shape[-1] // 2)

    def batch_norm(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.batch_norm(x, None, None, weight, bias, training=True)

    def value_and_grad(self, f: Function) -> Function:
        return lambda p: torch.func.grad_and_value(f)(p)[::-1]

    def gradient_and_hvp(self, f: Function, p: Arrays, v: Arrays) -> tuple[Tensor, Arrays, Arrays]:
        with torch.enable_grad():
            value = f(p)
            slope = torch.autograd.grad(value, [*p.values()], create_graph=True)
            curvature = torch.autograd.grad(slope, [*p.values()], [*v.values()])
        return value, dict(zip(p, slope, strict=True)), dict(zip(p, curvature, strict=True))

    def gelu_tanh(self, x: Tensor) -> Tensor:
        return F.gelu(x, approximate="tanh")

    def embed(self, table: Tensor, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, table)

    def layer_norm(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], weight, bias)

    def causal_attention(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = (a.transpose(1, 2) for a in (q, k, v))
        return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)

    def lstm_last(self, p: Arrays, xs: Tensor) -> Tensor:
        zero = xs.new_zeros(1, xs.shape[1], p["weight_hh"].shape[1])
        weights = [p[name] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
        return torch.lstm(xs, (zero, zero), weights, True, 1, 0.0, True, False, False)[1][0]

    def burgers_terms(self, net: Function, tx: Tensor) -> tuple[Tensor, ...]:
        tx = tx.detach().requires_grad_()
        u = net(tx)[:, 0]
        (first,) = torch.autograd.grad(u.sum(), tx, create_graph=True)
        (second,) = torch.autograd.grad(first[:, 1].sum(), tx, create_graph=True)
        return u, first[:, 0], first[:, 1], second[:, 1]

    def trajectory(self, advance: Function, y: Tensor, steps: int) -> Tensor:
        return torch.stack([y := advance(y) for _ in range(steps)])

    def objective(self, w: Workload) -> Objective:
        return lambda p, d: w.loss(self, p, d)

    def accelerate(self, step: Step, adam: torch.optim.Adam, inputs: list[Tensor]) -> Step:
        """A function that does what `step` does. `inputs` are the parameters and the batch."""
        return step

    def stepper(self, w: Workload) -> Run:
        p = {k: torch.tensor(v, device=self.device, requires_grad=True) for k, v in w.params.items()}
        d = {k: torch.tensor(v, device=self.device) for k, v in w.data.items()}
        adam = torch.optim.Adam(p.values(), lr=1e-3, fused=True, capturable=self.capturable)
        objective = self.objective(w)

        def plain_step() -> Tensor:
            if w.gradient:
                with torch.no_grad():
                    loss, grads = w.gradient(self, objective, p, d)
                for name, tensor in p.items():
                    tensor.grad = grads[name].contiguous()
            else:
                loss = objective(p, d)
                loss.backward()
            adam.step()
            adam.zero_grad()
            return loss.detach()

        step = self.accelerate(plain_step, adam, [*p.values(), *d.values()])

        def run(n: int) -> float:
            for _ in range(n):
                loss = step()
            # The copy queues behind the last update on the same stream, so it waits for the whole step.
            return float(loss)

        return run


class TorchCompile(Torch):
    """The loss and its gradient under torch.compile."""

    mode = "default"

    def objective(self, w: Workload) -> Objective:
        # Workloads share a process and this function's code, which would otherwise make later ones shape-generic.
        compiled: Objective = torch.compile(super().objective(w), mode=self.mode, dynamic=False)
        return compiled


class TorchReduceOverhead(TorchCompile):
    """torch.compile with a CUDA graph each for the forward and the backward pass."""

    mode = "reduce-overhead"

    def accelerate(self, step: Step, adam: torch.optim.Adam, inputs: list[Tensor]) -> Step:
        # Inputs that might move are copied into the graph's memory at every step.
        for tensor in inputs:
            torch._dynamo.mark_static_address(tensor)

        def marked_step() -> Tensor:
            torch.compiler.cudagraph_mark_step_begin()
            return step()

        return marked_step


class TorchGraph(Torch):
    """The whole step, Adam included, captured in one CUDA graph."""

    capturable = True

    def accelerate(self, step: Step, adam: torch.optim.Adam, inputs: list[Tensor]) -> Step:
        # Capturing is this peer's compiling, so it belongs to the first step.
        @functools.cache
        def capture() -> tuple[torch.cuda.CUDAGraph, Tensor]:
            self.rehearse(step, adam, inputs)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                loss = step()
            return graph, loss

        def replay() -> Tensor:
            graph, loss = capture()
            graph.replay()
            return loss

        return replay

    def rehearse(self, step: Step, adam: torch.optim.Adam, inputs: list[Tensor]) -> None:
        """Runs the lazy set-up that a capture must not contain, on a side stream, then undoes the training."""
        initial = [tensor.detach().clone() for tensor in inputs]
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                step()
        torch.cuda.synchronize()
        with torch.no_grad():
            for tensor, value in zip(inputs, initial, strict=True):
                tensor.copy_(value)
            for state in adam.state.values():
                for tensor in state.values():
                    tensor.zero_()
