"""Check the includes of the library.

They point one way through the folders, public headers need no other library, and only src/platform sees the system.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = ROOT / "include" / "weft"
PRIVATE = ROOT / "src"

# What each folder, under both src/ and include/weft/, builds on. It may also include whatever those may.
BUILDS_ON: dict[str, tuple[str, ...]] = {
    "platform": (),
    "core": ("platform",),
    "ir": ("core",),
    "codegen": ("ir",),
    "compiler": ("codegen",),
    "backend": ("compiler",),
    "tensor": ("backend",),
    "ops": ("tensor",),
    "tree": ("ops",),
    "transform": ("tree",),
    "runtime": ("transform",),
    "select": ("runtime",),
    "linalg": ("select",),
    "fft": ("linalg",),
    "typed": ("nn",),
    "nn": ("linalg",),
    "optim": ("runtime",),
    "sparse": ("linalg",),
    "solver": ("sparse",),
    "ode": ("solver",),
    "io": ("tree",),
    "data": ("tree",),
    "train": ("fft", "typed", "nn", "optim", "ode", "io", "data"),
    "distributed": ("typed", "nn", "optim", "ode", "io", "data"),
    "interop": ("train",),
    "portable": ("linalg",),
    "onnx": ("fft", "nn", "io", "portable"),
    "export": ("portable", "sparse", "io"),
    ".": ("train", "distributed", "onnx", "export"),  # the headers that gather others, such as weft.hpp
    "command": (".",),
}
# A user who includes a bridge to another library has that library.
BRIDGES = PUBLIC / "interop"
# Every folder throws weft::Error, and this header includes nothing else of Weft.
# Nor does the C API's.
FREE_HEADERS = (PUBLIC / "core" / "error.hpp", PUBLIC / "weft.h")

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
STANDARD_HEADER = re.compile(r"[a-z_]+")
# Weft's dependencies, and the compiler's intrinsics. Any other header that is not standard C++ is the system's.
LIBRARY_HEADER = re.compile(
    r"(aarch64|CL|CLI|dlpack|Eigen|fmt|hwy|nlohmann|protozero|xbyak)/.*"  # aarch64/ is VIXL's
    r"|(backtrace|clblast|cublas_v2|cuda|cudnn|mpi|nccl|nvrtc|xmmintrin|zip|zlib)\.h"
)


def folder_of(path: Path) -> str:
    parts = path.relative_to(PUBLIC if path.is_relative_to(PUBLIC) else PRIVATE).parts
    return parts[0] if len(parts) > 1 else "."


def reachable(folder: str) -> set[str]:
    return {folder}.union(*map(reachable, BUILDS_ON[folder]))


def find_header(name: str, includer: Path) -> Path | None:
    """The project's file that an include names, or None if it belongs to another library."""
    candidates = ((base / name).resolve() for base in (includer.parent, PUBLIC.parent, PRIVATE))
    return next((path for path in candidates if path.is_file()), None)


def includes(path: Path) -> Iterator[tuple[int, str]]:
    """The number of each line that includes a header, and that header's name."""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if match := INCLUDE.match(line):
            yield number, match[1]


def brings_system_header(name: str, includer: Path) -> bool:
    """Whether an include names a header of the system, or one of src/platform that leads to such a header."""
    header = find_header(name, includer)
    if header is None:
        return not (STANDARD_HEADER.fullmatch(name) or LIBRARY_HEADER.fullmatch(name))
    in_platform = header.is_relative_to(PRIVATE / "platform")
    return in_platform and any(brings_system_header(inner, header) for _, inner in includes(header))


def objection(includer: Path, name: str) -> str | None:
    is_public = includer.is_relative_to(PUBLIC)
    header = find_header(name, includer)
    if folder_of(includer) != "platform" and brings_system_header(name, includer):
        return "only src/platform may see the system's headers. A new dependency belongs in LIBRARY_HEADER"
    if header is None:
        if is_public and not includer.is_relative_to(BRIDGES) and not STANDARD_HEADER.fullmatch(name):
            return "a public header may include only Weft and the C++ standard library"
    elif not header.is_relative_to(PUBLIC) and (is_public or not header.is_relative_to(PRIVATE)):
        return "it is neither public nor in src/" if not is_public else "it is not installed"
    elif header not in FREE_HEADERS and folder_of(header) not in (allowed := reachable(folder_of(includer))):
        return f"{folder_of(includer)} may include only {', '.join(name for name in BUILDS_ON if name in allowed)}"
    return None


def faults(path: Path) -> Iterator[str]:
    shown = path.relative_to(ROOT)
    if folder_of(path) not in BUILDS_ON:
        yield f"{shown}: its folder has no place in the order. Add it to {Path(__file__).name}."
        return
    for number, name in includes(path):
        if reason := objection(path, name):
            yield f"{shown}:{number}: cannot include {name}: {reason}."


def main() -> int:
    paths = sorted(path for base in (PUBLIC, PRIVATE) for path in base.rglob("*.[ch]pp"))
    found = [fault for path in paths for fault in faults(path)]
    print("\n".join(found) or f"The includes of {len(paths)} files are in order.")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
