#!/usr/bin/env python3
"""Time Weft beside PyTorch and JAX, in turns, and check that all of them compute the same losses.

A step's time is the median over the rounds, and "vs best peer" is the best peer's median over it, so more is better.
The first step includes tracing and compiling. Weft always takes it in a fresh process, and so do the peers on the
CPU. On a GPU each peer keeps one process and all warm up at once, which saves minutes but blurs that column.

The exit status is 1 if Weft fails, or if its losses disagree with a peer's or cannot be checked.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from contest import Contest, Entry, warm_up
from peers.catalogue import PEERS
from peers.export import export
from peers.workloads import WORKLOADS
from report import contest_record, table
from worker import Worker


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--weft", type=Path, default=Path(__file__).parent.parent / "build/bench/weft_bench", help="the weft_bench")
    add("--data", type=Path, help="where the workloads are exported to (default: data/ beside weft_bench)")
    add("--workloads", nargs="+", metavar="NAME", help="default: all that weft_bench lists")
    add("--peers", nargs="*", choices=PEERS, metavar="NAME", help=f"any of {', '.join(PEERS)}")
    add("--device", choices=("cpu", "cuda", "opencl"), default="cpu", help="on a GPU the peers use CUDA")
    add("--threads", type=positive, default=1, help="CPU threads, and as many cores are pinned (default: 1)")
    add("--isa", choices=("avx2",), help="limit Weft, the peers and the FMA peak to this instruction set")
    add("--rounds", type=positive, default=7, help="turns that each takes on a workload (default: 7)")
    add("--turn-ms", type=positive, default=150, help="the length of a turn (default: 150)")
    add("--timeout", type=positive, default=180, help="seconds without an answer that count as failure (default: 180)")
    add("--json", action="store_true", help="print JSON, and send the tables to standard error")
    args = parser.parse_args()

    args.weft = args.weft.resolve()
    if not args.weft.is_file():
        parser.error(f"{args.weft} does not exist. Run `make bench`, or give --weft.")
    if args.threads > len(os.sched_getaffinity(0)):
        parser.error(f"--threads is {args.threads}, but only {len(os.sched_getaffinity(0))} cores are available.")
    args.data = (args.data or args.weft.parent / "data").resolve()
    args.peer_device = "cpu" if args.device == "cpu" else "cuda"
    if args.peers is None:
        args.peers = [name for name, peer in PEERS.items() if args.peer_device in peer.default_on]
    listed = ask_weft(args, "--list").split()
    args.workloads = list(dict.fromkeys(args.workloads or listed))
    if unknown := [name for name in args.workloads if name not in listed]:
        parser.error(f"weft_bench has no workload {', '.join(unknown)}. It has {', '.join(listed)}.")
    return args


def weft_command(args: argparse.Namespace, *task: str, threads: int | None = None) -> list[str]:
    # On a GPU the threads only compile, and the peers use every core for that too.
    count = threads or args.threads if args.device == "cpu" else len(os.sched_getaffinity(0))
    options = [f"--data={args.data}", f"--device={args.device}", f"--threads={count}"]
    return [str(args.weft), *options, *task]


def weft_entry(args: argparse.Namespace, name: str, workload: str, threads: int) -> Entry:
    command = weft_command(args, "--serve", workload, threads=threads)
    return Entry(name, workload, Worker(command, args.timeout))


def ask_weft(args: argparse.Namespace, question: str) -> str:
    answer = subprocess.run(weft_command(args, question), stdout=subprocess.PIPE, text=True, check=False)
    if answer.returncode != 0:
        sys.exit(f"weft_bench {question} failed.")
    return answer.stdout.strip()


def hold_contests(args: argparse.Namespace, workloads: list[str]) -> Iterator[Contest]:
    """Runs `workloads` with one process per peer, and yields each contest as it ends."""
    serve = [sys.executable, "-m", "peers.serve", f"--device={args.peer_device}", f"--threads={args.threads}"]
    workers = {peer: Worker([*serve, peer], args.timeout) for peer in args.peers}
    contests = [
        Contest(
            weft_entry(args, "weft", name, args.threads),
            [Entry(peer, name, worker) for peer, worker in workers.items() if name not in PEERS[peer].unsupported],
            weft_entry(args, "weft, 1 thread", name, 1) if args.threads > 1 else None,
        )
        for name in workloads
    ]
    entries = [entry for contest in contests for entry in contest.entries]
    try:
        warm_up(entries, concurrently=args.device != "cpu")
        for contest in contests:
            contest.time(args.rounds, args.turn_ms / 1e3)
            yield contest
    finally:
        for entry in entries:
            entry.worker.stop()


def main() -> int:
    args = parse_arguments()
    out = sys.stderr if args.json else sys.stdout
    on_cpu = args.device == "cpu"
    if on_cpu:
        # Every child inherits the mask, and XLA sizes its thread pool from it.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    if args.isa:
        os.environ["WEFT_ISA"] = args.isa  # The peers and the FMA peak follow it too.
    export(args.data, args.workloads)

    hardware = ask_weft(args, "--describe")
    peak = float(ask_weft(args, "--peak")) if on_cpu else None
    budget = f", {args.threads} thread(s), FMA peak {peak / 1e9:.0f} GFLOP/s" if peak else ""
    print(f"{args.device}: {hardware}{budget}", file=out, flush=True)

    records = []
    for group in [[name] for name in args.workloads] if on_cpu else [args.workloads]:
        for contest in hold_contests(args, group):
            w = WORKLOADS[contest.workload]()
            records.append(contest_record(contest, w.flops, peak / 2 if peak and w.is_float64 else peak))
            print(f"\n{table(records[-1])}", file=out, flush=True)

    if args.json:
        machine = {"device": args.device, "hardware": hardware, "threads": args.threads, "fma_peak": peak}
        print(json.dumps(machine | {"workloads": records}, indent=2))
    return int(any(record["faults"] for record in records))


if __name__ == "__main__":
    sys.exit(main())
