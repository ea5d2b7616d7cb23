"""The workloads by name."""

from collections.abc import Callable

from peers.models import Workload, critic_mlp, lenet, lstm, mnist_mlp, neural_ode, pinn, tiny_mlp, transformer
from peers.variations import VARIATIONS

MAIN = (tiny_mlp, neural_ode, pinn, lstm, critic_mlp, mnist_mlp, lenet, transformer)
WORKLOADS: dict[str, Callable[[], Workload]] = {make.__name__: make for make in (*MAIN, *VARIATIONS)}
