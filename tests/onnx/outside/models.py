"""Checks real models against ONNX Runtime and PyTorch, and times them on one core, as a Markdown table.

Usage: models.py WEFT_ONNX_CASES WEFT FOLDER [NAME...], after export_models.py has filled the folder. The exit status is
1 if a result or a gradient is wrong, or an export is invalid.
"""

import os
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROUNDS = 5
TURN_SECONDS = 0.2


def peer_call(path, inputs):
    """A call with its buffers bound, which spares ONNX Runtime most of Python's cost."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(str(path), options)
    outputs, binding = session.run(None, inputs), session.io_binding()
    for name, x in inputs.items():
        binding.bind_cpu_input(name, x)
    for port, y in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(port.name, onnxruntime.OrtValue.ortvalue_from_numpy(y))
    return lambda: session.run_with_iobinding(binding), outputs


def peer_seconds(call):
    count = 1 + int(0.01 / timeit.timeit(call, number=1))
    turns = [timeit.timeit(call, number=count)]
    while sum(turns) < TURN_SECONDS:
        turns.append(timeit.timeit(call, number=count))
    return statistics.median(turns) / count


def own_seconds(weft, stem):
    command = [weft, "bench", f"{stem}.onnx", f"{stem}.inputs.npz", f"--seconds={TURN_SECONDS}"]
    return float(subprocess.check_output(command, text=True).split()[1]) / 1e6


def largest_error(found, expected):
    return max(np.abs(a - b).max() / np.abs(b).max() for a, b in zip(found, expected, strict=True))


def gradient_error(stem):
    """(how many tensors PyTorch has a gradient for, the largest error of one beside its norm)."""
    own, theirs = np.load(f"{stem}.slopes.npz"), dict(np.load(f"{stem}.gradients.npz"))
    # Some gradients are 0 but for rounding, as that of a key's bias is.
    floor = 1e-4 * max(map(np.linalg.norm, theirs.values()))
    return len(theirs), max(np.linalg.norm(own[name] - x) / (np.linalg.norm(x) + floor) for name, x in theirs.items())


def check(weft, stem):
    inputs = dict(np.load(f"{stem}.inputs.npz"))
    onnx.checker.check_model(onnx.load(f"{stem}.again", "protobuf"), full_check=True)
    (original, expected), (again, results_again) = (peer_call(f"{stem}.{end}", inputs) for end in ("onnx", "again"))
    error = max(largest_error(found, expected) for found in (np.load(f"{stem}.results.npz").values(), results_again))
    count, slope_error = gradient_error(stem)
    rounds = [(own_seconds(weft, stem), peer_seconds(original), peer_seconds(again)) for _ in range(ROUNDS)]
    own, peer, exported = map(min, zip(*rounds, strict=True))
    times = f"{own * 1e3:.4g} | {own / peer:.2f} | {exported / peer:.2f}"
    print(f"| `{stem.name}` | {times} | {error:.0e} | {slope_error:.0e} ({count}) |", flush=True)
    return error < 1e-3 and slope_error < 1e-2


def main():
    cases, weft, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    if not sys.argv[4:]:
        subprocess.run([cases, "models", folder], check=True)
    for refusal in folder.glob("*.refusal"):
        sys.exit(refusal.read_text())
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(
        "| Model | Weft, ms | Over ONNX Runtime | Exported again | Error | Of gradients (tensors) |\n"
        + "|---" * 6
        + "|"
    )
    stems = [folder / name for name in sys.argv[4:]] or [path.with_suffix("") for path in sorted(folder.glob("*.onnx"))]
    verdicts = [check(weft, stem) for stem in stems]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
