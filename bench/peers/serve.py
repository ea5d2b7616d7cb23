"""Train with one peer as standard input asks. worker.py describes the requests."""

import argparse
import os
import pkgutil
import sys
import time

from peers.catalogue import PEERS
from peers.models import Run
from peers.workloads import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m peers.serve", description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    # Whatever a framework prints goes to standard error, where it cannot be taken for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    backend = pkgutil.resolve_name(PEERS[args.peer].backend)(args.device, args.threads)
    runs: dict[str, Run] = {}
    for request in sys.stdin:
        name, steps = request.split()
        if name not in runs:
            runs[name] = backend.stepper(WORKLOADS[name]())
        start = time.perf_counter()
        loss = runs[name](int(steps)) if int(steps) else 0
        print(time.perf_counter() - start, loss, file=answers, flush=True)


if __name__ == "__main__":
    main()
