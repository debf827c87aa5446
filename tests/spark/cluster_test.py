"""spark/cluster: both workers read, and however it ends, it leaves nothing behind."""

import os
import re
import signal
import subprocess
import tempfile
import unittest
import uuid
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from support import CRIDFS, CRIDFS_JAR, ROOT

PATIENCE = 240  # seconds


def total(remainder: int) -> Decimal:
    """The example's answer for the region of the ids with this remainder."""
    ids = [n for n in range(1, 300_001) if n % 3 == remainder and 18 + n % 73 < 40]
    return sum(n % 1000 for n in ids) + len(ids) * Decimal("0.50")


class ClusterTest(unittest.TestCase):
    def start(self, job: str = "") -> "subprocess.Popen[str]":
        """Its processes inherit a mark, by which to find them."""
        self.mark = uuid.uuid4().hex
        command = [ROOT / "spark/cluster"]
        if job:
            command.append(Path(self.enterContext(tempfile.TemporaryDirectory()), "job.py"))
            command[1].write_text(job)
        environment = {**os.environ, "CRIDFS": CRIDFS, "CRIDFS_JAR": CRIDFS_JAR, "MARK": self.mark}
        cluster = self.enterContext(
            subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True))
        self.addCleanup(cluster.terminate)
        return cluster

    def processes(self) -> list[Path]:
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if self.mark.encode() in path.read_bytes():
                    found.append(path.parent)
        return found

    def test_both_workers_read(self) -> None:
        cluster = self.start()
        output, _ = cluster.communicate(timeout=PATIENCE)
        self.assertEqual(cluster.returncode, 0, output)
        self.assertEqual(re.findall(r"\| *([A-Z]+)\| *([\d.]+)\|", output),
                         [("APAC", str(total(2))), ("US", str(total(1)))])
        self.assertEqual(re.findall(r"worker-(\d) opened [1-9]", output), ["1", "2"], output)
        self.assertEqual(self.processes(), [])

    def test_a_failed_job_stops_it(self) -> None:
        self.assertEqual(self.start("raise SystemExit(3)").wait(PATIENCE), 3)
        self.assertEqual(self.processes(), [])

    def test_an_interrupt_stops_it(self) -> None:
        cluster = self.start("import signal, sys; print(sys.argv[1], flush=True); signal.pause()")
        assert cluster.stdout
        table = Path(next(line for line in cluster.stdout if line.startswith("/")).strip())
        namespaces = {(process / "ns/mnt").readlink() for process in self.processes()}
        self.assertEqual(len(namespaces), 4, "ours, the driver's and two workers'")
        self.assertEqual(list(table.parent.iterdir()), [])
        cluster.send_signal(signal.SIGINT)
        self.assertEqual(cluster.wait(PATIENCE), 130)
        self.assertEqual(self.processes(), [])
        self.assertFalse(table.parent.exists())


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # else the cluster may ignore it too
    unittest.main()
