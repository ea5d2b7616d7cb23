"""A process that trains on request, so that imports and compiling happen once and outside the timed rounds.

A request is the line `WORKLOAD STEPS`. The answer is `SECONDS LOSS`: the time that the steps took by the process's
own clock, and the last one's loss. Training goes on from where the previous request left it. A request for no steps
only sets the workload up.
"""

import select
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class WorkerError(Exception):
    """The process died or hung. What it had to say is on standard error."""


class Sample(NamedTuple):
    seconds: float
    loss: float


class Worker:
    """Starts at its first request, and again at the next one after a failure."""

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        self._command = command
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None

    def train(self, workload: str, steps: int) -> Sample:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, cwd=Path(__file__).parent
            )
        process = self._process
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(f"{workload} {steps}\n".encode())
            if not select.select([process.stdout], [], [], self._timeout)[0]:
                self.stop()
                raise WorkerError(f"no answer in {self._timeout:g} s")
            seconds, loss = map(float, process.stdout.readline().split())
        except (BrokenPipeError, ValueError) as error:
            self.stop()
            raise WorkerError("its process stopped answering") from error
        return Sample(seconds, loss)

    def peak_bytes(self) -> int:
        """Of the resident set."""
        return 1024 * int(self._file("status").read_text().split("VmHWM:")[1].split()[0])

    def restart_peak_bytes(self) -> int:
        """Lowers the peak to the present size, and returns that."""
        self._file("clear_refs").write_text("5")
        return self.peak_bytes()

    def _file(self, name: str) -> Path:
        assert self._process is not None
        return Path("/proc", str(self._process.pid), name)

    def stop(self) -> None:
        if self._process is not None:
            with self._process:
                self._process.kill()
            self._process = None
