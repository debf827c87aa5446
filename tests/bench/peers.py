"""Polars and DuckDB, in this process, turning the source into CSV bytes in memory."""

import io
import tempfile
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl

from cases import Case
from tables import Table
from timing import Run, timed

VERSIONS = f"Polars {pl.__version__}, DuckDB {duckdb.__version__}"
POLARS_TYPES = {int: pl.Int32, str: pl.String, Decimal: pl.Decimal(18, 2)}
DUCKDB_TYPES = {int: "INTEGER", str: "VARCHAR", Decimal: "DECIMAL(18, 2)"}


def sources(case: Case, path: Path) -> list[tuple[Table, Path]]:
    own = replace(case.table, columns=case.table.columns | dict(case.numbers))
    side = case.table.beside if case.joins else None
    return [(own, path), *([(side, path.with_name(side.name))] if side else [])]


def polars_plan(case: Case, path: Path) -> pl.LazyFrame:
    return case.polars(*(
        pl.scan_csv(file, glob=False, separator=table.separator,
                    schema={name: POLARS_TYPES[kind] for name, kind in table.columns.items()})
        for table, file in sources(case, path)))


def polars_streaming(case: Case, path: Path) -> Run:
    def work() -> bytes:
        out = io.BytesIO()
        polars_plan(case, path).sink_csv(out)
        return out.getvalue()

    return timed(work)


def polars_in_memory(case: Case, path: Path) -> Run:
    def work() -> bytes:
        out = io.BytesIO()
        polars_plan(case, path).collect().write_csv(out)
        return out.getvalue()

    return timed(work)


def duckdb_view(table: Table, path: Path) -> str:
    columns = {name: DUCKDB_TYPES[kind] for name, kind in table.columns.items()}
    source = str(path).replace("'", "''")
    return f"""create view {Path(table.name).stem} as from read_csv('{source}',
               columns = {columns}, auto_detect = false, header = true, quote = '"', escape = '"',
               delim = '{table.separator}')"""


def duckdb_copy(case: Case, path: Path) -> Run:
    """DuckDB writes only to files, so it gets one in memory. Reading that back is not timed."""
    with duckdb.connect() as database, tempfile.NamedTemporaryFile(dir="/dev/shm") as out:
        database.execute("set enable_progress_bar = false")
        for table, file in sources(case, path):
            database.execute(duckdb_view(table, file))

        def work() -> bytes:
            database.execute(f"""copy ({case.sql}) to '{out.name}'
                                 (format csv, header, use_tmp_file false)""")
            return b""

        return Run(timed(work).seconds, Path(out.name).read_bytes())
