"""Runs ONNX's own operator tests on Weft and on ONNX Runtime, and Weft's exports on ONNX Runtime.

Usage: operators.py WEFT_ONNX_CASES FOLDER. The exit status is 1 if any result is wrong, if an export is invalid, or if
Weft passes no more tests than ONNX Runtime.
"""

import re
import shutil
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import safetensors
from onnx.backend.test.case.node import collect_testcases
from safetensors.numpy import save_file

DTYPES = {"BOOL": bool, "BF16": ml_dtypes.bfloat16, "C64": np.complex64} | {
    f"{kind.upper()}{8 * size}": f"{kind}{size}" for kind in "iuf" for size in (1, 2, 4, 8)
}


def read(path):
    if not path.exists():
        return None
    tensors = sorted(safetensors.deserialize(path.read_bytes()), key=lambda pair: int(pair[0]))
    return [np.frombuffer(x["data"], DTYPES[x["dtype"]]).reshape(x["shape"]) for _, x in tensors]


def as_array(x):
    return onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)


def agree(found, expected, rtol, atol):
    def is_close(a, b):
        if a.shape != b.shape or a.dtype != b.dtype:
            return False
        if b.dtype.kind in "iubOU":
            return np.array_equal(a, b)
        # The tolerance of ONNX's own runner, for bfloat16 too.
        least = 2**-6 if b.dtype == ml_dtypes.bfloat16 else 0
        return np.allclose(a.astype(complex), b.astype(complex), max(rtol, least), atol, equal_nan=True)

    return len(found) == len(expected) and all(map(is_close, found, expected))


def run_peer(path, inputs):
    """Its results, or its error."""
    try:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(path.read_bytes(), options)
        return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})
    except Exception as error:
        return str(error)


def export_faults(path, inputs, expected, rtol, atol, tally):
    try:
        onnx.checker.check_model(onnx.load(path, "protobuf"), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return [f"{path.name} is invalid: {str(error)[:300]}"]
    found = run_peer(path, inputs)
    if isinstance(found, str):
        # It lacks kernels for many dtypes, and NumPy's bfloat16.
        lacks_kernel = "NOT_IMPLEMENTED" in found or any(x.dtype == ml_dtypes.bfloat16 for x in [*inputs, *expected])
        tally["beyond ONNX Runtime's kernels"] += lacks_kernel
        return [] if lacks_kernel else [f"{path.name} fails in ONNX Runtime: {found[:300]}"]
    tally["run by ONNX Runtime"] += 1
    return [] if agree(found, expected, rtol, atol) else [f"{path.name} is wrong in ONNX Runtime"]


def is_plain(case):
    graph = case.model.graph
    is_random = "Bernoulli" in {node.op_type for node in graph.node} or re.search(
        "training_dropout(?!_zero)", case.name
    )
    are_tensors = all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output])
    return are_tensors and not is_random and "_expanded" not in case.name


def check_standard_cases(weft, folder):
    cases = [case for case in collect_testcases(None) if is_plain(case)]
    for case in cases:
        onnx.save(case.model, folder / f"{case.name}.onnx")
        inputs = {str(index): as_array(x).copy() for index, x in enumerate(case.data_sets[0][0])}
        if all(any(x.dtype == dtype for dtype in DTYPES.values() if dtype != "f1") for x in inputs.values()):
            save_file(inputs, folder / f"{case.name}.in.safetensors")
    subprocess.run([weft, "run", folder], check=True)

    faults, tally, refusals = [], Counter(), Counter()
    for case in cases:
        stem = folder / case.name
        inputs, expected = ([*map(as_array, arrays)] for arrays in case.data_sets[0])
        peer = run_peer(stem.with_suffix(".onnx"), inputs)
        peer_passes = not isinstance(peer, str) and agree(peer, expected, case.rtol, case.atol)
        tally["passed by ONNX Runtime"] += peer_passes
        if stem.with_suffix(".refusal").exists():
            lines = stem.with_suffix(".refusal").read_text().splitlines()
            refusals[lines[1].split(":")[0].strip() if len(lines) > 1 else lines[0]] += 1
            continue
        results = {way: read(stem.with_suffix(f".{way}.safetensors")) for way in ("eager", "jit", "back")}
        # Where a term of a Fourier transform should be 0, the tests allow less than the rounding of the largest.
        rounding = max([case.atol] + [1e-6 * np.abs(x).max() for x in expected if case.name.startswith("test_dft")])
        wrong = [way for way, found in results.items() if found and not agree(found, expected, case.rtol, rounding)]
        faults += [f"{case.name} is wrong: {way}" for way in wrong]
        is_exact = agree(results["eager"], expected, case.rtol, case.atol)
        tally["passed by Weft" if is_exact else "beyond the tolerance"] += 1
        tally["traced"] += results["jit"] is not None
        if results["back"] and peer_passes:
            faults += export_faults(stem.with_suffix(".again"), inputs, expected, case.rtol, case.atol, tally)
    print(f"{len(cases)} of ONNX's tests: {dict(tally)}")
    print("".join(f"  {count} refused: {reason}\n" for reason, count in refusals.most_common()), end="")
    return faults + ["Weft passes too few"] * (tally["passed by Weft"] <= tally["passed by ONNX Runtime"])


def check_exports(weft, folder):
    subprocess.run([weft, "write", folder], check=True)
    faults, tally = [], Counter()
    for path in sorted(folder.glob("*.onnx")):
        inputs, expected = (read(path.with_suffix(f".{part}.safetensors")) for part in ("in", "expected"))
        faults += export_faults(path, inputs, expected, 1e-3, 1e-4, tally)
    print(f"Weft's ops, layers and random programs, with their gradients: {dict(tally)}")
    return faults


def main():
    warnings.simplefilter("ignore")
    weft, root = sys.argv[1], Path(sys.argv[2])
    shutil.rmtree(root, ignore_errors=True)
    faults = []
    for check in check_standard_cases, check_exports:
        (root / check.__name__).mkdir(parents=True)
        faults += check(weft, root / check.__name__)
    print("\n".join(faults) or "Nothing is wrong.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
