"""Trials of other formats: DuckDB on our Parquet, and Parquet and JSON Lines as sources."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

import peers
from cases import EXACT_AMOUNT, FEW_GROUPS, FILTER, HELD, ID_LOOKUP, PARQUET, Case
from mounts import SHARED_INDEX, fresh_mount
from tables import LABELLED, SERVED_NAME
from timing import RUNS, Run, timed
from trials import Figure, Trial

AUTHS = ("--auths", "sales,eu")
FILTERED, GROUPED, LOOKED_UP = (replace(case, table=LABELLED, numbers=EXACT_AMOUNT)
                                for case in (FILTER, FEW_GROUPS, ID_LOOKUP))


def medians(name: str, one_round: Callable[[], list[Run]]) -> list[float]:
    """In milliseconds, for each of a round's runs. They must all give the same rows."""
    rounds = [one_round() for _ in range(RUNS)]
    if len({b"\n".join(sorted(run.answer.splitlines())) for run in rounds[0]}) != 1:
        raise SystemExit(f"{name}: the answers differ")
    return [1000 * statistics.median(run.seconds for run in runs) for runs in zip(*rounds)]


def short_name(case: Case) -> str:
    return case.name.partition(":")[0]


def sql_round(build: Path, case: Case, path: Path) -> list[Run]:
    """Making a view reads a file's footer, so here the query itself names the file."""
    def run(source: str) -> Run:
        return peers.duckdb_run(replace(case, sql=f"with sales as (from {source}) {case.sql}"), [])

    held = f'where "@label" in {HELD}'
    with fresh_mount(build / "cridfs", path.parent, AUTHS, indexed=True,
                     index=build / "bench" / SHARED_INDEX) as mount:
        ours = [run(f"'{mount.path / SERVED_NAME}.parquet'") for _ in range(2)]
    return [*ours, run(f"{peers.duckdb_source(*peers.sources(case, path)[0])} {held}"),
            run(f"'{peers.converted(case, path, '.parquet')}' {held}")]


def sql_over_parquet(build: Path) -> list[Figure]:
    figures = []
    for case in (FILTERED, GROUPED, LOOKED_UP):
        name = f"sql-{short_name(case)}"
        first, again, csv, own = medians(
            name, partial(sql_round, build, case, case.table.make(build / "bench")))
        figures += [Figure(f"{name}: first read", "ms", first, csv, "DuckDB on the CSV", 1 / 3),
                    Figure(f"{name}: first read", "ms", first, own, "DuckDB's own Parquet", 2),
                    Figure(f"{name}: again", "ms", again, own, "DuckDB's own Parquet", 1.2)]
    return figures


def saved_as(case: Case, path: Path, ending: str, rows: int) -> Path:
    """The table's first rows in another format, written by DuckDB into a folder of their own."""
    copy = path.parent.with_name(f"{path.parent.name}-as{ending}") / f"sales{ending}"
    if not copy.exists() or copy.stat().st_mtime < path.stat().st_mtime:
        copy.parent.mkdir(mode=0o700, exist_ok=True)
        unfinished = copy.with_name(f".unfinished{ending}")
        source = peers.duckdb_source(*peers.sources(case, path)[0])
        duckdb.execute(f"copy (from {source} limit {rows}) to '{unfinished}'")
        unfinished.rename(copy)
    return copy


def read_source(build: Path, case: Case, path: Path, indexed: bool) -> Run:
    with fresh_mount(build / "cridfs", path.parent, AUTHS, indexed=indexed,
                     index=build / "bench" / SHARED_INDEX if indexed else None) as mount:
        return timed((mount.path / f"{path.name}?{case.query}").read_bytes)


def parquet_source(build: Path) -> list[Figure]:
    figures = []
    for case in (replace(case, against=PARQUET) for case in (FILTERED, GROUPED)):
        name, csv = f"source-parquet: {short_name(case)}", case.table.make(build / "bench")
        path = saved_as(case, csv, ".parquet", case.table.rows)
        indexed, first, *others = medians(name, lambda: [
            read_source(build, case, path, True), read_source(build, case, path, False),
            *(form(case, csv) for form in
              (peers.polars_streaming, peers.polars_in_memory, peers.duckdb_copy))])
        figures += [Figure(name, "ms", indexed, min(others), PARQUET, 1.5),
                    Figure(f"{name}, no index yet", "ms", first, min(others), PARQUET)]
    return figures


def json_lines_source(build: Path) -> list[Figure]:
    case, name = FILTERED, "source-jsonl: filter, no index yet"
    path = saved_as(case, case.table.make(build / "bench"), ".jsonl", case.table.rows // 2)
    kinds = case.table.columns | {"amount": float}

    def polars() -> bytes:
        sales = pl.scan_ndjson(path, schema={c: peers.POLARS_TYPES[k] for c, k in kinds.items()})
        rows = case.polars(sales.filter(pl.col("@label").is_in(HELD))).collect(engine="streaming")
        return str(rows.write_csv()).encode()

    columns = {column: peers.DUCKDB_TYPES[kind] for column, kind in kinds.items()}
    view = peers.stored_view(case, f"read_ndjson('{path}', columns = {columns})")
    ours, *others = medians(name, lambda: [read_source(build, case, path, False), timed(polars),
                                           peers.duckdb_run(case, [view])])
    return [Figure(name, "ms", ours, min(others), "the faster peer", 1)]


TRIALS = [Trial("sql", sql_over_parquet), Trial("source-parquet", parquet_source),
          Trial("source-jsonl", json_lines_source)]
