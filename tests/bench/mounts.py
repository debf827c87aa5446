"""cridfs, through a mount that has never served a view."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cases import Case
from tables import SERVED_NAME
from timing import Run, timed

PROCESS_NAME = "process.csv"
SHARED_INDEX = "index"  # of the cases; an index holds no results
PATIENCE = 30  # seconds for a mount to start or end


@dataclass(frozen=True)
class Mount:
    path: Path
    pid: int  # of its daemon

    def peak_mebibytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def metric(self, name: str) -> int:
        metrics = (self.path / ".cridfs/metrics").read_text()
        return int(metrics.partition(f"\ncridfs_{name} ")[2].split()[0])

    def index_size(self) -> int:
        return sum(512 * file.stat().st_blocks for file in self.path.with_name("index").iterdir())


@contextmanager
def fresh_mount(program: Path, data: Path, extra: tuple[str, ...] = (), *, process: str = "",
                settings: str = "", indexed: bool = False,
                index: Path | None = None) -> Iterator[Mount]:
    """`extra` are options of `cridfs mount`. A process is served as PROCESS_NAME. The index is a
    new one, unless it is given."""
    with tempfile.TemporaryDirectory(prefix="run-", dir=data.parent) as home:
        mount = Path(home, "mnt")
        mount.mkdir()
        options = ["--index", str(index or f"{home}/index"), *extra]
        if process or settings:
            policy = Path(home, "policy.yaml")
            policy.touch(mode=0o600)
            views = json.dumps({PROCESS_NAME: {"process": process}} if process else {})
            policy.write_text(f"tables: {{{SERVED_NAME}: {{{settings}}}}}\nviews: {views}\n")
            options += ["--config", str(policy)]
        if indexed:
            subprocess.run([program, "index", data, *options], check=True,
                           stdout=subprocess.DEVNULL)
        daemon = subprocess.Popen([program, "mount", data, mount, "-f", *options],
                                  start_new_session=True)
        try:
            deadline = time.monotonic() + PATIENCE
            while not (mount / ".cridfs").exists():
                if daemon.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit("The mount did not start.")
                time.sleep(0.01)
            yield Mount(mount, daemon.pid)
        finally:
            if subprocess.run([program, "umount", mount]).returncode:
                daemon.terminate()
            daemon.wait(PATIENCE)


def first_read(program: Path, case: Case, path: Path) -> Run:
    """Timed from before `open` to after the last byte."""
    name = PROCESS_NAME if case.process else f"{SERVED_NAME}?{case.query}"
    index = path.parent.with_name(SHARED_INDEX) if case.indexed else None
    with fresh_mount(program, path.parent, case.options, process=case.process,
                     settings=case.settings, indexed=case.indexed, index=index) as mount:
        try:
            return timed((mount.path / name).read_bytes)
        except OSError as error:
            reasons = (mount.path / ".cridfs/errors").read_text()
            raise SystemExit(f"{error}\n{reasons}") from error
