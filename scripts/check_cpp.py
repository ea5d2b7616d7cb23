"""Run clang-tidy on the C++ files that the build compiles, with the build's own flags, on all cores.

Files come from the compile database, so an optional component that was not configured is passed over.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Compilation = dict[str, str]  # an entry of compile_commands.json


def tidy_command(compilation: Compilation) -> list[str]:
    words = shlex.split(compilation["command"])
    # Clang refuses GCC's options for scheduling and for unique symbols.
    flags = [flag for flag in words[1 : words.index("-o")] if not flag.startswith(("-fsched", "-fno-gnu"))]
    return ["clang-tidy-19", "--quiet", compilation["file"], "--", *flags]


def compiler_command(compilation: Compilation) -> list[str]:
    """Without generating code, which would take twice as long."""
    words = shlex.split(compilation["command"])
    return [*words[: words.index("-o")], "-fsyntax-only", compilation["file"]]


def sources_of(compilation: Compilation) -> list[Path]:
    """The file itself, or those that it joins: see cmake/by_folder.cmake."""
    file = Path(compilation["file"])
    if file.parent.name != "Unity":
        return [file]
    return [Path(name) for name in re.findall(r'#include "(.*)"', file.read_text(encoding="utf-8"))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("paths", type=Path, nargs="+", help="the files or folders to check")
    parser.add_argument("--types", action="store_true", help="run only the compiler's own checks, and not clang-tidy")
    args = parser.parse_args()

    build = args.build.resolve()
    database: list[Compilation] = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    chosen = {
        compilation["file"]: compilation
        for compilation in database
        for source in sources_of(compilation)
        if any(source.resolve().is_relative_to(path.resolve()) for path in args.paths)
    }
    if not chosen:
        parser.error("the build compiles no file under those paths")

    def passes(compilation: Compilation) -> bool:
        command = compiler_command(compilation) if args.types else tidy_command(compilation)
        result = subprocess.run(command, cwd=compilation["directory"], capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(passes, chosen.values()))
    print(f"{'Types' if args.types else 'clang-tidy'}: {clean} of {len(chosen)} compilations are clean.")
    return int(clean < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
