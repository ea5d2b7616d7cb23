"""The peers by name. Nothing here imports a framework, so the driver stays light and one broken peer stops no other."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Peer:
    backend: str  # "module:class"
    default_on: tuple[str, ...]  # the devices on which it runs unless peers are named
    unsupported: tuple[str, ...] = ()


# torch.compile has no double backward, and it unrolls loops. On the CPU it is slower than the other peers.
BEYOND_TORCH_COMPILE = ("pinn", "neural_ode", "lstm", "pinn_f64", "neural_ode_f64", "per_sample", "hessian_vector")

PEERS = {
    "torch": Peer("peers.torch_backends:Torch", ("cpu", "cuda")),
    "torch-compile": Peer("peers.torch_backends:TorchCompile", ("cuda",), BEYOND_TORCH_COMPILE),
    "torch-reduce-overhead": Peer("peers.torch_backends:TorchReduceOverhead", ("cuda",), BEYOND_TORCH_COMPILE),
    "torch-graph": Peer("peers.torch_backends:TorchGraph", ("cuda",)),
    "jax": Peer("peers.jax_backends:Jax", ("cpu", "cuda")),
    "jax-loop": Peer("peers.jax_backends:JaxLoop", ("cpu", "cuda")),
}
