"""Trials of views that follow."""

import os
import resource
import select
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cases import FILTER
from mounts import PATIENCE, fresh_mount
from tables import SERVED_NAME
from timing import RUNS
from trials import Figure, Trial

HEADER = b"id,level\n"
ALERTS = f"{SERVED_NAME}?where=level='alert'&follow"
APPENDS = 1500
PAUSE = 0.002  # seconds between appends, so that each finds its reader asleep
FOLLOWERS = 1000
IDLE_SECONDS = 3
MEMORY_MB = 128
CHUNK = 1 << 20


@contextmanager
def growing_table(build: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="growing-", dir=build / "bench") as data:
        path = Path(data, SERVED_NAME)
        path.write_bytes(HEADER)
        yield path


def expect(fd: int, wanted: bytes) -> None:
    got = os.read(fd, len(wanted))
    if got != wanted:
        raise SystemExit(f"A follower got {got!r}, not {wanted!r}.")


@contextmanager
def tail_and_grep(path: Path) -> Iterator[int]:
    """The descriptor that the alerts come out of, after the header."""
    with subprocess.Popen(["tail", "-f", path], stdout=subprocess.PIPE) as tail:
        with subprocess.Popen(["grep", "--line-buffered", "-e", "alert", "-e", "level"],
                              stdin=tail.stdout, stdout=subprocess.PIPE) as grep:
            try:
                assert grep.stdout
                yield grep.stdout.fileno()
            finally:
                tail.terminate()


def delivery(writer: int, reader: int, row: bytes) -> float:
    """The microseconds from before an append to after its row is read."""
    time.sleep(PAUSE)
    start = time.perf_counter()
    os.write(writer, row)
    expect(reader, row)
    return (time.perf_counter() - start) * 1e6


def latency(build: Path) -> list[Figure]:
    """Each side has a file of its own, and they take turns."""
    with ExitStack() as stack:
        paths = [stack.enter_context(growing_table(build)) for _ in range(2)]
        mount = stack.enter_context(fresh_mount(build / "cridfs", paths[0].parent))
        readers = [stack.enter_context((mount.path / ALERTS).open("rb")).fileno(),
                   stack.enter_context(tail_and_grep(paths[1]))]
        writers = [stack.enter_context(path.open("ab")).fileno() for path in paths]
        for reader in readers:
            expect(reader, HEADER)
        rounds = [[delivery(*side, b"%d,alert\n" % row) for side in zip(writers, readers)]
                  for row in range(APPENDS)]
    own, other = (statistics.quantiles(times, n=100) for times in zip(*rounds))
    return [Figure(f"append to delivery, {name}", "µs", own[at], other[at], "tail and grep", 2)
            for name, at in (("median", 49), ("99th percentile", 98))]


def read_first(path: Path, size: int) -> tuple[float, bytes]:
    """The seconds from before `open` to after that many bytes, and the bytes."""
    chunks = []
    start = time.perf_counter()
    with path.open("rb", buffering=0) as view:
        while size > 0 and select.select([view], [], [], PATIENCE)[0]:
            chunks.append(view.read(CHUNK))
            size = size - len(chunks[-1]) if chunks[-1] else 0
        seconds = time.perf_counter() - start
    return seconds, b"".join(chunks)


def backlog(build: Path) -> list[Figure]:
    program, path = build / "cridfs", FILTER.table.make(build / "bench")
    name = f"{SERVED_NAME}?{FILTER.query}"
    with fresh_mount(program, path.parent) as first:
        expected = (first.path / name).read_bytes()

    def speed(view: str) -> float:
        with fresh_mount(program, path.parent, indexed=True) as mount:
            seconds, answer = read_first(mount.path / view, len(expected))
        if answer != expected:
            raise SystemExit(f"{view} gives other bytes than {name} did.")
        return path.stat().st_size / seconds / 1e6

    rounds = [(speed(f"{name}&follow"), speed(name)) for _ in range(RUNS)]
    on_line, off_line = (statistics.median(speeds) for speeds in zip(*rounds))
    return [Figure("catching up", "MB/s", on_line, off_line, "off-line", 0.5, at_least=True)]


def cpu_milliseconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6


def resident_mb(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / (1 << 20)


def idle(build: Path) -> list[Figure]:
    """Every follower is blocked in a read, and must get the row that ends the trial."""
    _soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    row, got = b"1,alert\n", list[bytes]()
    with ExitStack() as stack:
        path = stack.enter_context(growing_table(build))
        mount = stack.enter_context(
            fresh_mount(build / "cridfs", path.parent, ("--memory", f"{MEMORY_MB}M")))
        readers = []
        for _ in range(FOLLOWERS):
            view = stack.enter_context((mount.path / ALERTS).open("rb")).fileno()
            expect(view, HEADER)
            readers.append(threading.Thread(target=lambda fd: got.append(os.read(fd, len(row))),
                                            args=[view], daemon=True))
            readers[-1].start()
        time.sleep(0.5)  # for the last reads to arrive, and spare threads to end
        before = cpu_milliseconds(mount.pid)
        time.sleep(IDLE_SECONDS)
        cpu, memory = cpu_milliseconds(mount.pid) - before, resident_mb(mount.pid)
        with path.open("ab") as table:
            table.write(row)
        for reader in readers:
            reader.join()
    if got != [row] * FOLLOWERS:
        raise SystemExit("An idle follower missed its row.")
    return [Figure(f"{FOLLOWERS:,} idle followers, CPU time", "ms", cpu, IDLE_SECONDS * 1000,
                   "time passed", 0.01),
            Figure(f"{FOLLOWERS:,} idle followers, resident", "MiB", memory, MEMORY_MB,
                   "--memory", 1)]


TRIALS = [Trial("follow-latency", latency), Trial("follow-backlog", backlog),
          Trial("follow-idle", idle)]
