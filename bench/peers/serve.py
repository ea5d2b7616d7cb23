"""Train with one peer as standard input asks. worker.py describes the requests."""

import argparse
import functools
import os
import pkgutil
import sys
import time
from collections.abc import Callable

from peers.catalogue import PEERS
from peers.models import Run
from peers.workloads import WORKLOADS


def serve(set_up: Callable[[str], Run]) -> None:
    """Answers requests until standard input ends. `set_up` is called at the first request for each name."""
    # Whatever a framework prints goes to standard error, where it cannot be taken for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    runs: dict[str, Run] = {}
    for request in sys.stdin:
        name, steps = request.split()
        if name not in runs:
            runs[name] = set_up(name)
        start = time.perf_counter()
        loss = runs[name](int(steps)) if int(steps) else 0
        print(time.perf_counter() - start, loss, file=answers, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m peers.serve", description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    # The framework is imported at the first request, once `serve` has redirected what it prints.
    backend = functools.cache(lambda: pkgutil.resolve_name(PEERS[args.peer].backend)(args.device, args.threads))
    serve(lambda name: backend().stepper(WORKLOADS[name]()))


if __name__ == "__main__":
    main()
