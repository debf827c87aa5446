"""Trials of how time, memory and the index grow with a table."""

import statistics
from pathlib import Path

from cases import FILTER
from mounts import fresh_mount
from tables import LABELLED, PLAIN, SERVED_NAME, TENTH, WIDE, Table
from timing import RUNS, timed
from trials import Figure, Trial


def scan(build: Path, table: Table) -> tuple[float, float]:
    """Milliseconds, and the daemon's peak MiB. It is a stream, since a file is kept as a cache."""
    path = table.make(build / "bench")
    with fresh_mount(build / "cridfs", path.parent, indexed=True) as mount:
        run = timed((mount.path / f"{SERVED_NAME}?{FILTER.query}&stream").read_bytes)
        if not 0.25 < run.answer.count(b"\n") / table.rows < 0.35:
            raise SystemExit("scale: the filter did not keep about 30% of the rows")
        return run.seconds * 1000, mount.peak_mebibytes()


def growth(build: Path) -> list[Figure]:
    rounds = [(*scan(build, PLAIN), *scan(build, TENTH)) for _ in range(RUNS)]
    medians: list[float] = [statistics.median(column) for column in zip(*rounds)]
    time, memory, tenth_time, tenth_memory = medians
    return [Figure("scale: time of filter", "ms", time, tenth_time, "a tenth of the rows", 11),
            Figure("scale: peak memory", "MiB", memory, tenth_memory, "a tenth of the rows", 1.25)]


def index_size(build: Path, table: Table) -> Figure:
    path = table.make(build / "bench")
    with fresh_mount(build / "cridfs", path.parent, indexed=True) as mount:
        return Figure(f"index-size: {table.style}", "MB", mount.index_size() / 1e6,
                      path.stat().st_size / 1e6, "the table", 0.3)


TRIALS = [Trial("scale", growth),
          Trial("index-size", lambda build: [index_size(build, table)
                                             for table in (PLAIN, LABELLED, WIDE)])]
