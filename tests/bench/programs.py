"""Trials of filters and uploads."""

import hashlib
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mounts import Mount, fresh_mount
from privacy import empty_data, sales_data
from tables import PLAIN, SERVED_NAME
from timing import RUNS, timed
from trials import Figure, Trial

STARTS = 100
MEMORY_MB = 64
CHUNK = 1 << 20
BARE_SANDBOX = ["bwrap", "--ro-bind", "/", "/", "true"]
SUM = "import os, sys, pandas; print(pandas.read_csv(sys.stdin).id.sum(), flush=True)"
WARM_UP = 1  # seconds
POLICY = {"tables": {"*.csv": {}},
          "filters": {"cat": {"run": ["/usr/bin/cat"], "allow": ""}},
          "uploads": {"*.csv": {"allow": "", "query": "filter=cat", "max_size": "100GiB"}}}


@contextmanager
def served(build: Path, data: Path, *options: str, **more: object) -> Iterator[Mount]:
    policy = data.parent / "policy.yaml"
    policy.touch(mode=0o600)
    policy.write_text(json.dumps({**POLICY, **more}))
    with fresh_mount(build / "cridfs", data, ("--config", str(policy), *options),
                     indexed=True) as mount:
        yield mount


def checksum(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
    return digest.digest()


def start(build: Path) -> list[Figure]:
    """Each read has an argument of its own, so none is answered from the cache."""
    table = b"id\n1\n"

    def filtered(mount: Mount, turn: int) -> float:
        run = timed((mount.path / f"{SERVED_NAME}?filter=cat(turn={turn})").read_bytes)
        if run.answer != table:
            raise SystemExit(f"The filter cat gives {run.answer!r}, not {table!r}.")
        return run.seconds

    with empty_data(build) as data:
        (data / SERVED_NAME).write_bytes(table)
        with served(build, data) as mount:
            rounds = [(filtered(mount, turn),
                       timed(lambda: subprocess.check_output(BARE_SANDBOX)).seconds)
                      for turn in range(STARTS)]
    own, bare = (statistics.median(seconds) * 1000 for seconds in zip(*rounds))
    return [Figure("one row through a filter", "ms", own, bare, "bwrap true", 3)]


def warm(build: Path, name: str, script: str) -> Figure:
    """Each read has a limit of its own, so none is answered from the cache."""
    def milliseconds(mount: Mount, kind: str, turn: int) -> float:
        time.sleep(WARM_UP)
        run = timed((mount.path / f"{SERVED_NAME}?limit={100 + turn}&filter={kind}").read_bytes)
        if run.answer != b"5050\n":
            raise SystemExit(f"The {kind} filter gives {run.answer!r}.")
        return run.seconds * 1000

    with empty_data(build) as data:
        (data / SERVED_NAME).write_text("id\n" + "".join(f"{row}\n" for row in range(1, 101)))
        plain = {"run": ["/usr/bin/python3", "-c", script], "allow": "", "memory": "1GiB"}
        filters = {"cold": plain, "warm": dict(plain, warm=1)}
        with served(build, data, filters=filters, uploads={}) as mount:
            rounds = [(milliseconds(mount, "cold", turn), milliseconds(mount, "warm", turn))
                      for turn in range(RUNS)]
    cold, ready = (statistics.median(times) for times in zip(*rounds))
    return Figure(name, "ms", cold, ready, "warm", 10, at_least=True)


def warm_pandas(build: Path) -> list[Figure]:
    """A read waits for the exit status, and Python takes long to unload its modules."""
    return [warm(build, "a cold filter with pandas", SUM),
            warm(build, "the same, ending with os._exit(0)", SUM + "; os._exit(0)")]


def drain(command: str, view: Path, size: int) -> float:
    """The seconds until a shell command on the view has written its last byte to a pipe."""
    room, got = bytearray(CHUNK), 0
    started = time.perf_counter()
    with subprocess.Popen(["sh", "-c", command, view], stdout=subprocess.PIPE) as shell:
        assert shell.stdout
        while count := os.readv(shell.stdout.fileno(), [room]):
            got += count
    if shell.returncode or got != size:
        raise SystemExit(f"{view.name} gives {got} bytes, not {size}.")
    return time.perf_counter() - started


def throughput(build: Path) -> list[Figure]:
    """Either way the bytes pass through one more `cat` than the one that reads the view."""
    def seconds(data: Path, command: str, query: str) -> float:
        with served(build, data) as mount:
            return drain(command, mount.path / (SERVED_NAME + query),
                         (data / SERVED_NAME).stat().st_size)

    figures = []
    with sales_data(build) as data:
        for form, filtered, plain in (("stream", "?filter=cat&stream", "?stream"),
                                      ("file", "?filter=cat", "")):
            rounds = [(seconds(data, 'cat "$0"', filtered),
                       seconds(data, 'cat "$0" | cat', plain)) for _ in range(RUNS)]
            own, piped = (statistics.median(times) * 1000 for times in zip(*rounds))
            figures.append(Figure(f"the table through cat, as a {form}", "ms", own, piped,
                                  "piped to cat", 1.3))
    return figures


def peak(name: str, mount: Mount) -> Figure:
    return Figure(f"{name}, peak resident", "MiB", mount.peak_mebibytes(), MEMORY_MB, "--memory", 1)


def output_memory(build: Path) -> list[Figure]:
    with sales_data(build) as data, served(build, data, "--memory", f"{MEMORY_MB}M") as mount:
        if checksum(mount.path / f"{SERVED_NAME}?filter=cat") != checksum(data / SERVED_NAME):
            raise SystemExit("The filter cat changes the table.")
        return [peak("the table through a filter", mount)]


def upload_memory(build: Path) -> list[Figure]:
    table = PLAIN.make(build / "bench")
    with empty_data(build) as data, served(build, data, "--memory", f"{MEMORY_MB}M") as mount:
        shutil.copyfile(table, mount.path / SERVED_NAME)
        if checksum(mount.path / SERVED_NAME) != checksum(table):
            raise SystemExit("The upload is not stored as it was sent.")
        return [peak("the table as an upload", mount)]


TRIALS = [Trial("program-start", start), Trial("program-warm", warm_pandas),
          Trial("program-throughput", throughput),
          Trial("program-memory", output_memory), Trial("upload-memory", upload_memory)]
