"""Usage: spark.py BUILD

Times the connector against Spark's own CSV reader on the raw file, in one JVM. It fails if answers
differ; a missed target is only reported.
"""

import os
import statistics
import sys
from pathlib import Path

from pyspark.sql import DataFrameReader, SparkSession, functions

import report
from mounts import fresh_mount
from support import session
from tables import PLAIN, SERVED_NAME
from timing import Run, timed
from trials import Figure

RUNS = 3
SCHEMA = ("id long, item string, age int, region string, amount decimal(12,2), date date, "
          "email string, status string, note string")
KEPT = ["id", "item", "amount", "date"]
# The percentage of rows to keep, and the target. Amounts are random up to 5000, so the index
# rules out no block.
TARGETS = {1: 5, 10: None, 100: 1}


def query(reader: DataFrameReader, path: Path, percent: int) -> Run:
    """No source can make Spark's hash for it, so every kept cell has to reach Spark."""
    def answer() -> bytes:
        table = reader.schema(SCHEMA).load(str(path)).where(f"amount <= {percent * 50}")
        digest = functions.bit_xor(functions.xxhash64(*KEPT))
        return repr(table.agg(functions.count("*"), digest).collect()).encode()

    return timed(answer)


def both_sides(spark: SparkSession, program: Path, path: Path, percent: int) -> tuple[float, float]:
    """Seconds for the connector and for Spark's reader. A new mount has no view in its cache."""
    with fresh_mount(program, path.parent, indexed=True) as mount:
        pushed = query(spark.read.format("cridfs"), mount.path / SERVED_NAME, percent)
    raw = query(spark.read.format("csv").options(header=True, escape='"'), path, percent)
    if pushed.answer != raw.answer:
        raise SystemExit(f"At {percent}%, the connector gives {pushed.answer!r} "
                         f"and Spark's reader {raw.answer!r}.")
    return pushed.seconds, raw.seconds


def measure(spark: SparkSession, program: Path, path: Path, percent: int) -> Figure:
    print(f"Timing {percent}%", flush=True)
    rounds = [both_sides(spark, program, path, percent) for _ in range(RUNS)]
    pushed, raw = (path.stat().st_size / 1e6 / statistics.median(side) for side in zip(*rounds))
    return Figure(f"the connector, keeping {percent}%", "MB/s", pushed, raw, "Spark's reader",
                  TARGETS[percent], at_least=True)


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    program, path = build / "cridfs", PLAIN.make(build / "bench")
    with session() as spark:
        print("Warming up", flush=True)
        for percent in (100, 1):
            both_sides(spark, program, path, percent)
        figures = [measure(spark, program, path, percent) for percent in TARGETS]
        print(f"\n{len(os.sched_getaffinity(0))} cores; Spark {spark.version}; "
              f"{path.stat().st_size / 1e6:.0f} MB; medians of {RUNS} runs; all answers agree.")
    print(f"\n{report.trial_table(figures)}")


if __name__ == "__main__":
    main()
