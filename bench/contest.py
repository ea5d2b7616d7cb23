"""How a workload is timed fairly: the same start, checked by the losses, and short turns that share the drift."""

import contextlib
import math
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from worker import Worker, WorkerError

# Relative. Adam amplifies rounding differences, so ten steps need more room than one. A loss that has all but vanished
# is held to the first one's tolerance, since there the peers differ from each other by percents.
LOSS_TOLERANCES = {1: 1e-5, 10: 1e-3}

# After a turn, a thread pool spins for tens of milliseconds, on a core that the next entry needs.
SPIN_SECONDS = 0.1


@dataclass
class Entry:
    """One implementation on one workload, and what has been measured of it."""

    name: str
    workload: str
    worker: Worker
    first_seconds: float = math.nan
    losses: dict[int, float] = field(default_factory=dict)  # by step
    steps_per_turn: int = 1
    step_seconds: list[float] = field(default_factory=list)  # by round
    failure: str | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.step_seconds)

    def warm_up(self) -> None:
        with self._noting_failure():
            self.first_seconds, self.losses[1] = self.worker.train(self.workload, 1)
            self.losses[10] = self.worker.train(self.workload, 9).loss

    def calibrate(self, turn_seconds: float) -> None:
        with self._noting_failure():
            self.worker.train(self.workload, 1)
            steps = 2
            while (seconds := self.worker.train(self.workload, steps).seconds) < turn_seconds / 10:
                steps *= 4
            self.steps_per_turn = math.ceil(steps * turn_seconds / seconds)

    def take_turn(self) -> None:
        with self._noting_failure():
            sample = self.worker.train(self.workload, self.steps_per_turn)
            self.step_seconds.append(sample.seconds / self.steps_per_turn)

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            self.failure = str(error)


def running(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.failure is None]


@dataclass(frozen=True)
class Contest:
    """Weft and its peers on one workload."""

    weft: Entry
    peers: list[Entry]
    one_thread: Entry | None = None  # Weft again, if the others have several threads

    @property
    def workload(self) -> str:
        return self.weft.workload

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry in (self.weft, *self.peers, self.one_thread) if entry]

    @property
    def best_peer(self) -> Entry | None:
        return min(running(self.peers), key=lambda peer: peer.median, default=None)

    def time(self, rounds: int, turn_seconds: float) -> None:
        for entry in running(self.entries):
            entry.calibrate(turn_seconds)
        for _ in range(rounds):
            for entry in running(self.entries):
                time.sleep(SPIN_SECONDS if self.one_thread else 0)
                entry.take_turn()

    def faults(self) -> list[str]:
        """The reasons, if any, not to trust Weft's time."""
        for own in (self.weft, self.one_thread):
            if own and own.failure:
                return [f"Weft failed: {own.failure}."]
        if self.peers and not running(self.peers):
            return ["no peer ran, so Weft's losses are unchecked."]
        floor = LOSS_TOLERANCES[1] * abs(self.weft.losses[1])
        return [
            f"the loss at step {step} is {self.weft.losses[step]:.8g}, but {peer.name} has {peer.losses[step]:.8g}."
            for peer in running(self.peers)
            for step, tolerance in LOSS_TOLERANCES.items()
            if not math.isclose(self.weft.losses[step], peer.losses[step], rel_tol=tolerance, abs_tol=floor)
        ]


def warm_up(entries: Sequence[Entry], concurrently: bool) -> None:
    """Takes every entry's first ten steps. Entries that share a worker always go one after another."""

    def drain(worker: Worker) -> None:
        for entry in entries:
            if entry.worker is worker:
                entry.warm_up()

    workers = list(dict.fromkeys(entry.worker for entry in entries))
    with ThreadPoolExecutor(len(workers) if concurrently else 1) as pool:
        list(pool.map(drain, workers))
