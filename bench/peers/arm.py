"""The recursive Newton-Euler dynamics of programs/arm.hpp, written once for JAX's arrays and CasADi's matrices."""

from collections.abc import Callable, Sequence
from typing import Any

LINKS, GRAVITY = 7, 9.81


def torques(library: Any, array: Callable[..., Any], arm: Sequence[Any], q: Any, qd: Any, qdd: Any) -> list[Any]:
    """`library` has `cos`, `sin` and `cross`, and `array` makes a vector or a matrix from a list."""
    frame, offset, centre, inertia, mass = arm
    cross, zero, z = library.cross, array([0.0, 0.0, 0.0]), array([0.0, 0.0, 1.0])
    rotations, forces, moments, result = [], [], [], []

    w, dw, a = zero, zero, GRAVITY * z
    for i in range(LINKS):
        cosine, sine = library.cos(q[i]), library.sin(q[i])
        rotations.append(frame[i] @ array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]))
        to_link, p, c = rotations[i].T, offset[i], centre[i]
        a = to_link @ (a + cross(dw, p) + cross(w, cross(w, p)))
        w = to_link @ w + qd[i] * z
        dw = to_link @ dw + cross(w, qd[i] * z) + qdd[i] * z
        forces.append(mass[i] * (a + cross(dw, c) + cross(w, cross(w, c))))
        moments.append(inertia[i] @ dw + cross(w, inertia[i] @ w) + cross(c, forces[i]))

    f, n = zero, zero
    for i in reversed(range(LINKS)):
        n = n + moments[i]
        result.append(n[2])
        f = rotations[i] @ (f + forces[i])
        n = rotations[i] @ n + cross(offset[i], f)
    return result[::-1]
