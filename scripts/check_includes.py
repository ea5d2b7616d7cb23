"""Check that includes point one way through the folders, and that public headers need no other library."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = ROOT / "include" / "weft"
PRIVATE = ROOT / "src"

# What each folder, under both src/ and include/weft/, builds on. It may also include whatever those may.
BUILDS_ON: dict[str, tuple[str, ...]] = {
    "core": (),
    "ir": ("core",),
    "codegen": ("ir",),
    "compiler": ("codegen",),
    "backend": ("compiler",),
    "tensor": ("backend",),
    "ops": ("tensor",),
    "tree": ("ops",),
    "transform": ("tree",),
    "runtime": ("transform",),
    "linalg": ("runtime",),
    "typed": ("nn",),
    "nn": ("linalg",),
    "optim": ("runtime",),
    "ode": ("runtime",),
    "io": ("tree",),
    "data": ("tree",),
    "train": ("linalg", "typed", "nn", "optim", "ode", "io", "data"),
    "distributed": ("typed", "nn", "optim", "ode", "io", "data"),
    "interop": ("train",),
    ".": ("train", "distributed"),  # the headers that gather others, such as weft.hpp
}
# A user who includes a bridge to another library has that library.
BRIDGES = PUBLIC / "interop"

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
STANDARD_HEADER = re.compile(r"[a-z_]+")


def folder_of(path: Path) -> str:
    parts = path.relative_to(PUBLIC if path.is_relative_to(PUBLIC) else PRIVATE).parts
    return parts[0] if len(parts) > 1 else "."


def reachable(folder: str) -> set[str]:
    return {folder}.union(*map(reachable, BUILDS_ON[folder]))


def find_header(name: str, includer: Path) -> Path | None:
    """The project's file that an include names, or None if it belongs to another library."""
    candidates = ((base / name).resolve() for base in (includer.parent, PUBLIC.parent, PRIVATE))
    return next((path for path in candidates if path.is_file()), None)


def objection(includer: Path, name: str) -> str | None:
    is_public = includer.is_relative_to(PUBLIC)
    header = find_header(name, includer)
    if header is None:
        if is_public and not includer.is_relative_to(BRIDGES) and not STANDARD_HEADER.fullmatch(name):
            return "a public header may include only Weft and the C++ standard library"
    elif not header.is_relative_to(PUBLIC) and (is_public or not header.is_relative_to(PRIVATE)):
        return "it is neither public nor in src/" if not is_public else "it is not installed"
    elif folder_of(header) not in (allowed := reachable(folder_of(includer))):
        return f"{folder_of(includer)} may include only {', '.join(name for name in BUILDS_ON if name in allowed)}"
    return None


def faults(path: Path) -> Iterator[str]:
    shown = path.relative_to(ROOT)
    if folder_of(path) not in BUILDS_ON:
        yield f"{shown}: its folder has no place in the order. Add it to {Path(__file__).name}."
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if (match := INCLUDE.match(line)) and (reason := objection(path, match[1])):
            yield f"{shown}:{number}: cannot include {match[1]}: {reason}."


def main() -> int:
    paths = sorted(path for base in (PUBLIC, PRIVATE) for path in base.rglob("*.[ch]pp"))
    found = [fault for path in paths for fault in faults(path)]
    print("\n".join(found) or f"The includes of {len(paths)} files are in order.")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
