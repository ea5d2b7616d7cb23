"""Limits the peers to AVX2 where WEFT_ISA limits Weft to it, so that all run as on a processor without AVX-512."""

import ctypes
import importlib.util
import os
import subprocess
from pathlib import Path

# YNNPACK's function that detects the processor's features, and the static variable in which it keeps them.
YNNPACK_DETECT = "_ZN3ynn24get_supported_arch_flagsEv"
YNNPACK_FEATURES = "_ZZN3ynn24get_supported_arch_flagsEvE5flags"
YNNPACK_UP_TO_AVX2 = 0x7F  # SSE2, SSSE3, SSE4.1, AVX, F16C, AVX2 and FMA3


def limit_torch() -> None:
    """Call it before PyTorch computes anything."""
    if os.environ.get("WEFT_ISA") == "avx2":
        os.environ.update(ATEN_CPU_CAPABILITY="avx2", MKL_ENABLE_INSTRUCTIONS="AVX2", ONEDNN_MAX_CPU_ISA="AVX2")


def limit_jax() -> None:
    """Call it before JAX computes anything."""
    if os.environ.get("WEFT_ISA") == "avx2":
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_max_isa=AVX2"
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
        limit_ynnpack()


def limit_ynnpack() -> None:
    """XLA gives products and reductions to YNNPACK, which ignores XLA's flag and has no setting of its own.

    Turning it off would time other algorithms than an AVX2 machine runs. So this clears the later features in
    YNNPACK's record of the processor, in this process's memory. jaxlib does not export the record, but `nm` lists it.
    """
    jaxlib = importlib.util.find_spec("jaxlib")
    assert jaxlib is not None and jaxlib.origin is not None
    path = Path(jaxlib.origin).with_name("libjax_common.so")
    symbols = subprocess.check_output(["nm", "--no-sort", path], text=True).splitlines()
    offsets = {
        line.split()[-1]: line.split()[0] for line in symbols if line.endswith((YNNPACK_DETECT, YNNPACK_FEATURES))
    }
    if len(offsets) != 2:
        raise SystemExit(f"JAX cannot be limited to AVX2: {path} lacks the symbols that {__file__} looks for.")
    # A library's handle points to its link_map, whose first field is the address at which it was loaded.
    base = ctypes.c_size_t.from_address(ctypes.CDLL(str(path))._handle).value
    ctypes.CFUNCTYPE(ctypes.c_uint64)(base + int(offsets[YNNPACK_DETECT], 16))()
    ctypes.c_uint64.from_address(base + int(offsets[YNNPACK_FEATURES], 16)).value &= YNNPACK_UP_TO_AVX2
