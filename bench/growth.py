#!/usr/bin/env python3
"""Measure how a step's memory compares with PyTorch's, and how time and memory grow with the batch and the steps.

Memory is the peak of the resident set during training, less what the process held before its first step.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from contest import Entry
from peers.export import save
from peers.workloads import MAIN, WORKLOADS
from worker import Worker

FACTOR = 10
# The data that have time as their first axis, and the batch as their second.
SEQUENCES = {"lstm": "x", "neural_ode": "path"}


def start(command: list[str], workload: str) -> tuple[Entry, float]:
    """Takes the first steps, and also returns the megabytes that they needed."""
    entry = Entry(command[0], workload, Worker(command, timeout=180))
    entry.worker.train(workload, 0)
    before = entry.worker.restart_peak_bytes()
    entry.warm_up()
    return entry, (entry.worker.peak_bytes() - before) / 1e6


def start_weft(weft: Path, workload: str, batch: int = 1, steps: int = 1) -> tuple[Entry, float]:
    w = WORKLOADS[workload]()
    for key, array in w.data.items():
        repeats = [steps, batch] if SEQUENCES.get(workload) == key else [batch]
        w.data[key] = np.tile(array, repeats + [1] * (array.ndim - len(repeats)))
    with tempfile.TemporaryDirectory() as folder:
        save(w, Path(folder, f"{workload}.safetensors"))
        return start([str(weft), f"--data={folder}", "--serve", workload], workload)


def compare(weft: Path, workload: str, scaled: str) -> str:
    small, small_megabytes = start_weft(weft, workload)
    large, large_megabytes = start_weft(weft, workload, **{scaled: FACTOR})
    for entry in (small, large):
        entry.calibrate(0.1)
    for entry in (small, large) * 9:
        entry.take_turn()
    for entry in (small, large):
        entry.worker.stop()
    time = statistics.median(a / b for a, b in zip(large.step_seconds, small.step_seconds, strict=True))
    memory = f"{small_megabytes:.1f} MB to {large_megabytes:.1f} MB, {large_megabytes / small_megabytes:.1f}x"
    return f"{workload:<12} {FACTOR} times the {scaled}: time {time:.1f}x, memory {memory}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default=Path(__file__).parent.parent / "build/bench/weft_bench")
    weft = parser.parse_args().weft.resolve()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    torch = [sys.executable, "-m", "peers.serve", "torch"]
    for name, (entry, megabytes) in (
        ("Weft", start_weft(weft, "transformer")),
        ("PyTorch", start(torch, "transformer")),
    ):
        entry.worker.stop()
        print(f"transformer  {name}: {megabytes:.1f} MB", flush=True)
    for workload in (make.__name__ for make in MAIN):
        for scaled in ("batch", "steps") if workload in SEQUENCES else ("batch",):
            print(compare(weft, workload, scaled), flush=True)


if __name__ == "__main__":
    main()
