"""Polars and DuckDB, in this process, turning the source into CSV bytes in memory.

Against PARQUET, they start from their own copies of the table, which are not timed.
"""

import io
import tempfile
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl

from cases import HELD, PARQUET, Case
from tables import Table
from timing import Run, timed

VERSIONS = f"Polars {pl.__version__}, DuckDB {duckdb.__version__}"
POLARS_TYPES = {int: pl.Int32, float: pl.Float64, str: pl.String, Decimal: pl.Decimal(18, 2)}
DUCKDB_TYPES = {int: "INTEGER", float: "DOUBLE", str: "VARCHAR", Decimal: "DECIMAL(18, 2)"}


def sources(case: Case, path: Path) -> list[tuple[Table, Path]]:
    own = replace(case.table, columns=case.table.columns | dict(case.numbers))
    side = case.table.beside if case.joins else None
    return [(own, path), *([(side, path.with_name(side.name))] if side else [])]


def converted(case: Case, path: Path, ending: str) -> Path:
    """The table as Parquet, or as DuckDB's own, written by DuckDB with its defaults."""
    copy = path.parent.with_suffix(ending)
    if not copy.exists() or copy.stat().st_mtime < path.stat().st_mtime:
        unfinished = copy.with_name(".unfinished")
        unfinished.unlink(missing_ok=True)
        with duckdb.connect() as database:
            database.execute(duckdb_view(*sources(case, path)[0]))
            database.execute(
                f"copy sales to '{unfinished}' (format parquet)" if ending == ".parquet"
                else f"attach '{unfinished}' as own; create table own.t as from sales")
        unfinished.rename(copy)
    return copy


def polars_plan(case: Case, path: Path) -> pl.LazyFrame:
    if case.against == PARQUET:
        sales = pl.scan_parquet(converted(case, path, ".parquet"))
        labelled = "@label" in case.table.columns
        return case.polars(sales.filter(pl.col("@label").is_in(HELD)) if labelled else sales)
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


def duckdb_source(table: Table, path: Path) -> str:
    columns = {name: DUCKDB_TYPES[kind] for name, kind in table.columns.items()}
    source = str(path).replace("'", "''")
    return f"""read_csv('{source}', columns = {columns}, auto_detect = false, header = true,
               quote = '"', escape = '"', delim = '{table.separator}')"""


def duckdb_view(table: Table, path: Path) -> str:
    return f"create view {Path(table.name).stem} as from {duckdb_source(table, path)}"


def stored_view(case: Case, source: str) -> str:
    held = f'where "@label" in {HELD}' if "@label" in case.table.columns else ""
    return f"create view sales as from {source} {held}"


def duckdb_copy(case: Case, path: Path) -> Run:
    if case.against == PARQUET:
        return duckdb_run(case, [stored_view(case, f"'{converted(case, path, '.parquet')}'")])
    return duckdb_run(case, [duckdb_view(table, file) for table, file in sources(case, path)])


def duckdb_table(case: Case, path: Path) -> Run:
    """The query has run once, so the table is in DuckDB's own cache."""
    return duckdb_run(case, [f"attach '{converted(case, path, '.duckdb')}' as own (read_only)",
                             stored_view(case, "own.t"), f"create temp table warm as {case.sql}"])


def duckdb_run(case: Case, preparations: list[str]) -> Run:
    """DuckDB writes only to files, so it gets one in memory. Reading that back is not timed."""
    with duckdb.connect() as database, tempfile.NamedTemporaryFile(dir="/dev/shm") as out:
        database.execute("set enable_progress_bar = false")
        for statement in preparations:
            database.execute(statement)

        def work() -> bytes:
            database.execute(f"""copy ({case.sql}) to '{out.name}'
                                 (format csv, header, use_tmp_file false)""")
            return b""

        return Run(timed(work).seconds, Path(out.name).read_bytes())
