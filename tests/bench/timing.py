"""Timed runs, and the floor beneath them."""

import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

RUNS = 5


@dataclass(frozen=True)
class Run:
    seconds: float
    answer: bytes


def timed(work: Callable[[], bytes]) -> Run:
    start = time.perf_counter()
    answer = work()
    return Run(time.perf_counter() - start, answer)


def floor(path: Path) -> float:
    """The seconds of `wc -l`, less those of starting it."""
    def median_for(name: str) -> float:
        runs = [timed(lambda: subprocess.check_output(["wc", "-l", name])) for _ in range(RUNS)]
        return statistics.median(run.seconds for run in runs)

    return median_for(str(path)) - median_for("/dev/null")


def zcat(path: Path) -> float:
    """The seconds of unpacking a file, with its output thrown away."""
    start = time.perf_counter()
    subprocess.run(["zcat", path], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start
