#!/usr/bin/env python3
"""Draw the output of `compare.py --json` as a bar per workload: Weft's speed, with the best peer's as 1."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

from report import Record


def draw(results: Record, path: Path) -> None:
    speedups = {record["workload"]: record["entries"][0].get("speedup") for record in results["workloads"]}
    if missing := [name for name, speedup in speedups.items() if speedup is None]:
        raise SystemExit(f"The results have no ratio for {', '.join(missing)}: Weft or every peer failed there.")
    names = sorted(speedups, key=speedups.__getitem__)

    plt.rcParams |= {
        "svg.fonttype": "none",
        "svg.hashsalt": "weft",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    figure, axes = plt.subplots(figsize=(7, 0.9 + 0.26 * len(names)), layout="constrained")
    bars = axes.barh(names, [speedups[name] for name in names], color="#2b6cb0", height=0.7)
    axes.bar_label(bars, fmt="{:.2f}x", padding=3)
    axes.axvline(1, color="#dd6b20", label="the faster of PyTorch and JAX")
    axes.margins(x=0.1, y=0.02)
    axes.set_xlabel(f"Speed of a training step ({results['hardware']}, {results['threads']} thread(s))")
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON")
    parser.add_argument("picture", type=Path, help="an .svg or a .png")
    args = parser.parse_args()
    draw(json.loads(args.results.read_text(encoding="utf-8")), args.picture)
