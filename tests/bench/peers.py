"""Polars and DuckDB, in this process, turning the source into CSV bytes in memory."""

import io
import tempfile
from pathlib import Path

import duckdb
import polars as pl

from cases import Case
from timing import Run, timed

VERSIONS = f"Polars {pl.__version__}, DuckDB {duckdb.__version__}"
POLARS_TYPES = {int: pl.Int32, str: pl.String}
DUCKDB_TYPES = {int: "INTEGER", str: "VARCHAR"}


def polars_plan(case: Case, path: Path) -> pl.LazyFrame:
    schema = {name: POLARS_TYPES[kind] for name, kind in case.table.columns.items()}
    return case.polars(pl.scan_csv(path, schema=schema, glob=False,
                                   separator=case.table.separator))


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


def duckdb_copy(case: Case, path: Path) -> Run:
    """DuckDB writes only to files, so it gets one in memory. Reading that back is not timed."""
    columns = {name: DUCKDB_TYPES[kind] for name, kind in case.table.columns.items()}
    source = str(path).replace("'", "''")
    with duckdb.connect() as database, tempfile.NamedTemporaryFile(dir="/dev/shm") as out:
        database.execute("set enable_progress_bar = false")
        database.execute(f"""create view sales as from read_csv('{source}', columns = {columns},
                             auto_detect = false, header = true, quote = '"', escape = '"',
                             delim = '{case.table.separator}')""")

        def work() -> bytes:
            database.execute(f"""copy ({case.sql}) to '{out.name}'
                                 (format csv, header, use_tmp_file false)""")
            return b""

        return Run(timed(work).seconds, Path(out.name).read_bytes())
