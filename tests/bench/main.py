"""Usage: main.py BUILD [WORD]...

Runs the cases and trials with a WORD in their name, or all of them. It fails if answers differ; a
missed target is only reported.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import chart
import deadlines
import following
import formats
import governance
import growth
import mounts
import peers
import privacy
import programs
import questions
import report
import scale
import timing
import topologies
from cases import (CASES, DUCKDB, DUCKDB_TABLE, FASTER_PEER, MAWK, PARQUET, POLARS, ZCAT, Case,
                   chosen)
from tables import TIDY
from trials import Figure, Trial

TRIALS = [*scale.TRIALS, *growth.TRIALS, *formats.TRIALS, *governance.TRIALS, *questions.TRIALS,
          *following.TRIALS, *privacy.TRIALS,
          *programs.TRIALS, *topologies.TRIALS, *deadlines.TRIALS]


def comparable(case: Case, answer: bytes) -> bytes:
    if case.is_rounded:
        answer = re.sub(rb"[\d.]+", lambda number: b"%.9g" % float(number[0]), answer)
    return b"".join(sorted(answer.splitlines(keepends=True))) if case.any_order else answer


def mawk(case: Case, path: Path) -> timing.Run:
    return timing.timed(lambda: subprocess.check_output([MAWK, case.awk, path]))


def seconds_of(work: Callable[[], timing.Run]) -> float:
    return work().seconds


def measure(build: Path, case: Case) -> report.Result:
    """Each side's median, in its best form. Sides take turns, so other load hits all alike."""
    path = case.table.make(build / "bench")
    print(f"Timing {case.name}", flush=True)
    best = {report.FLOOR: timing.floor(path)}  # this also fills the page cache
    tidy = replace(case, table=TIDY) if case.table.is_untidy else case
    expected = comparable(case, peers.duckdb_copy(tidy, tidy.table.make(build / "bench")).answer)

    def checked(side: str, form: Callable[[Case, Path], timing.Run]) -> float:
        run = form(case, path)
        if comparable(case, run.answer) != expected:
            raise SystemExit(f"{case.name}: {side} ({len(run.answer)} bytes) disagrees "
                             f"with {DUCKDB} ({len(expected)} bytes)")
        return run.seconds

    answering: list[tuple[str, Callable[[Case, Path], timing.Run]]] = [
        (report.CRIDFS, partial(mounts.first_read, build / "cridfs"))]
    if case.against in (FASTER_PEER, PARQUET, POLARS, DUCKDB):
        answering += [(POLARS, peers.polars_streaming), (POLARS, peers.polars_in_memory),
                      (DUCKDB, peers.duckdb_copy)]
    if case.against == PARQUET:
        answering.append((DUCKDB_TABLE, peers.duckdb_table))
    if case.against == MAWK:
        answering.append((MAWK, mawk))
    forms = [(side, partial(checked, side, form)) for side, form in answering]
    if case.against == ZCAT:
        forms.append((ZCAT, partial(timing.zcat, path)))
    other, other_path = case.against, path
    if isinstance(other, Case):
        other_path = other.table.make(build / "bench")
        reference = partial(mounts.first_read, build / "cridfs", other, other_path)
        forms.append((report.OTHER_CASE, partial(seconds_of, reference)))
    rounds = [[form() for _side, form in forms] for _ in range(timing.RUNS)]
    for (side, _form), seconds in zip(forms, zip(*rounds)):
        best[side] = min(statistics.median(seconds), best.get(side, float("inf")))
    return report.Result(best, path.stat().st_size / other_path.stat().st_size)


def attempt(build: Path, trial: Trial) -> list[Figure]:
    print(f"Trying {trial.name}", flush=True)
    return trial.run(build)


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{len(os.sched_getaffinity(0))} cores, {models[0] if models else os.uname().machine}"


def main() -> None:
    build, words = Path(sys.argv[1]), sys.argv[2:]
    cases = chosen(words)
    trials = [trial for trial in TRIALS if not words or any(word in trial.name for word in words)]
    if not cases and not trials:
        names = [case.name for case in CASES] + [trial.name for trial in TRIALS]
        raise SystemExit("\n  ".join(["Nothing matches. There are:", *names]))
    shutil.rmtree(build / "bench" / mounts.SHARED_INDEX, ignore_errors=True)
    results = {case.name: measure(build, case) for case in cases}
    figures = [figure for trial in trials for figure in attempt(build, trial)]
    figures += report.columnar_figures(results)
    print(f"\n{machine()}; {peers.VERSIONS}; medians of {timing.RUNS} runs; all answers agree.")
    if cases:
        print(f"\n{report.table(cases, results)}")
        picture = build / "bench" / "speed.svg"
        picture.write_text(chart.svg(results, f"{machine()}; {peers.VERSIONS}."))
        print(f"\nThe chart is {picture}")
    if figures:
        print(f"\n{report.trial_table(figures)}")


if __name__ == "__main__":
    main()
