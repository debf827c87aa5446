"""What is measured. A case says the same thing three ways, and sets a target."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from tables import GZIPPED, LABELLED, PLAIN, ROWS, SPELLED, Table

FASTER_PEER = "the faster peer"
DUCKDB = "DuckDB"
POLARS = "Polars"
ZCAT = "zcat"


@dataclass(frozen=True)
class Case:
    name: str
    query: str  # the view's name, after the `?`
    sql: str  # over the view `sales`
    polars: Callable[[pl.LazyFrame], pl.LazyFrame]
    speedup: float  # the target: the time of `against`, divided by that of cridfs
    against: "str | Case" = FASTER_PEER  # a peer, ZCAT, or cridfs itself in another case
    per_byte: bool = False  # times are divided by the size of each case's file
    table: Table = PLAIN
    indexed: bool = True
    options: tuple[str, ...] = ()  # for `cridfs mount`


FILTER = Case(
    "filter: 2 of 9 columns, 30% of rows",
    query="cols=1,3&where=age<40",
    sql="select id, age from sales where age < 40",
    polars=lambda sales: sales.filter(pl.col("age") < 40).select("id", "age"),
    speedup=1.5,
)

WANTED_ID = ROWS * 7 // 10

CASES = [
    FILTER,
    Case(
        "lookup: one row by ascending id",
        query=f"where=id={WANTED_ID}",
        sql=f"select * from sales where id = {WANTED_ID}",
        polars=lambda sales: sales.filter(pl.col("id") == WANTED_ID),
        speedup=20,
    ),
    Case(
        "labels: filter, half the rows hidden",
        query=FILTER.query,
        sql=FILTER.sql + """ and "@label" in ('sales', 'sales&(eu|audit)')""",
        polars=lambda sales: FILTER.polars(
            sales.filter(pl.col("@label").is_in(["sales", "sales&(eu|audit)"]))),
        speedup=1 / 1.5,
        against=FILTER,
        table=LABELLED,
        options=("--auths", "sales,eu"),
    ),
    replace(FILTER, name="unindexed: filter, no index yet", indexed=False,
            speedup=1, against=DUCKDB),
    *(replace(FILTER, name=f"{table.style}: filter", table=table,
              speedup=1 / 1.3, against=FILTER, per_byte=True) for table in SPELLED),
    replace(FILTER, name="gzip: filter", table=GZIPPED, speedup=1 / 1.3, against=ZCAT),
    replace(FILTER, name="gzip-unindexed: filter, no index yet", table=GZIPPED, indexed=False,
            speedup=1 / 1.3, against=ZCAT),
]


def chosen(words: list[str]) -> list[Case]:
    """The cases with any of the words in their name, and those that they are held against."""
    picked = [case for case in CASES if not words or any(word in case.name for word in words)]
    return [case for case in CASES
            if case in picked or any(other.against is case for other in picked)]
