"""Trains on 4 GB of mapped data, once whole and once killed and resumed, and reads the curves with TensorBoard.

Usage: check.py WEFT_LARGE_DATA
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

ROWS, FEATURES = 1 << 20, 1 << 10


def run(folder, name, is_killed=False):
    """The most megabytes of anonymous memory that it held."""
    process, most = subprocess.Popen([sys.argv[1], folder, name]), 0
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        most = max([most] + [int(line.split()[1]) / 1e3 for line in lines if line.startswith("RssAnon")])
        time.sleep(0.02)
        if is_killed and (folder / f"{name}.ckpt").exists():
            time.sleep(0.1)
            process.kill()
            process.wait()
    assert process.returncode == (-9 if is_killed else 0)
    return most


def curves(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {name: [(point.step, point.value) for point in events.Scalars(name)] for name in events.Tags()["scalars"]}


with tempfile.TemporaryDirectory() as name:
    folder, generator = Path(name), np.random.default_rng(0)
    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (ROWS, FEATURES))
    for block in np.split(x, 256):
        block[:] = generator.random(block.shape, np.float32) - 0.5
    np.save(folder / "y.npy", x[:, :1] + np.abs(x[:, 1:2]))
    most = max(run(folder, "whole"), run(folder, "broken", True), run(folder, "broken"))
    whole, resumed = np.load(folder / "whole.npz"), np.load(folder / "broken.npz")
    assert all(np.array_equal(whole[key], resumed[key]) for key in whole)
    shown = curves(folder / "whole")
    assert shown == curves(folder / "broken") and len(shown["loss"]) == 2 and most < 300
    print(f"It held {most:.0f} MB, and resumed bit for bit. TensorBoard reads {len(shown['step_loss'])} steps, and:")
    print(shown["loss"])
