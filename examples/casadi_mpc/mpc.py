"""Plans a cart-pole's forces by IPOPT through the model that main.cpp exported, and through the same in symbols.

Usage: mpc.py FOLDER. The exit status is 1 unless both reach one optimum. It also times the Jacobian of each, as C.
"""

import subprocess
import sys
import time
import timeit
from pathlib import Path
from typing import Any

import casadi
import numpy as np

STEPS = 30


def built(source: Path) -> str:
    library = source.with_suffix(".so")
    start = time.perf_counter()
    subprocess.run(["gcc", "-O3", "-march=native", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    print(f"{source.name} builds in {time.perf_counter() - start:.1f} s.")
    return str(library)


def in_symbols(weights: Any) -> Any:
    x, u = casadi.MX.sym("x", 4), casadi.MX.sym("u")
    h = casadi.vertcat(x, u)
    for layer in range(4):
        h = casadi.DM(weights[f"{layer}.weight"]) @ h + weights[f"{layer}.bias"]
        h = casadi.tanh(h) if layer < 3 else h
    return casadi.Function("symbols", [x, u], [x + 0.05 * h])


def plan(model: Any) -> Any:
    problem = casadi.Opti()
    states, forces = problem.variable(4, STEPS + 1), problem.variable(1, STEPS)
    problem.subject_to(states[:, 0] == [0.5, 0.4, 0, 0])
    for step in range(STEPS):
        problem.subject_to(states[:, step + 1] == model(states[:, step], forces[step]))
    problem.subject_to(problem.bounded(-8, forces, 8))
    problem.minimize(casadi.sumsqr(states) + 10 * casadi.sumsqr(states[1, :]) + 0.01 * casadi.sumsqr(forces))
    problem.solver("ipopt", {"print_time": False}, {"print_level": 0, "sb": "yes"})
    start = time.perf_counter()
    solution = problem.solve()
    seconds, iterations = time.perf_counter() - start, solution.stats()["iter_count"]
    print(f"{model.name()}: a cost of {solution.value(problem.f):.9f}, in {iterations} steps and {seconds:.2f} s.")
    return solution.value(forces)


def microseconds(jacobian: Any) -> float:
    """CasADi makes many calls for one of Python's."""
    many = jacobian.map(200)
    inputs = [casadi.DM.ones(many.sparsity_in(index)) for index in range(many.n_in())]
    return min(timeit.repeat(lambda: many.call(inputs), number=5, repeat=9)) / 1000 * 1e6


def main() -> int:
    folder = Path(sys.argv[1]).resolve()
    model, symbols = casadi.external("model", built(folder / "model.c")), in_symbols(np.load(folder / "weights.npz"))
    difference = np.abs(plan(model) - plan(symbols)).max()
    print(f"The forces differ by at most {difference:.0e}.")

    generator = casadi.CodeGenerator("peer.c")
    generator.add(symbols.jacobian())
    peer = casadi.external("jac_symbols", built(Path(generator.generate(f"{folder}/"))))
    own, theirs = microseconds(model.jacobian()), microseconds(peer)
    print(f"The Jacobian takes {own:.1f} us, and {theirs:.1f} us as CasADi's own C: {theirs / own:.1f} times as long.")
    return int(not difference < 1e-6)


if __name__ == "__main__":
    sys.exit(main())
