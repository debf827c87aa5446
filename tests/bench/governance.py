"""Trials of computed labels and grants: a label for each patient, and a care team for each."""

import os
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb

import peers
from cases import FILTER
from formats import medians
from mounts import SHARED_INDEX, fresh_mount
from tables import ROWS
from timing import RUNS, Run, timed
from trials import Figure, Trial

PATIENTS, DOCTORS, GRANTS, MANY = 100_000, 1_000, 300_000, 10_000
ME = os.geteuid()
FIRST_DOCTOR = ME + 1
RULE = 'rules: [{label: "patient:{patient}|user:{doctor}|audit"}]'
VISITS = f"""
    select i as id, 'p' || hash(i) % {PATIENTS} as patient,
           {FIRST_DOCTOR} + hash(hash(i) % {PATIENTS}) % {DOCTORS} as doctor,
           18 + hash(i + 1) % 72 as age, 'ward' || hash(i + 2) % 20 as ward,
           (hash(i + 3) % 100000 / 100)::decimal(9, 2) as fee,
           date '2020-01-01' + (hash(i + 4) % 1800)::integer as day,
           'note ' || hash(i + 5) % 1000000000 as note
    from range({ROWS}) as t(i)"""


def make_visits(build: Path) -> Path:
    """DATA, with `visits.csv` and the first hundred of its rows; and beside it, its Parquet."""
    data = build / "bench" / f"visits-{ROWS}"
    if not (data / "small.csv").exists():
        data.mkdir(mode=0o700, exist_ok=True)
        duckdb.execute(f"""copy ({VISITS}) to '{data}/visits.csv';
                           copy ({VISITS}) to '{data}.parquet';
                           copy ({VISITS} limit 100) to '{data}/small.csv'""")
    return data


def write_team(data: Path, mine: int) -> Path:
    """GRANTS rows in all, of which the caller has the first few patients."""
    team = data / "careteam.csv"
    duckdb.execute(f"""copy (
        select if(i < {mine}, {ME}, {FIRST_DOCTOR} + hash(i) % {DOCTORS}) as doctor,
               'p' || i % {PATIENTS} as patient from range({GRANTS}) as t(i)) to '{team}'""")
    return team


@contextmanager
def hospital(build: Path, data: Path, held: str = "", rule: str = RULE,
             indexed: bool = True) -> Iterator[Path]:
    policy = data / "cridfs.yaml"
    policy.touch(mode=0o600)
    policy.write_text(f"""
users: {{"*": ["user:{{uid}}"], {ME}: [{held}]}}
grants: [{{from: careteam.csv, user: doctor, auth: "patient:{{patient}}"}}]
tables: {{"*.csv": {{public: "*", {rule}}}}}
""")
    with fresh_mount(build / "cridfs", data, indexed=indexed,
                     index=build / "bench" / SHARED_INDEX if indexed else None) as mount:
        yield mount.path


def first_read(build: Path, data: Path, name: str, held: str = "", rule: str = RULE) -> Run:
    with hospital(build, data, held, rule) as mount:
        return timed((mount / name).read_bytes)


def auditor(build: Path) -> list[Figure]:
    data, name = make_visits(build), "grants: filter for audit"
    write_team(data, GRANTS // DOCTORS)
    view = "visits.csv?cols=id,age&where=age<40"
    labelled, plain = medians(name, lambda: [first_read(build, data, view, "audit"),
                                             first_read(build, data, view, "audit", rule="")])
    return [Figure(name, "ms", labelled, plain, "no labels", 1.3)]


def doctor(build: Path) -> list[Figure]:
    data, name = make_visits(build), "grants: all rows of one doctor"
    team = write_team(data, GRANTS // DOCTORS)
    duckdb.execute(f"copy (from '{team}') to '{data}-team.parquet'")
    join = replace(FILTER, sql=f"""
        from '{data}.parquet' semi join (from '{data}-team.parquet' where doctor = {ME})
        using (patient)""")
    ours, theirs = medians(name, lambda: [first_read(build, data, "visits.csv"),
                                          peers.duckdb_run(join, [])])
    return [Figure(name, "ms", ours, theirs, "DuckDB's join on Parquet", 1)]


def many_grants(build: Path) -> list[Figure]:
    def seconds(mine: int) -> float:
        write_team(data, mine)
        return first_read(build, data, "small.csv?cols=id,fee").seconds

    data = make_visits(build)
    many, one = (1000 * statistics.median(times)
                 for times in zip(*((seconds(MANY), seconds(1)) for _ in range(RUNS))))
    return [Figure("grants: a small view, with 10,000", "ms", many, one, "one grant", 2)]


def appended(build: Path) -> list[Figure]:
    def one_round() -> tuple[float, float]:
        team = write_team(data, 1)
        patient = (data / "small.csv").read_text().splitlines()[-1].split(",")[1]
        with hospital(build, data, indexed=False) as mount:
            whole = timed((mount / "small.csv?cols=id").read_bytes)
            with team.open("a") as out:
                out.write(f"{ME},{patient}\n")
            subprocess.run(["sync", team], check=True)
            after = timed((mount / "small.csv?cols=id").read_bytes)
        if len(after.answer) <= len(whole.answer):
            raise SystemExit("grants: the appended grant gave no row")
        return after.seconds, whole.seconds

    data = make_visits(build)
    after, whole = (1000 * statistics.median(times)
                    for times in zip(*(one_round() for _ in range(RUNS))))
    return [Figure("grants: the open after an append", "ms", after, whole, "indexing all", 0.1)]


TRIALS = [Trial("grants-audit", auditor), Trial("grants-doctor", doctor),
          Trial("grants-many", many_grants), Trial("grants-append", appended)]
