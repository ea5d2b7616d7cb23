"""Times work whose cost must not grow faster than it needs to, on one core, as a Markdown table.

Usage: scaling.py WEFT_BENCH_SCALING [TASK...]
"""

import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

LENGTHS = (512, 2048, 6000, 8192)
TASKS = {
    **dict.fromkeys(("attention", "attention_gradient", "causal", "causal_gradient"), LENGTHS),
    **dict.fromkeys(("descent", "lazy_adam"), (10_000, 1_000_000)),
    "shuffle": (16_000_000,),
    **dict.fromkeys(("resize_nearest", "resize_linear"), (1080,)),
}


def attention(length: int, is_causal: bool, wants_gradient: bool) -> Callable[[], Any]:
    inputs = [torch.randn(1, 2, length, 32, requires_grad=wants_gradient) for _ in range(3)]

    def call() -> Any:
        y = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=is_causal)
        return torch.autograd.grad(y.square().sum(), inputs) if wants_gradient else y

    return call


def embedding(rows: int, rule: Any) -> Callable[[], Any]:
    table, head = torch.nn.Embedding(rows, 32, sparse=True), torch.nn.Linear(32, 1).requires_grad_(False)
    optimiser = rule(table.parameters())

    def call() -> None:
        optimiser.zero_grad()
        (head(table(torch.randint(rows, (256,)))) - 1).square().mean().backward()
        optimiser.step()

    return call


def peers(task: str, size: int) -> list[Callable[[], Any]]:
    if task.startswith(("attention", "causal")):
        return [attention(size, task.startswith("causal"), task.endswith("gradient"))]
    if task in ("descent", "lazy_adam"):
        return [embedding(size, torch.optim.SGD if task == "descent" else torch.optim.SparseAdam)]
    if task == "shuffle":
        return [lambda: torch.randperm(size), lambda: np.random.default_rng(0).permutation(size)]
    frame = torch.randint(256, (1, 3, size, size * 16 // 9), dtype=torch.uint8)
    return [lambda: torch.nn.functional.interpolate(frame, 224, mode="bilinear" if "linear" in task else "nearest")]


def best_seconds(call: Callable[[], Any]) -> float:
    count = 1 + int(0.05 / timeit.timeit(call, number=1))
    return min(timeit.repeat(call, number=count, repeat=3)) / count


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    print("| Task | Size | Weft, ms | Over the best peer | Weft's peak, MB |\n" + "|---" * 5 + "|")
    for task in sys.argv[2:] or TASKS:
        for size in TASKS[task]:
            own, peak = map(float, subprocess.check_output([sys.argv[1], task, str(size)], text=True).split())
            ratio = own / min(map(best_seconds, peers(task, size)))
            print(f"| `{task}` | {size:,} | {own * 1e3:.3g} | {ratio:.2f} | {peak / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    main()
