"""The arm of programs/arm.hpp in CasADi's scalar expressions, compiled from the C that CasADi generates."""

import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import casadi
from casadi import DM, SX

from peers import arm


def matrix(rows: list[Any]) -> SX:
    return casadi.vertcat(*(casadi.horzcat(*row) if isinstance(row, list) else row for row in rows))


def torques(fields: Sequence[Any], q: SX, qd: SX, qdd: SX) -> SX:
    constants = [[DM(link) for link in field] for field in fields]
    return matrix(arm.torques(casadi, matrix, constants, q, qd, qdd))


def torque_jacobian(fields: Sequence[Any], q: SX, qd: SX, qdd: SX) -> SX:
    return casadi.jacobian(torques(fields, q, qd, qdd), q)


PROGRAMS: dict[str, Callable[..., SX]] = {"arm_dynamics": torques, "arm_jacobian": torque_jacobian}


def build(name: str, inputs: Sequence[Any], library: Path) -> None:
    """Compiles `f(q, qd, qdd)`. The arm is a constant of the code, as it is of Weft's Executable."""
    joints = [SX.sym(symbol, arm.LINKS) for symbol in ("q", "qd", "qdd")]
    result = PROGRAMS[name](inputs[: -len(joints)], *joints)
    generator = casadi.CodeGenerator(name)
    # CasADi stores a matrix by columns, and the harness reads it by rows.
    generator.add(casadi.Function("f", joints, [casadi.densify(result.T)], {"cse": True}))
    source = generator.generate(f"{library.parent}/")
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
