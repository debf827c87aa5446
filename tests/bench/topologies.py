"""The trial of a process with two outputs."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mounts import fresh_mount
from privacy import sales_data
from tables import PLAIN, SERVED_NAME
from timing import RUNS
from trials import Figure, Trial

PROCESS = f"""
config oldest = 80
state rows = 0
on "{SERVED_NAME}" {{
  rows = rows + 1
  if age > oldest {{ emit old: id, age, amount }}
}}
on end {{ emit totals: rows }}
"""


def outputs(build: Path) -> list[Figure]:
    def milliseconds(data: Path, *names: str) -> float:
        with fresh_mount(build / "cridfs", data, ("--config", str(policy)), indexed=True,
                         index=data.with_name("index")) as mount, ThreadPoolExecutor() as readers:
            began = time.perf_counter()
            answers = list(readers.map(Path.read_bytes, [mount.path / "p" / n for n in names]))
            seconds = time.perf_counter() - began
        if not answers[0].count(b"\n") > 1 or answers[1:] not in ([], [b"rows\n%d\n" % PLAIN.rows]):
            raise SystemExit("The process gives wrong rows.")
        return seconds * 1000

    with sales_data(build) as data:
        policy = data.with_name("policy.yaml")
        policy.touch(mode=0o600)
        policy.write_text(json.dumps({"tables": {SERVED_NAME: {}},
                                      "views": {"p": {"process": PROCESS}}}))
        rounds = [(milliseconds(data, "old.csv", "totals.csv"), milliseconds(data, "old.csv"))
                  for _ in range(RUNS)]
    both, one = (statistics.median(times) for times in zip(*rounds))
    return [Figure("two outputs of a process, read together", "ms", both, one, "one", 1.2)]


TRIALS = [Trial("outputs", outputs)]
