"""Trials of joins, windows and `describe`, with a rule that hides 3 of 8 rows."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

import peers
from cases import FILTER, PARQUET
from formats import medians
from governance import DOCTORS, GRANTS, PATIENTS, make_visits
from mounts import SHARED_INDEX, fresh_mount
from timing import Run, timed
from trials import Figure, Trial

POLICY = """tables:
  visits.csv: {public: "*", rules: [{where: "age<45", label: young}]}
  "side-*.csv": {public: "*"}
"""
SIDES = {
    "team": f"""select 'p' || i % {PATIENTS} as patient, hash(i) % {DOCTORS} as member
                from range({GRANTS}) as t(i)""",
    "rates": """select 'ward' || i % 20 as ward, i // 20 as age, i as rate
                from range(2000) as t(i)""",
}
COLUMNS = ("id", "patient", "doctor", "age", "ward", "fee", "day", "note")


@dataclass(frozen=True)
class Question:
    name: str
    query: str
    sql: str  # over `visits`, and the SIDES
    polars: Callable[..., pl.LazyFrame]  # takes the same, by name


QUESTIONS = [
    Question("one-to-many", "inner=side-team.csv(patient)&cols=id,member",
             "select id, member from visits join team using (patient)",
             lambda visits, team, **_: visits.join(team, on="patient").select("id", "member")),
    Question("two-keys", "join=side-rates.csv(ward,age)&cols=id,rate",
             "select id, rate from visits left join rates using (ward, age)",
             lambda visits, rates, **_: visits.with_columns(pl.col("age").cast(pl.Int64)).join(
                 rates, on=["ward", "age"], how="left").select("id", "rate")),
    Question("top-three",
             "window=r=row_number()&by=patient&order=-fee&then&where=r<=3&cols=patient,fee",
             """select patient, fee from visits
                qualify row_number() over (partition by patient order by fee desc) <= 3""",
             lambda visits, **_: visits.group_by("patient").agg(
                 pl.col("fee").top_k(3)).explode("fee")),
    Question("running-sum", "window=run=sum(fee)&order=id&cols=id,run",
             "select id, sum(fee) over (order by id rows unbounded preceding) as run from visits",
             lambda visits, **_: visits.sort("id").select("id", run=pl.col("fee").cum_sum())),
    Question("describe", "describe&then&cols=column,values,distinct,min,max",
             " union all ".join(
                 f"""select '{c}' as "column", count({c}) as "values", count(distinct {c}) as
                     "distinct", min({c})::text as min, max({c})::text as max from visits"""
                 for c in COLUMNS),
             lambda visits, **_: pl.concat(visits.select(
                 column=pl.lit(c), values=pl.count(c), distinct=pl.n_unique(c),
                 min=pl.min(c).cast(str), max=pl.max(c).cast(str)) for c in COLUMNS)),
]


def write_tables(build: Path) -> dict[str, str]:
    """Gives the Parquet file of each table."""
    data = make_visits(build)
    for name, rows in SIDES.items():
        if not (data / f"side-{name}.csv").exists():
            duckdb.execute(f"""copy ({rows}) to '{data}-side-{name}.parquet';
                               copy ({rows}) to '{data}/side-{name}.csv'""")
    (data / "cridfs.yaml").touch(mode=0o600)
    (data / "cridfs.yaml").write_text(POLICY)
    return {"visits": f"{data}.parquet"} | {name: f"{data}-side-{name}.parquet" for name in SIDES}


def ask(question: Question, build: Path) -> list[Figure]:
    files, name = write_tables(build), f"questions: {question.name}"

    def ours() -> Run:
        with fresh_mount(build / "cridfs", make_visits(build),
                         index=build / "bench" / SHARED_INDEX) as mount:
            return timed((mount.path / f"visits.csv?{question.query}").read_bytes)

    def polars() -> bytes:
        tables = {table: pl.scan_parquet(file) for table, file in files.items()}
        tables["visits"] = tables["visits"].filter(pl.col("age") >= 45)
        out = io.BytesIO()
        question.polars(**tables).collect().write_csv(out)
        return out.getvalue()

    views = [f"create view {table} as from '{file}' {'where age >= 45' * (table == 'visits')}"
             for table, file in files.items()]
    own, *others = medians(name, lambda: [
        ours(), timed(polars), peers.duckdb_run(replace(FILTER, sql=question.sql), views)])
    return [Figure(name, "ms", own, min(others), PARQUET, 1)]


TRIALS = [Trial(f"questions-{question.name}", partial(ask, question)) for question in QUESTIONS]
