"""Compares the functions that cases.cpp exported with the same in CasADi's symbols, in each mix of derivative modes.

Usage: derivatives.py FOLDER
"""

import itertools
import subprocess
import sys
from pathlib import Path

import casadi
import numpy as np


def looped(x):
    y = x
    for _ in range(5):
        y = casadi.cos(y) * x
    return [casadi.solve(casadi.SX.eye(2) + y @ x.T, y)]


def banded(x):
    return [x[1:] * casadi.exp(x[:-1])]


def matrices(a, x, _):
    return [casadi.sin(a) * casadi.repmat(x.T, 2, 1), casadi.sumsqr(a @ x)]


def on_one_vector(f):
    x = casadi.MX.sym("x", f.numel_in())
    parts = casadi.vertsplit(x, [0, *np.cumsum([f.numel_in(index) for index in range(f.n_in())]).tolist()])
    return x, casadi.veccat(*f.call([casadi.reshape(part, f.size_in(index)) for index, part in enumerate(parts)]))


def derivatives(f):
    x, y = on_one_vector(f)
    modes = (
        lambda z: casadi.vec(casadi.jacobian(z, x)),
        lambda z: casadi.jtimes(z, x, casadi.cos(x)),
        lambda z: casadi.gradient(casadi.sumsqr(z), x),
    )
    found = [y, *(mode(y) for mode in modes), *(outer(inner(y)) for outer, inner in itertools.product(modes, modes))]
    values = casadi.Function("all", [x], found)(np.linspace(0.1, 1, x.numel()))
    return values, casadi.jacobian_sparsity(y, x), casadi.hessian(casadi.sum1(y), x)[0].sparsity()


for name, symbols in ("matrices", matrices), ("banded", banded), ("single", banded), ("looped", looped):
    stem = Path(sys.argv[1]).resolve() / name
    flags = "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1", "-shared", "-fPIC"
    subprocess.run(["gcc", *flags, f"{stem}.c", "-o", f"{stem}.so", "-lm"], check=True)
    own = casadi.external(name, f"{stem}.so")
    inputs = [casadi.SX.sym("x", own.sparsity_in(index)) for index in range(own.n_in())]
    (found, *patterns), (expected, *exact) = map(derivatives, (own, casadi.Function("peer", inputs, symbols(*inputs))))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a.full(), b.full(), *2 * [1e-5 if name == "single" else 1e-11])
    counts = [pattern.nnz() for pattern in (*patterns, *exact)]
    assert counts[:2] == counts[2:], counts
    print(f"{name} agrees, with {counts[0]} entries in its Jacobian and {counts[1]} in its Hessian.")
