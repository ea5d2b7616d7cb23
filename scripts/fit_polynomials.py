"""Prints src/codegen/maths/polynomials.hpp. Run it with a Python that has mpmath, and format the result.

Each polynomial interpolates its function at Chebyshev nodes, with the fewest terms that keep the error under a quarter
of the type's epsilon.
"""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

from mpmath import mp


class Fit(NamedTuple):
    name: str
    comment: str
    function: Callable[[Any], Any]
    interval: tuple[float, float]


def scaled_erfc(t: Any) -> Any:
    x = 2 * (1 + t) / (1 - t)
    return (x + 2) * mp.exp(x * x) * mp.erfc(x)


def odd_remainder(function: Callable[[Any], Any], power: int) -> Callable[[Any], Any]:
    """The p for which function(x) = x + x^power p(x^2)."""
    return lambda z: (function(mp.sqrt(z)) - mp.sqrt(z)) / mp.sqrt(z) ** power


FITS = [
    Fit("kAtan", "atan(x) = x + x^3 p(x^2), for |x| <= 1.", odd_remainder(mp.atan, 3), (1e-20, 1)),
    Fit("kErf", "erf(x) = x + x p(x^2), for |x| <= 1.", odd_remainder(mp.erf, 1), (1e-20, 1)),
    Fit("kErfc", "erfc(x) = exp(-x^2) p((x - 2) / (x + 2)) / (x + 2), for 0 <= x <= 28.", scaled_erfc, (-1, 26 / 30)),
]


def coefficients(fit: Fit, digits: int) -> list[float]:
    for terms in count(2):
        polynomial, error = mp.chebyfit(fit.function, fit.interval, terms, error=True)
        if error < 2.0 ** -(digits + 1):
            break
    return [float(coefficient) for coefficient in polynomial]


def main() -> None:
    mp.dps = 80
    print("#pragma once\n\n// Written by scripts/fit_polynomials.py. The highest power comes first.\n")
    print("#include <array>\n\nnamespace weft::detail {\n\ntemplate <class T>\nstruct Polynomials;\n")
    for name, digits, style in (("float", 24, "{:.9g}F"), ("double", 53, "{!r}")):
        print(f"template <>\nstruct Polynomials<{name}> {{")
        for fit in FITS:
            numbers = ", ".join(style.format(number) for number in coefficients(fit, digits))
            print(f"/// {fit.comment}\nstatic constexpr std::array {fit.name}{{{numbers}}};")
        print("};\n")
    print("}  // namespace weft::detail")


if __name__ == "__main__":
    main()
