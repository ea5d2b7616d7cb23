"""Write each workload's parameters and batch to DIR/NAME.safetensors, under the keys param.* and data.*."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from safetensors.numpy import save_file

from peers.models import Workload
from peers.workloads import WORKLOADS


def save(w: Workload, path: Path) -> None:
    save_file({f"param.{k}": v for k, v in w.params.items()} | {f"data.{k}": v for k, v in w.data.items()}, path)


def export(folder: Path, names: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        save(WORKLOADS[name](), folder / f"{name}.safetensors")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m peers.export", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    export(parser.parse_args().folder, WORKLOADS)
