"""The peers of the simulations in programs/. `weft_bench_programs --peers=COMMAND` runs it, and gives it a folder.

The requests are those of worker.py. The first for a program reads NAME.inputs.npz in the folder. For CasADi it leaves
NAME.so there, which the harness calls itself. For JAX it leaves NAME.results.npz, and later requests time calls.
"""

import sys
from pathlib import Path

import jax
import numpy as np

from peers import casadi_programs, jax_programs
from peers.isa import limit_jax
from peers.models import Run
from peers.serve import serve


def start(name: str) -> Run:
    stem = Path(sys.argv[1], name)
    with np.load(stem.with_suffix(".inputs.npz")) as archive:
        inputs = [archive[key] for key in sorted(archive, key=int)]
    if name in casadi_programs.PROGRAMS:
        casadi_programs.build(name, inputs, stem.with_suffix(".so"))
        return lambda calls: sys.exit(f"{name} is called from C++.")

    program, arguments = jax.jit(jax_programs.PROGRAMS[name]), jax.device_put(inputs)
    np.savez(stem.with_suffix(".results.npz"), *jax.tree.leaves(program(*arguments)))

    def run(calls: int) -> float:
        for _ in range(calls):
            results = program(*arguments)
        jax.block_until_ready(results)
        return 0

    return run


if __name__ == "__main__":
    limit_jax()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    # On one core, handing each call to another thread would only add to its time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    serve(start)
