"""Trials of deadlines, periods and reserved cores, beside other users' scans. Readers are processes
with uids of their own, so these need root."""

import itertools
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from mounts import Mount, fresh_mount
from tables import CUSTOMERS, PLAIN, SERVED_NAME, SIDE_NAME
from timing import timed
from trials import Figure, Trial

SCANS = 8
FIRST_SCANNER, ON_CALL = 60001, 60100  # uids
READS = 500
MOST_SECONDS = 5  # for each series of reads
PAUSE = 0.003  # between reads, so that each finds the scans running
ALERT = "agg=n=count(),sum(credit)"
ACTIVATIONS = 1000
PERIOD = 0.04
TURNS = itertools.count(1)
FORK = multiprocessing.get_context("fork")
T = TypeVar("T")


@contextmanager
def shared_mount(build: Path, **policy: object) -> Iterator[tuple[Mount, Path]]:
    """With its data, in a folder that other users can reach."""
    table = PLAIN.make(build / "bench")
    with tempfile.TemporaryDirectory(prefix="cridfs-bench-") as home:
        os.chmod(home, 0o755)
        data = Path(home, "data")
        data.mkdir(mode=0o700)
        for name in (SERVED_NAME, SIDE_NAME):
            shutil.copyfile(table.with_name(name), data / name)
        (data / "cridfs.yaml").touch(mode=0o600)
        (data / "cridfs.yaml").write_text(json.dumps(
            {"users": {ON_CALL: ["oncall"]}, "tables": {"*.csv": {}}, **policy}))
        with fresh_mount(build / "cridfs", data, indexed=True) as mount:
            mount.path.parent.chmod(0o755)
            os.sync()  # or the disk is busy with the copy
            yield mount, data


def on_call(work: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, FORK, os.setuid, (ON_CALL,)) as reader:
        return reader.submit(work, *arguments).result()


def uncached(mount: Path, table: str, column: str, rest: str) -> Path:
    """A view with a condition of its own, which every row meets."""
    return mount / f"{table}?where={column}>-{os.getpid()}.{next(TURNS)}&{rest}"


def scan(mount: Path) -> None:
    uncached(mount, SERVED_NAME, "age", "group=region&agg=sum(amount)").read_bytes()


def scan_for_ever(mount: Path, uid: int) -> None:
    os.setuid(uid)
    while True:
        scan(mount)


@contextmanager
def bulk_scans(mount: Path) -> Iterator[None]:
    scanners = [FORK.Process(target=scan_for_ever, args=(mount, FIRST_SCANNER + number))
                for number in range(SCANS)]
    for scanner in scanners:
        scanner.start()
    try:
        yield
        if not all(scanner.is_alive() for scanner in scanners):
            raise SystemExit("A scan has failed.")
    finally:
        for scanner in scanners:
            scanner.kill()
            scanner.join()


def percentile_99(mount: Path, extra: str) -> float:
    """Of the alert, in milliseconds."""
    seconds: list[float] = []
    end = time.monotonic() + MOST_SECONDS
    while len(seconds) < 2 or (len(seconds) < READS and time.monotonic() < end):
        time.sleep(PAUSE)
        view = uncached(mount, SIDE_NAME, "credit", ALERT + extra)
        run = timed(view.read_bytes)
        if f"\n{CUSTOMERS},".encode() not in run.answer:
            raise SystemExit(f"{view.name} gives {run.answer!r}.")
        seconds.append(run.seconds)
    return statistics.quantiles(seconds, n=100, method="inclusive")[-1] * 1000


def deadline(build: Path) -> list[Figure]:
    with shared_mount(build) as (mount, _):
        idle = on_call(percentile_99, mount.path, "&deadline=2s")
        with bulk_scans(mount.path):
            urgent = on_call(percentile_99, mount.path, "&deadline=2s")
            patient = on_call(percentile_99, mount.path, "")
    return [Figure(f"p99 beside {SCANS} scans, with a deadline", "ms", urgent, idle, "idle", 2),
            Figure(f"p99 beside {SCANS} scans, with none", "ms", patient, idle, "idle")]


def scans_a_second(mount: Path) -> float:
    began, count = time.monotonic(), 0
    while time.monotonic() < began + MOST_SECONDS:
        scan(mount)
        count += 1
    return count / (time.monotonic() - began)


def reserve(build: Path) -> list[Figure]:
    with shared_mount(build, reserve={"oncall": "50%"}) as (mount, _):
        idle = on_call(scans_a_second, mount.path)
        with bulk_scans(mount.path):
            crowded = on_call(scans_a_second, mount.path)
    return [Figure(f"scans with 50% reserved, beside {SCANS} users'", "/s", crowded, idle, "idle",
                   0.45, at_least=True)]


def period(build: Path) -> list[Figure]:
    """A row is appended in each period, so every activation has the view to compute."""
    view = {"from": f"{SIDE_NAME}?{ALERT}", "period": f"{PERIOD}s"}
    with shared_mount(build, views={"board.csv": view}) as (mount, data):
        subprocess.run([build / "cridfs", "plan", data, "--index", mount.path.with_name("index")],
                       check=True, stdout=subprocess.DEVNULL)
        row = (data / SIDE_NAME).read_bytes().splitlines(keepends=True)[-1]
        board, added = mount.path / "board.csv", 0
        with bulk_scans(mount.path), (data / SIDE_NAME).open("ab", buffering=0) as source:
            board.read_bytes()
            while mount.metric("activations_total") < ACTIVATIONS:
                added += source.write(row) // len(row)
                time.sleep(PERIOD * 0.9)
            missed, due = map(mount.metric, ("activations_missed_total", "activations_total"))
        if f"\n{CUSTOMERS + added},".encode() not in board.read_bytes():
            raise SystemExit("The periodic view lacks rows that were appended.")
    return [Figure(f"activations missed beside {SCANS} scans", "", missed, due, "all", 0.01)]


TRIALS = [Trial("deadline", deadline), Trial("reserve", reserve), Trial("period", period)]
