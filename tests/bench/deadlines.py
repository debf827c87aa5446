"""The trial of deadlines: an alert beside bulk scans."""

import itertools
import os
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from mounts import fresh_mount
from privacy import sales_data
from tables import CUSTOMERS, PLAIN, SERVED_NAME, SIDE_NAME
from timing import timed
from trials import Figure, Trial

SCANS = 8
READS = 300
MOST_SECONDS = 5  # for each series of reads
PAUSE = 0.003  # between reads, so that each finds the scans running
DEADLINE = "&deadline=2s"
TURNS = itertools.count(1)


def uncached(mount: Path, table: str, column: str, rest: str) -> Path:
    """A view with a condition of its own, which every row meets."""
    return mount / f"{table}?where={column}>-{next(TURNS)}&{rest}"


def percentile_99(mount: Path, extra: str) -> float:
    """Of the alert, in milliseconds."""
    seconds: list[float] = []
    end = time.monotonic() + MOST_SECONDS
    while len(seconds) < 2 or (len(seconds) < READS and time.monotonic() < end):
        time.sleep(PAUSE)
        view = uncached(mount, SIDE_NAME, "credit", f"agg=n=count(),sum(credit){extra}")
        run = timed(view.read_bytes)
        if f"\n{CUSTOMERS},".encode() not in run.answer:
            raise SystemExit(f"{view.name} gives {run.answer!r}.")
        seconds.append(run.seconds)
    return statistics.quantiles(seconds, n=100, method="inclusive")[-1] * 1000


@contextmanager
def bulk_scans(mount: Path) -> Iterator[None]:
    stop = threading.Event()

    def scan() -> None:
        while not stop.is_set():
            uncached(mount, SERVED_NAME, "age", "group=region&agg=sum(amount)").read_bytes()

    with ThreadPoolExecutor(SCANS) as pool:
        scans = [pool.submit(scan) for _ in range(SCANS)]
        try:
            yield
        finally:
            stop.set()
    for one in scans:
        one.result()


def beside_scans(build: Path) -> list[Figure]:
    with sales_data(build) as data:
        os.link(PLAIN.make(build / "bench").with_name(SIDE_NAME), data / SIDE_NAME)
        with fresh_mount(build / "cridfs", data, indexed=True) as mount:
            idle = percentile_99(mount.path, DEADLINE)
            with bulk_scans(mount.path):
                urgent = percentile_99(mount.path, DEADLINE)
                patient = percentile_99(mount.path, "")
    return [Figure(f"p99 beside {SCANS} scans, with a deadline", "ms", urgent, idle, "idle", 2),
            Figure(f"p99 beside {SCANS} scans, with none", "ms", patient, idle, "idle")]


TRIALS = [Trial("deadline", beside_scans)]
