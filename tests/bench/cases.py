"""What is measured. A case says the same thing three ways, and sets a target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

import polars as pl

from tables import (CELL_LABELLED, GZIPPED, LABELLED, PATIENT_LABELLED, PLAIN, QUOTED, ROWS,
                    SERVED_NAME, SIDE_NAME, SPELLED, TIDY, UNTIDY, WIDE, Table)

FASTER_PEER = "the faster peer"
DUCKDB = "DuckDB"
POLARS = "Polars"
PARQUET = "the faster peer on Parquet"
DUCKDB_TABLE = "DuckDB's table"
ZCAT = "zcat"
MAWK = "mawk"


@dataclass(frozen=True)
class Case:
    name: str
    query: str  # the view's name, after the `?`
    sql: str  # over the views `sales` and, if `joins`, `customers`
    polars: Callable[..., pl.LazyFrame]  # takes the same tables
    speedup: float  # the target: the time of `against`, divided by that of cridfs
    against: "str | Case" = FASTER_PEER  # a peer, PARQUET, ZCAT, MAWK, or cridfs in another case
    per_byte: bool = False  # times are divided by the size of each case's file
    table: Table = PLAIN
    indexed: bool = True
    options: tuple[str, ...] = ()  # for `cridfs mount`
    settings: str = ""  # the table's, in the policy
    process: str = ""  # if given, the view is this process, with no query
    awk: str = ""  # the program for MAWK
    joins: bool = False
    numbers: tuple[tuple[str, type], ...] = ()  # columns that the peers must not take for text
    any_order: bool = False  # the peers need not keep the order of rows, which would slow them
    is_rounded: bool = False  # the peers' quotients are binary, so only nine digits are compared


FILTER = Case(
    "filter: 2 of 9 columns, 30% of rows",
    query="cols=1,3&where=age<40",
    sql="select id, age from sales where age < 40",
    polars=lambda sales: sales.filter(pl.col("age") < 40).select("id", "age"),
    speedup=3,
)

LETTERS = Case(
    "letters: group by an item's first letter",
    query="group=letter=left(item,1)&agg=n=count()",
    sql="select left(item, 1) as letter, count(*) as n from sales group by letter",
    polars=lambda sales: sales.group_by(letter=pl.col("item").str.head(1)).agg(n=pl.len()),
    speedup=1,
    any_order=True,
)

LETTER_PROCESS = f"""
state n = {{}}
on "{SERVED_NAME}" {{
  letter = left(item, 1)
  n[letter] = coalesce(n[letter], 0) + 1
}}
on end {{ for first, seen in n {{ emit letter = first, n = seen }} }}
"""

LETTER_AWK = """
BEGIN { FS = OFS = "," }
NR > 1 { n[substr($2, 1, 1)]++ }
END { print "letter,n"; for (letter in n) print letter, n[letter] }
"""

EXACT_AMOUNT = (("amount", Decimal),)


def grouped(name: str, key: str, speedup: float) -> Case:
    return Case(
        name,
        query=f"group={key}&agg=n=count(),total=sum(amount)",
        sql=f"select {key}, count(*) as n, sum(amount) as total from sales group by {key}",
        polars=lambda sales: sales.group_by(key).agg(n=pl.len(), total=pl.sum("amount")),
        speedup=speedup,
        numbers=EXACT_AMOUNT,
        any_order=True,
    )


def labelled(name: str, sql: str, table: Table = PLAIN, settings: str = "") -> Case:
    return replace(FILTER, name=name, sql=sql, table=table, settings=settings, against=FILTER,
                   speedup=1 / 1.15, options=("--auths", "sales,eu"))


def untidy(table: Table, indexed: bool) -> Case:
    tidy = replace(FILTER, table=TIDY, indexed=indexed)
    return replace(tidy, name=f"untidy-{table.style}{'' if indexed else '-unindexed'}: filter",
                   table=table, against=tidy, speedup=1 / 2)


HELD = ("sales", "sales&(eu|audit)")
WANTED_ID = ROWS * 7 // 10
WANTED_EMAIL = "user77777@example.org"
PATTERN = "[0-4]{2}7[0-9]*9@ex.*org$"

LOOKUP = Case(
    "lookup: one row by ascending id",
    query=f"where=id={WANTED_ID}",
    sql=f"select * from sales where id = {WANTED_ID}",
    polars=lambda sales: sales.filter(pl.col("id") == WANTED_ID),
    speedup=100,
)
KEY_LOOKUP = Case(
    "key-lookup: by a text key in no order",
    query=f"where=email='{WANTED_EMAIL}'",
    sql=f"select * from sales where email = '{WANTED_EMAIL}'",
    polars=lambda sales: sales.filter(pl.col("email") == WANTED_EMAIL),
    speedup=20,
)
REGEX = Case(
    "regex: a regular expression",
    query=f"cols=id,email&where=email~'{PATTERN}'",
    sql=f"select id, email from sales where regexp_matches(email, '{PATTERN}')",
    polars=lambda sales: sales.filter(pl.col("email").str.contains(PATTERN)).select("id", "email"),
    speedup=2,
)
FEW_GROUPS = grouped("few-groups: count and sum by region", "region", speedup=2)


def question(name: str, query: str, sql: str, polars: Callable[..., pl.LazyFrame]) -> Case:
    return Case(name, query, sql, polars, speedup=1, numbers=EXACT_AMOUNT, any_order=True)


# What someone asks who has gone to the trouble of converting the table.
SECOND_QUESTIONS = [
    replace(LOOKUP, query=f"{LOOKUP.query}&cols=id,item,amount",
            sql=LOOKUP.sql.replace("*", "id, item, amount"),
            polars=lambda sales: LOOKUP.polars(sales).select("id", "item", "amount")),
    replace(KEY_LOOKUP, query=f"{KEY_LOOKUP.query}&cols=id,item,amount",
            sql=KEY_LOOKUP.sql.replace("*", "id, item, amount"),
            polars=lambda sales: KEY_LOOKUP.polars(sales).select("id", "item", "amount")),
    question("count: all rows", "agg=n=count()", "select count(*) as n from sales",
             lambda sales: sales.select(n=pl.len())),
    FILTER,
    FEW_GROUPS,
    question("months: count by left(date,7)", "group=month=left(date,7)&agg=n=count()",
             "select left(date, 7) as month, count(*) as n from sales group by month",
             lambda sales: sales.group_by(month=pl.col("date").str.head(7)).agg(n=pl.len())),
    replace(question(
        "products: sum(a*b) and avg by region", "group=region&agg=s=sum(amount*age),a=avg(age)",
        "select region, sum(amount * age) as s, avg(age) as a from sales group by region",
        lambda sales: sales.group_by("region").agg(s=(pl.col("amount") * pl.col("age")).sum(),
                                                   a=pl.mean("age"))), is_rounded=True),
    question("arithmetic: where=a*2>b+150", "cols=id&where=age*2>amount+150",
             "select id from sales where age * 2 > amount + 150",
             lambda sales: sales.filter(pl.col("age") * 2 > pl.col("amount") + 150).select("id")),
    replace(question(
        "median: by region", "group=region&agg=m=median(amount)",
        "select region, median(amount::double) as m from sales group by region",
        lambda sales: sales.group_by("region").agg(m=pl.col("amount").cast(pl.Float64).median())),
        is_rounded=True),
    question("distinct: emails by region", "group=region&agg=n=count_distinct(email)",
             "select region, count(distinct email) as n from sales group by region",
             lambda sales: sales.group_by("region").agg(n=pl.n_unique("email"))),
    REGEX,
    replace(question(
        "sort: all rows", "sort=amount,id&cols=id,amount",
        "select id, amount from sales order by amount, id",
        lambda sales: sales.select("id", "amount").sort("amount", "id")), any_order=False),
]
COLUMNAR = [replace(case, name=f"parquet-{case.name}", against=PARQUET, speedup=1,
                    numbers=EXACT_AMOUNT) for case in SECOND_QUESTIONS]
# The peers filter on the labels' text.
COLUMNAR_LABELLED = [replace(case, name=case.name.replace("parquet-", "parquet-labels-"),
                             table=LABELLED, options=("--auths", "sales,eu")) for case in COLUMNAR]

ID_LOOKUP = SECOND_QUESTIONS[0]
LABELLED_LOOKUPS = [
    replace(ID_LOOKUP, name="classes-cells: lookup, half the ids hidden", table=CELL_LABELLED,
            sql=f'{ID_LOOKUP.sql} and "id@label" in {HELD}', options=("--auths", "sales,eu"),
            against=ID_LOOKUP, speedup=1 / 2),
    replace(ID_LOOKUP, name="classes-audit: lookup, 100,000 labels", table=PATIENT_LABELLED,
            options=("--auths", "audit"), against=ID_LOOKUP, speedup=1 / 2),
    Case("classes-few: the rows of 2 of 100,000 labels", query="cols=id,amount", speedup=1,
         sql="""select id, amount from sales where "@label" in ('p77|audit', 'p9000|audit')""",
         polars=lambda sales: sales.filter(
             pl.col("@label").is_in(["p77|audit", "p9000|audit"])).select("id", "amount"),
         table=PATIENT_LABELLED, options=("--auths", "p77,p9000")),
]

CASES = [
    FILTER,
    Case(
        "all-columns: 30% of whole rows",
        query="where=age<40",
        sql="select * from sales where age < 40",
        polars=lambda sales: sales.filter(pl.col("age") < 40),
        speedup=1,
    ),
    LOOKUP,
    KEY_LOOKUP,
    REGEX,
    Case(
        "wide: 2 of 100 columns",
        query="cols=c3,c72",
        sql="select c3, c72 from sales",
        polars=lambda sales: sales.select("c3", "c72"),
        speedup=2,
        table=WIDE,
    ),
    replace(FILTER, name="all-quoted: filter, every cell quoted", table=QUOTED, speedup=2),
    labelled("row-labels: half the rows hidden", table=LABELLED,
             sql=f'{FILTER.sql} and "@label" in {HELD}'),
    labelled("cell-labels: half the ids hidden", table=CELL_LABELLED,
             sql=f'select if("id@label" in {HELD}, id, null) as id, age from sales where age < 40'),
    labelled("policy-labels: a rule and a column",
             settings="public: '*', columns: {email: {label: pii}},"
                      " rules: [{where: region = 'US', label: us}]",
             sql=f"{FILTER.sql} and region <> 'US'"),
    replace(FILTER, name="unindexed: filter, no index yet", indexed=False,
            speedup=1),
    *(replace(FILTER, name=f"{table.style}: filter", table=table,
              speedup=1 / 1.3, against=FILTER, per_byte=True) for table in SPELLED),
    *(untidy(table, indexed) for table in UNTIDY for indexed in (True, False)),
    replace(FILTER, name="gzip: filter", table=GZIPPED, speedup=1 / 1.3, against=ZCAT),
    replace(FILTER, name="gzip-unindexed: filter, no index yet", table=GZIPPED, indexed=False,
            speedup=1 / 1.3, against=ZCAT),
    FEW_GROUPS,
    grouped("many-groups: count and sum by email", "email", speedup=1),
    Case(
        "top: the 10 largest amounts",
        query="sort=-amount,id&limit=10&cols=id,amount",
        sql="select id, amount from sales order by amount desc, id limit 10",
        polars=lambda sales: sales.select("id", "amount").sort(
            "amount", "id", descending=[True, False]).head(10),
        speedup=1,
        numbers=EXACT_AMOUNT,
    ),
    Case(
        "join: to 100,000 customers",
        query=f"join={SIDE_NAME}(email)&cols=id,tier,credit",
        sql="select id, tier, credit from sales left join customers using (email)",
        polars=lambda sales, customers: sales.join(customers, on="email", how="left").select(
            "id", "tier", "credit"),
        speedup=1,
        joins=True,
        any_order=True,
    ),
    LETTERS,
    replace(LETTERS, name="process: count letters", process=LETTER_PROCESS,
            speedup=1 / 3, against=LETTERS),
    replace(LETTERS, name="process-mawk: count letters", process=LETTER_PROCESS, awk=LETTER_AWK,
            against=MAWK),
    *COLUMNAR,
    *COLUMNAR_LABELLED,
    *LABELLED_LOOKUPS,
]


def chosen(words: list[str]) -> list[Case]:
    return [case for case in CASES if not words or any(word in case.name for word in words)]
