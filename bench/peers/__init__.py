"""The benchmark's workloads, and PyTorch and JAX as peers on them."""
