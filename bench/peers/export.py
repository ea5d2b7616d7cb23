"""Write each workload's parameters and batch to DIR/NAME.safetensors, under the keys param.* and data.*."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from safetensors.numpy import save_file

from peers.workloads import WORKLOADS


def export(folder: Path, names: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        w = WORKLOADS[name]()
        arrays = {f"param.{k}": v for k, v in w.params.items()}
        arrays |= {f"data.{k}": v for k, v in w.data.items()}
        save_file(arrays, folder / f"{name}.safetensors")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m peers.export", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    export(parser.parse_args().folder, WORKLOADS)
