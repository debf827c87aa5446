"""The connector gives the same rows with pushdown on and off, and fails with a reason."""

import io
import os
import re
import unittest
from collections import Counter
from contextlib import redirect_stdout
from decimal import Decimal
from functools import cache
from random import Random
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from pushdown_cases import COLUMNS, ODD, SCHEMA, Row, comparison, condition, table
from support import ROOT, Site, mounted, session

TEXT, ROWS = table(Random(1), 120)
WIDE = [f"a rather long heading {i}" for i in range(80)]
FILES = {
    "t.csv": TEXT,
    "people.csv": "id,age,region,email\n1,30,US,a@x\n2,50,US,b@x\n3,old,EU,c@x\n4,20,APAC,d@x\n",
    "kinds.csv": "n,code,price,day,at,ok,x,late,none\n"
                 + "1,12,1.5,2024-01-31,2024-01-31T10:00Z,true,1.5e-3,1,\n" * 3000
                 + "NA,007,-2.125,,2024-01-31T10:00:01.5+01:00,False,2,one,\n",
    "edges.csv": "big,wide,fine,local,ok,sure,day,sum\n"
                 "1000000000000000000,0.1234567890123456789,2024-01-31T10:00:00.123456789Z,"
                 '2024-01-31 10:00:00.5,true,true,31/01/2024,"1,234.5"\n'
                 "1,1,,2024-02-01,NA,,01/02/2024,NA\n",
    "prix@é.csv": "id;prix\n1;1.234\n2;0,5\n",
    "halves.csv": "n\n0.5\n0.5\n2\n",
    "small.csv": "b,s,f\n127,32767,0.1\n127,32767,16777217\n-1,5,1e-50\nNA,,\n",
    "empty.csv": "",
    "headed.csv": "n\n",
    "meters.csv": "id,kwh,email\n1,5,a@x\n2,6,b@x\n3,7,c@x\n",
    "consents.csv": "subject,purpose,optional,until\n1,savings,email,\n3,savings,,\n",
    "times.csv": "at\n2024-01-31 10:00\n2024-01-31T10:00Z\n",
    "grows.csv": "n\n1\n",
    "days/1.csv": "a,b\n1,x\n",
    "days/2.csv": "b,a\ny,2\n",
    "wide.csv": "".join(",".join(map(str, line)) + "\n"
                        for line in (WIDE, range(80), range(100, 180))),
    "cridfs.yaml": f"""
users: {{{os.getuid()}: [staff]}}
purposes: {{savings: {{allow: staff}}}}
tables:
  "**": {{public: "*"}}
  t.csv: {{read: {{missing: ["?"], decimal: "."}}}}
  people.csv:
    public: "*"
    columns: {{email: {{label: staff}}}}
    rules: [{{where: region = 'EU', label: eu}}]
  meters.csv:
    subject: id
    consents: consents.csv
    purposes: {{savings: {{columns: [id, kwh], optional: [email]}}}}
views:
  young.csv: {{from: "people.csv?where=age<40"}}
  piped.csv: {{from: "halves.csv?stream"}}
""",
}


@cache
def site() -> Site:
    return unittest.enterModuleContext(mounted(FILES))


@cache
def spark() -> SparkSession:
    return unittest.enterModuleContext(session())


def setUpModule() -> None:
    # Compiling each of many tiny queries would take most of the time.
    spark().conf.set("spark.sql.codegen.wholeStage", "false")
    spark().conf.set("spark.sql.codegen.factoryMode", "NO_CODEGEN")
    spark().conf.set("spark.sql.adaptive.enabled", "false")
    load("t.csv", SCHEMA).createTempView("pushed")
    load("t.csv", SCHEMA, pushdown="false", partitions="1").createTempView("kept")


def load(name: str, schema: str | None = None, **options: str) -> DataFrame:
    reader = spark().read.format("cridfs").options(**{"partitions": "2", **options})
    return (reader.schema(schema) if schema else reader).load(f"{site().mount}/{name}")


def rows(frame: DataFrame) -> list[tuple[Any, ...]]:
    return [tuple(row) for row in frame.collect()]


def scan(frame: DataFrame) -> str:
    plan = str(frame._jdf.queryExecution().executedPlan().toString())
    return next(line for line in plan.splitlines() if "BatchScan" in line)


def totals(group: list[Row], name: str, functions: list[str]) -> list[Any]:
    values = [row[name] for row in group if row[name] is not None]
    known: dict[str, Any] = {"sum": sum, "min": min, "max": max}
    return [len(group), len(values), *(known[f](values) if values else None for f in functions)]


class SameRows(unittest.TestCase):
    def test_every_spelling_is_read(self) -> None:
        self.assertEqual([row.asDict() for row in spark().table("pushed").collect()], ROWS)

    def test_random_filters(self) -> None:
        random = Random(2)
        cases = [comparison(random, name) for name in COLUMNS for _ in range(8)]
        cases += [condition(random, 2) for _ in range(20)]
        pushed = rows(spark().sql(" union all ".join(
            f"select {i}, id from pushed where {sql}" for i, (sql, _) in enumerate(cases))))
        kept = rows(spark().sql(f"select {', '.join(sql for sql, _ in cases)} from kept"))
        for i, (sql, test) in enumerate(cases):
            with self.subTest(sql):
                self.assertEqual([row[i] for row in kept], [test(row) for row in ROWS])
                self.assertEqual([number for case, number in pushed if case == i],
                                 [row["id"] for row in ROWS if test(row)])

    def test_random_aggregates(self) -> None:
        random = Random(3)
        every = ["sum", "min", "max"]
        measures: list[tuple[str, list[str]]] = [
            ("n", every), ("price", every), ("in", every), ("day", every[1:]), ("word", [])]
        for i, key in enumerate(COLUMNS):
            name, functions = measures[i % len(measures)]
            sql, test = comparison(random, random.choice(["n", "price", "ok"]))
            chosen = [row for row in ROWS if test(row)]
            expected = Counter(
                (value, *totals([row for row in chosen if row[key] == value], name, functions))
                for value in {row[key] for row in chosen})
            calls = ", ".join(f"{function}(`{name}`)" for function in ["count", *functions])
            for view in ("pushed", "kept"):
                with self.subTest(key=key, name=name, where=sql, view=view):
                    frame = spark().sql(
                        f"select `{key}`, count(*), {calls} from {view} where {sql} group by 1")
                    self.assertEqual(Counter(rows(frame)), expected)
                    self.assertEqual("agg=" in scan(frame), view == "pushed")

    def test_sums_outgrow_their_column(self) -> None:
        frame = spark().sql("select sum(n), sum(price), count(*) from pushed where n > 0")
        chosen = [row for row in ROWS if (row["n"] or 0) > 0]
        sums = [sum(row[name] or 0 for row in chosen) for name in ("n", "price")]
        self.assertEqual(rows(frame), [(*sums, len(chosen))])

    def test_small_types(self) -> None:
        for pushdown in ("true", "false"):
            small = load("small.csv", "b byte, s short, f float", pushdown=pushdown, partitions="1")
            sums = small.where("b > -5").selectExpr("sum(b)", "sum(s)", "min(b)", "count(f)")
            self.assertEqual(rows(sums), [(253, 65539, -1, 3)])
            self.assertEqual(rows(small.where("f in (float(16777216), float(0))").select("s", "f")),
                             [(32767, 2.0**24), (5, 0.0)])

    def test_an_empty_table_counts_zero(self) -> None:
        for name in ("empty.csv", "headed.csv"):
            self.assertEqual(rows(load(name).selectExpr("count(*)")), [(0,)])

    def test_the_plan_shows_what_is_pushed(self) -> None:
        shown = scan(load("people.csv").where("age < 40 and region = 'US'").select("id").limit(3))
        for part in ("where=age<40", "where=region='US'", "limit=3"):
            self.assertIn(part, shown)
        self.assertNotIn("email", shown)
        pushed = spark().table("pushed")
        self.assertIn("where=contains(", scan(pushed.where(pushed[ODD].contains("'/"))))

    def test_the_manual_runs(self) -> None:
        page = (ROOT / "docs/spark.md").read_text()
        code, = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
        with redirect_stdout(io.StringIO()) as plan:
            exec(code.replace("/mnt/views/sales.csv", str(site().mount / "people.csv")),
                 {"spark": spark()})
        self.assertIn("where=age<40", plan.getvalue())

    def test_collations_and_zones_are_left_to_spark(self) -> None:
        people = load("people.csv", "region string collate utf8_lcase")
        self.assertEqual(rows(people.where("region = 'us'")), [("US",), ("US",)])
        spark().conf.set("spark.sql.session.timeZone", "Europe/Oslo")
        self.addCleanup(spark().conf.set, "spark.sql.session.timeZone", "UTC")
        times = load("times.csv", "at timestamp").where("at <= timestamp'2024-01-31 10:00'")
        self.assertEqual(rows(times.selectExpr("string(at)")), [("2024-01-31 10:00:00",)])


class Sources(unittest.TestCase):
    def test_inference_sees_every_row(self) -> None:
        self.assertEqual([kind for _, kind in load("kinds.csv").dtypes],
                         ["bigint", "string", "decimal(18,3)", "date", "timestamp", "boolean",
                          "double", "string", "string"])

    def test_an_inferred_type_loses_nothing(self) -> None:
        edges = load("edges.csv")
        self.assertEqual([kind for _, kind in edges.dtypes],
                         ["decimal(38,0)", "decimal(38,19)", "string", "timestamp_ntz", "string",
                          "boolean", "date", "decimal(18,1)"])
        self.assertEqual(
            rows(edges.selectExpr(*(f"string({name})" for name in edges.columns))),
            [("1000000000000000000", "0.1234567890123456789", "2024-01-31T10:00:00.123456789Z",
              "2024-01-31 10:00:00.5", "true", "true", "2024-01-31", "1234.5"),
             ("1", "1.0000000000000000000", None, "2024-02-01 00:00:00", "NA", None, "2024-02-01",
              None)])

    def test_types_are_those_of_the_view(self) -> None:
        for name, expected in {"people.csv?cols=age": [("age", "bigint")],  # `old` is hidden
                               "edges.csv?cols=ok&limit=1": [("ok", "boolean")],
                               "piped.csv": [("n", "decimal(18,1)")],
                               "headed.csv": [("n", "string")],
                               "empty.csv": []}.items():
            with self.subTest(name):
                self.assertEqual(load(name).dtypes, expected)

    def test_labels(self) -> None:
        self.assertEqual(rows(load("people.csv").select("age", "email")),
                         [(30, "a@x"), (50, "b@x"), (20, "d@x")])
        self.assertEqual(rows(load("people.csv", "EMAIL string", auths="")), [(None,)] * 3)

    def test_a_purpose(self) -> None:
        self.assertEqual(rows(load("meters.csv", purpose="savings")), [(1, 5, "a@x"), (3, 7, None)])

    def test_folders_and_named_views(self) -> None:
        self.assertEqual(rows(load("days").where("a > 1")), [(2, "y")])
        self.assertEqual(load("young.csv", pushdown="false").count(), 2)

    def test_an_odd_name_and_a_decimal_comma(self) -> None:
        self.assertEqual(rows(load("prix@é.csv", "prix decimal(6,1)")),
                         [(Decimal(1234),), (Decimal("0.5"),)])

    def test_a_path_keeps_the_meaning_of_its_query(self) -> None:
        for name, expected in {"people.csv@where=region='US'@cols=age.csv": [(30,)],
                               "people.csv?sort=-age&limit=2&cols=age": [(30,)],
                               "people.csv?group=region&agg=age=max(age)": [("APAC", "20")]
                               }.items():
            with self.subTest(name):
                self.assertEqual(rows(load(name).where("age < 40")), expected)

    def test_more_columns_than_a_name_holds(self) -> None:
        self.assertEqual(rows(load("wide.csv").where(f"`{WIDE[0]}` > 0")), [tuple(range(100, 180))])


class Failures(unittest.TestCase):
    def test_refusals_carry_the_reason(self) -> None:
        cases: list[tuple[str, str, str | None, dict[str, str]]] = [
            ("no such table", "nope.csv", "n int", {}),
            ("no column 'agee'", "people.csv", "agee int", {}),
            (r": [^?]*\beu\b[^?]*$", "people.csv", None, {"auths": "eu"}),
            ("only for a stated purpose", "meters.csv", None, {}),
            ("purpose 'savings&limit=0'", "meters.csv", None, {"purpose": "savings&limit=0"}),
            ("only string columns", "prix@é.csv?group=prix", "prix double", {}),
            ("named twice", "people.csv?cols=id,id", None, {}),
            ("partitions must be", "people.csv", None, {"partitions": "0"}),
            ("'one' in column 'late' is not a number", "kinds.csv", "late int", {})]
        for reason, name, schema, options in cases:
            with self.subTest(reason), self.assertRaisesRegex(Exception, "(?m)" + reason):
                load(name, schema, **options).collect()

    def test_a_cell_must_fit_its_type(self) -> None:
        for pushdown in ("true", "false"):
            with self.assertRaisesRegex(Exception, "'0.5' in column 'n' does not fit int"):
                load("halves.csv", "n int", pushdown=pushdown).selectExpr("sum(n)").collect()
            lenient = load("halves.csv", "n int", pushdown=pushdown, bad="null")
            self.assertEqual(rows(lenient.where("n < 5").selectExpr("sum(n)")), [(2,)])

    def test_a_changed_source_fails_the_job(self) -> None:
        before = load("grows.csv")
        with open(site().data / "grows.csv", "a") as file:
            file.write("2\n")
        with self.assertRaisesRegex(Exception, r"&stream: .*(version|changed)"):
            before.collect()
        self.assertEqual(load("grows.csv").count(), 2)


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # pyspark leaves its sockets to the collector
