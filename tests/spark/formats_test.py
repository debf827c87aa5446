"""Parquet files and workbooks, between cridfs and the programs that write and read them."""

import csv
import datetime as dt
import functools
import io
import json
import math
import random
import re
import struct
import subprocess
import tempfile
import unittest
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from support import CRIDFS, Site, mounted, mounted_over, session

Columns = Mapping[str, Sequence[Any]]

TEXTS = ["plain", "a,b", 'say "x"', "two\nlines", "cr\r\nlf", " padded ", "007", "NA", "=1+1",
         "żółć 日本語 🙂", "#note", "back\\slash", "x" * 300]
MOMENTS = [dt.datetime(2024, 2, 29, 12, 30, 5, 123000), dt.datetime(1969, 12, 31, 23, 59, 59, 1000),
           dt.datetime(1970, 1, 1), dt.datetime(1900, 1, 1, 0, 0, 1)]
FLOATS = [0.1, -2.5, 1 / 3, 1e15, 1e16, 12345678901234568.0, 2.0**53 + 2, 1e-5, 5e-324,
          1.7976931348623157e308, math.inf, -math.inf]
FLAT = {
    "bool": (pa.bool_(), [True, False]),
    "i8": (pa.int8(), [-128, 0, 127]),
    "i32": (pa.int32(), [-2**31, 2**31 - 1, 5]),
    "i64": (pa.int64(), [-2**63, 2**63 - 1, 5]),
    "u32": (pa.uint32(), [0, 2**32 - 1]),
    "u64": (pa.uint64(), [0, 2**64 - 1]),
    "f32": (pa.float32(), [0.1, -1.5e6, 3.4e38, 1e-45, 16777216.0]),
    "f64": (pa.float64(), FLOATS),
    "d9": (pa.decimal128(9, 2), [Decimal("-0.05"), Decimal("9999999.99"), Decimal("0.00")]),
    "d18": (pa.decimal128(18, 0), [Decimal(1 - 10**18), Decimal(3)]),
    "d38": (pa.decimal128(38, 10), [Decimal("-" + "9" * 28 + "." + "9" * 10), Decimal("1e-10")]),
    "text": (pa.string(), TEXTS),
    "date": (pa.date32(), [dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(9999, 12, 31)]),
    "ms": (pa.timestamp("ms"), MOMENTS),
    "utc": (pa.timestamp("us", "UTC"), MOMENTS),
    "ns": (pa.timestamp("ns"), [1, -1, 1_700_000_000_123_456_789]),
    "nothing": (pa.int32(), [None]),
}
POINT = pa.struct({"x": pa.int32(), "tags": pa.list_(pa.string())})
NESTED = {
    "list": (pa.list_(pa.int64()), [[], [None], [1, None, 3], list(range(200))]),
    "lists": (pa.list_(pa.list_(pa.string())), [[[]], [None, ["a", None], []], [TEXTS]]),
    "points": (pa.list_(POINT), [[None, {"x": None, "tags": None}], [{"x": 1, "tags": ["a"]}]]),
    "singles": (pa.list_(pa.struct({"x": pa.int32()})), [[{"x": 1}, {"x": None}, None]]),
    "map": (pa.map_(pa.string(), POINT), [[], [("a", None), ('"', {"x": 2, "tags": []})]]),
    "maps": (pa.map_(pa.int32(), pa.map_(pa.string(), pa.bool_())),
             [[(1, [("k", True), ("l", None)]), (2, None), (3, [])]]),
    "struct": (pa.struct({"at": POINT, "n": pa.float64()}),
               [{"at": None, "n": 1.5}, {"at": {"x": 1, "tags": ["q", None]}, "n": None}]),
    "typed": (pa.list_(pa.struct({"on": pa.date32(), "sum": pa.decimal128(5, 2)})),
              [[{"on": dt.date(2024, 1, 2), "sum": Decimal("1.50")}]]),
}
OTHERS = {
    "half": (pa.float16(), [0.5, -2.0, 65504.0, math.nan]),
    "odd": (pa.float64(), [math.nan, -0.0, 0.0]),
    "d76": (pa.decimal256(76, 3), [Decimal("-" + "9" * 73 + ".999"), Decimal("0.001")]),
    "bytes": (pa.binary(), [b"\xff\x00a", b"ok", b"\xc3"]),
    "fixed": (pa.binary(3), [b"\x00\x01\x80", b"a,c"]),
    "clock": (pa.time64("us"), [dt.time(0), dt.time(23, 59, 59, 999999)]),
    "null": (pa.null(), [None]),
}


@functools.cache
def spark() -> SparkSession:
    return unittest.enterModuleContext(session(connector=False))


def sample(kinds: Mapping[str, tuple[Any, Any]], rows: int = 400) -> Any:
    pick = random.Random(1).choice
    return pa.table({name: pa.array([pick([*values, None]) for _ in range(rows)], kind)
                     for name, (kind, values) in kinds.items()})


def as_json(value: Any, kind: Any) -> Any:
    if value is None:
        return None
    if pa.types.is_map(kind):
        return {str(key): as_json(item, kind.item_type) for key, item in value}
    if pa.types.is_struct(kind):
        return {field.name: as_json(value[field.name], field.type) for field in kind}
    if pa.types.is_nested(kind):
        return [as_json(item, kind.value_type) for item in value]
    return value.isoformat() if isinstance(value, dt.date) else value


def means(cell: str, value: Any, kind: Any) -> bool:
    """Whether a cell of CSV stands for a value that pyarrow has read."""
    if value is None or not cell:
        return not cell and value in (None, "", b"")
    if pa.types.is_nested(kind):
        return bool(json.loads(cell, parse_float=Decimal) == as_json(value, kind))
    if isinstance(value, float):
        return cell == repr(value) or (
            kind != pa.float64() and struct.pack("f", float(cell)) == struct.pack("f", value))
    if isinstance(value, dt.datetime):
        return bool(pd.Timestamp(cell) == value)
    if isinstance(value, dt.time):
        return dt.time.fromisoformat(cell) == value
    if isinstance(value, bytes):
        return value == re.sub(rb"\\x(..)", lambda hit: bytes([int(hit[1], 16)]), cell.encode())
    if isinstance(value, bool):
        return cell == str(value).lower()
    return cell == (f"{value:f}" if isinstance(value, Decimal) else str(value))


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="cridfs-formats-")))
        self.data = self.home / "data"
        self.data.mkdir(mode=0o700)

    def query(self, name: str) -> bytes:
        return subprocess.check_output([CRIDFS, "query", self.data, name])

    def rows(self, name: str) -> list[list[str]]:
        return list(csv.reader(io.StringIO(self.query(name).decode(), newline="")))

    def assert_columns(self, got: Columns, expected: Columns) -> None:
        """It shows one cell, since a diff of long lists takes minutes."""
        self.assertEqual(list(got), list(expected))
        for name, values in expected.items():
            with self.subTest(column=name):
                self.assertEqual(len(got[name]), len(values))
                wrong = (pair for pair in zip(got[name], values) if pair[0] != pair[1])
                self.assertIsNone(next(wrong, None))


class SourcesTest(Case):
    def check(self, name: str, table: Any = None) -> None:
        table = pq.read_table(self.data / name) if table is None else table
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        head, *rows = self.rows(f"{name}?format=csv")
        self.assertEqual((head, len(rows)), (table.column_names, len(table)))
        for heading, cells, column in zip(head, zip(*rows), table.columns):
            wrong = ((cell, value) for cell, value in zip(cells, column.to_pylist())
                     if not means(cell, value, column.type))
            self.assertIsNone(next(wrong, None), heading)

    def check_written(self, table: Any, **options: Any) -> None:
        with self.subTest(**options):
            name = f"t{len(list(self.data.iterdir()))}.parquet"
            pq.write_table(table, self.data / name, **options)
            self.check(name)

    def test_codecs_and_pages(self) -> None:
        table = sample(FLAT | NESTED | OTHERS, 150)
        for codec in "none", "snappy", "gzip", "zstd", "lz4":
            for version in "1.0", "2.0":
                self.check_written(table, compression=codec, data_page_version=version,
                                   use_dictionary=codec in ("snappy", "zstd"))

    def test_layouts(self) -> None:
        table = sample(FLAT | NESTED | OTHERS)
        self.check_written(table, row_group_size=7)
        self.check_written(table, data_page_size=1, write_batch_size=3, write_page_index=True,
                           write_page_checksum=True, dictionary_pagesize_limit=40)
        self.check_written(table, use_deprecated_int96_timestamps=True, store_schema=False)
        self.check_written(table, store_decimal_as_integer=True, use_compliant_nested_type=False)
        self.check_written(table.slice(0, 0))

    def test_encodings(self) -> None:
        table = sample(FLAT | OTHERS, 1500)
        for encoding, names in {
            "RLE": "bool",
            "DELTA_BINARY_PACKED": "i8 i32 i64 u32 u64 date ns nothing",
            "DELTA_LENGTH_BYTE_ARRAY": "text bytes",
            "DELTA_BYTE_ARRAY": "text bytes fixed d38",
            "BYTE_STREAM_SPLIT": "f32 f64 half i32 i64 fixed d9 nothing",
        }.items():
            for version in "1.0", "2.0":
                self.check_written(table.select(names.split()), column_encoding=encoding,
                                   use_dictionary=False, data_page_version=version)

    def test_rows_that_look_like_none(self) -> None:
        for values in [None, "a", None], [" ", "\t", "#", "\ufeffa", "Total", "\x1a"], [None]:
            self.check_written(pa.table({"a": pa.array(values, pa.string())}))
        self.check_written(pa.table({"1": [None, 1, None], "2": [None, 2, None]}))

    def test_required_columns(self) -> None:
        item = pa.field("element", pa.int32(), nullable=False)
        fields = [item, pa.field("list", pa.list_(item), nullable=False)]
        self.check_written(pa.table([[1, 2], [[], [3, 4]]], schema=pa.schema(fields)))

    def test_floats_are_the_shortest(self) -> None:
        draw = random.Random(2)
        floats = [*struct.unpack("5000d", draw.randbytes(40000)),
                  *(round(draw.random(), draw.randrange(18)) * 10.0**draw.randrange(-8, 20)
                    for _ in range(5000))]
        self.check_written(pa.table({"x": floats}))

    def test_pandas(self) -> None:
        frame = sample(FLAT).to_pandas().astype({"text": "category"})
        frame.set_index("i8").to_parquet(self.data / "named.parquet")
        frame.iloc[[5, 1, 2]].to_parquet(self.data / "unnamed.parquet")
        self.check("named.parquet")
        self.check("unnamed.parquet")

    def test_polars(self) -> None:
        pl.DataFrame(sample(FLAT | NESTED)).write_parquet(self.data / "t.parquet",
                                                          row_group_size=90)
        self.check("t.parquet")

    def test_duckdb(self) -> None:
        source = duckdb.connect().register("source", sample(FLAT | NESTED, 1000))
        for version in "v1", "v2":
            source.sql(f"""copy (select *, uuid() as id, row_number() over () as n,
                                        random() as x, md5(random()::text) as hash from source)
                           to '{self.data}/{version}.parquet' (parquet_version {version})""")
            self.check(f"{version}.parquet")

    def test_duckdb_reads_an_interval_back(self) -> None:
        span = "interval '14 months 3 days 100:00:01.5'"
        duckdb.sql(f"copy (select {span} as span) to '{self.data}/t.parquet'")
        cell = self.rows("t.parquet?format=csv")[1][0]
        self.assertEqual(duckdb.sql(f"select interval '{cell}' = {span}").fetchall(), [(True,)])

    def test_spark(self) -> None:
        table = sample(FLAT | NESTED).drop_columns(["ns", "u64", "date"])
        pq.write_table(table, self.home / "t.parquet")
        frame = spark().read.parquet(str(self.home / "t.parquet"))
        for codec, legacy, version in ("snappy", False, "v1"), ("lz4", True, "v2"):
            spark().conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
            frame.write.option("parquet.writer.version", version).parquet(
                str(self.data / codec), compression=codec)
            self.check(codec, pq.read_table(self.data / codec))

    def test_spark_extremes(self) -> None:
        """Hadoop cuts a large page into several blocks, and the latest times overflow INT96."""
        frame = spark().range(0, 9000, 1, 1).selectExpr(
            "repeat(md5(string(id)), 4) as hash", "timestamp_micros(9089380393200000000) as late")
        frame.write.parquet(str(self.data / "t"), compression="lz4")
        self.assertEqual(self.rows("t?group=late&agg=n=count(hash)")[1:],
                         [["290000-12-30T23:00:00", "9000"]])

    def test_older_lists_and_maps(self) -> None:
        """Only the Java library that Spark carries still writes these."""
        java: Any = spark()._jvm
        library = java.org.apache.parquet
        schema = library.schema.MessageTypeParser.parseMessageType("""message m {
            repeated int32 bare;
            optional group phones { repeated group phone { required int32 n; optional int32 k; } }
            optional group old (LIST) { repeated group array (LIST) { repeated int32 array; } }
            optional group one (LIST) { repeated group one_tuple { required int32 n; } }
            optional group keys (MAP) { repeated group key_value { required int32 key; } }
            optional group map (MAP_KEY_VALUE) {
                repeated group map { optional int32 key; optional int32 value; } } }""")
        full, empty, null = (library.example.data.simple.SimpleGroup(schema) for _ in range(3))
        full.append("bare", 1).append("bare", 2)
        full.addGroup("phones").addGroup("phone").append("n", 3)
        old = full.addGroup("old")
        old.addGroup("array").append("array", 4).append("array", 5)
        old.addGroup("array")
        full.addGroup("one").addGroup("one_tuple").append("n", 6)
        full.addGroup("keys").addGroup("key_value").append("key", 7)
        full.addGroup("map").addGroup("map").append("key", 8).append("value", 9)
        for name in "phones", "old", "one", "keys", "map":
            empty.addGroup(name)
        path = java.org.apache.hadoop.fs.Path(str(self.data / "t.parquet"))
        writer = library.hadoop.example.ExampleParquetWriter.builder(path).withType(schema).build()
        for row in full, empty, null:
            writer.write(row)
        writer.close()
        self.assertEqual(self.rows("t.parquet?format=csv"), [
            ["bare", "phones.phone", "old", "one", "keys", "map"],
            ["[1,2]", '[{"n":3,"k":null}]', "[[4,5],[]]", '[{"n":6}]', '{"7":null}', '{"8":9}'],
            ["[]", "[]", "[]", "[]", "{}", "{}"],
            ["[]", "", "", "", "", ""]])

    def test_spark_partitions(self) -> None:
        rows = [(1, 2023, "EU"), (2, 2024, "a/b=c: 5%"), (3, 2024, None), (4, 2024, "EU")]
        frame = spark().createDataFrame(pa.table(list(zip(*rows)), ["id", "year", "region"]))
        frame.write.parquet(str(self.data / "t"), partitionBy=["year", "region"])
        self.assertTrue((self.data / "t/_SUCCESS").exists())
        table = pq.read_table(io.BytesIO(self.query("t.parquet"))).sort_by("id")
        self.assertEqual([tuple(row.values()) for row in table.to_pylist()], rows)
        self.assertEqual(self.rows("t?where=year=2024 and region='EU'"),
                         [["id", "year", "region"], ["4", "2024", "EU"]])

    def test_types_last_from_parquet_to_parquet(self) -> None:
        table = sample(FLAT | {"digits": (pa.string(), ["1", "2"]),
                               "halves": (pa.float64(), [0.5, 2.0])}).drop_columns("f32")
        pq.write_table(table, self.data / "t.parquet")
        served = pq.read_table(io.BytesIO(self.query("t.parquet")))
        self.assert_columns(served.to_pydict(), table.to_pydict())
        self.assertEqual(served.select(["nothing", "halves"]).schema.types,
                         [pa.int64(), pa.float64()])


class WorkbooksTest(Case):
    def test_openpyxl(self) -> None:
        book = openpyxl.Workbook()
        sheet = book.create_sheet("Q1 & Q2")
        book.create_sheet("secret").sheet_state = "hidden"
        sheet.append(["text", "n", "x", "ok", "day", "at"])
        texts = [text for text in TEXTS if text[0] != "=" and "\r" not in text]
        for text in texts:
            sheet.append([text, -7, 0.1, True, dt.date(2024, 2, 29), MOMENTS[0]])
        sheet.append([None, 1, None, False])
        book.save(self.data / "b.xlsx")
        self.assertEqual(self.rows("b.xlsx/Q1 & Q2.csv")[1:], [
            *([text, "-7", "0.1", "true", "2024-02-29", "2024-02-29T12:30:05.123"]
              for text in texts), ["", "1", "", "false", "", ""]])
        self.assertNotEqual(subprocess.run([CRIDFS, "query", self.data, "b.xlsx/secret.csv"],
                                           capture_output=True).returncode, 0)

    def test_pandas(self) -> None:
        frame = pd.DataFrame({"id": range(3000), "name": [f"n{n % 7}" for n in range(3000)],
                              "x": [n + 0.25 if n % 5 else None for n in range(3000)]})
        frame.to_excel(self.data / "b.xlsx", sheet_name="all", index=False, startrow=2, startcol=1)
        pd.testing.assert_frame_equal(
            pd.read_csv(io.BytesIO(self.query("b.xlsx/all.csv")))[list(frame)], frame)

    def test_output(self) -> None:
        count = len(TEXTS)
        columns: Columns = {
            "text": [text.replace("\r", "") for text in TEXTS],  # openpyxl leaves `_x000D_` as is
            "n": [None, *range(1, count)], "x": [-2.5] * count,
            "ok": [True] * count, "at": [MOMENTS[0]] * count, "day": [dt.date(2024, 1, 2)] * count,
            "long": [2**62 + 1] * count}
        pq.write_table(pa.table(columns), self.data / "t.parquet")
        sheet = openpyxl.load_workbook(io.BytesIO(self.query("t.parquet?format=xlsx"))).active
        self.assertEqual({cell.data_type for cell in sheet["A"]}, {"s"})
        self.assert_columns(
            {head: cells for head, *cells in sheet.iter_cols(values_only=True)},
            {**columns, "day": [dt.datetime(2024, 1, 2)] * count, "long": [str(2**62 + 1)] * count})


ROWS = 140_000
START = dt.datetime(1969, 12, 31)
ZONE = dt.timezone(dt.timedelta(hours=2))
MADE: dict[str, tuple[Any, Callable[[int], Any]]] = {
    "id": (pa.int64(), lambda n: n),
    "amount": (pa.decimal128(18, 2), lambda n: Decimal(n - 70_000) / 4 if n % 9 else None),
    "wide": (pa.decimal128(38, 3), lambda n: Decimal(10**20 * (n - 5)) + Decimal("0.125")),
    "real": (pa.float64(), lambda n: -math.inf if n == 7 else (n + 1) * 1.5e-9),
    "ok": (pa.bool_(), lambda n: n > 135_000 if n % 7 else None),
    "day": (pa.date32(), lambda n: START.date() + dt.timedelta(n // 100)),
    "at": (pa.timestamp("us"), lambda n: START + dt.timedelta(seconds=n, microseconds=n)),
    "utc": (pa.timestamp("us", "UTC"),
            lambda n: START.replace(tzinfo=ZONE) + dt.timedelta(seconds=n)),
    "name": (pa.string(), lambda n: f"{'日本語' * 3 if n % 2 else 'a long shared start'} {n:06}"),
    "late": (pa.int64(), lambda n: n if n > 139_000 else None),
    "none": (pa.string(), lambda n: None),
}
POLICY = """
tables:
  t.csv:
    public: [id, amount, wide, real, ok, day, at, utc, name, late, none]
    rules:
      - {where: "id < 3 or id = 139999", label: secret}
      - {where: "id > 139990", label: secret, columns: [amount, name]}
"""
FILTERS = ["id = 131075", "id >= 139998", "amount < -17499", "amount >= 17497", "wide < 0",
           "real < 0", "real > 0.0002099", "ok and id < 135010", "not ok and id > 134990",
           "day = date '1969-12-31'", "day >= date '1973-10-30'", "late is not null",
           "name = 'a long shared start 139000'", "name > '日本語日本語日本語 139900'",
           "name is null", "none is not null",
           "at > timestamp '1970-01-01 14:52:00'"]


class OutputTest(Case):
    """Each program reads a labelled table of more than one row group through a mount."""

    site: ClassVar[Site]
    path: ClassVar[str]
    visible: ClassVar[Any]

    @classmethod
    def setUpClass(cls) -> None:
        columns = {name: [make(n) for n in range(ROWS)] for name, (_, make) in MADE.items()}
        text = io.StringIO()
        cells = {**columns, "ok": [ok if ok is None else str(ok).lower() for ok in columns["ok"]]}
        # A hidden cell must not change its column's type.
        cells["amount"] = [*columns["amount"][:-2], "unknown sum", "0.00001"]
        csv.writer(text).writerows([list(cells), *zip(*cells.values())])
        cls.site = cls.enterClassContext(mounted({"t.csv": text.getvalue(), "cridfs.yaml": POLICY}))
        cls.path = str(cls.site.mount / "t.csv.parquet")
        for name in "amount", "name":
            columns[name][139_991:] = [None] * 9
        schema = pa.schema({name: kind for name, (kind, _) in MADE.items()})
        cls.visible = pa.table(columns, schema).slice(3, ROWS - 4)

    def check(self, table: Any) -> None:
        self.assertEqual(table.column_names, self.visible.column_names)
        for name in table.column_names:
            self.assertTrue(table[name].cast(MADE[name][0]).equals(self.visible[name]), name)

    def check_filters(self, ids: Callable[[str], Any]) -> None:
        plain = duckdb.connect().register("visible", self.visible)
        plain.sql("create table t as from visible")
        for condition in FILTERS:
            expected = plain.sql(f"select id from t where {quoted(condition)}").fetchall()
            self.assertEqual(sorted(ids(condition)), sorted(n for n, in expected), condition)

    def test_pyarrow(self) -> None:
        table = pq.read_table(self.path)
        self.assertEqual(table.schema, self.visible.schema)
        self.check(table)

    def test_statistics(self) -> None:
        file = pq.ParquetFile(self.path)
        self.assertGreater(file.num_row_groups, 1)
        for group in range(file.num_row_groups):
            for place, (name, column) in enumerate(zip(MADE, file.read_row_group(group).columns)):
                said = file.metadata.row_group(group).column(place).statistics
                self.assertEqual(said.null_count, column.null_count, name)
                bounds = pa.compute.min_max(column).as_py()
                if name in ("id", "amount", "ok", "day"):
                    self.assertEqual({"min": said.min, "max": said.max}, bounds, name)
                elif said.has_min_max:
                    self.assertTrue(said.min <= bounds["min"] and bounds["max"] <= said.max, name)

    def test_an_index_changes_no_byte(self) -> None:
        index = ["--index", str(self.home / "index")]
        subprocess.run([CRIDFS, "index", self.site.data, *index], check=True, capture_output=True)
        served = subprocess.check_output([CRIDFS, "query", self.site.data, "t.csv.parquet", *index])
        self.assertTrue(served == Path(self.path).read_bytes())
        with mounted_over(self.site.data, self.home) as site:
            self.check(pl.read_parquet(site.mount / "t.csv.parquet").to_arrow())

    def test_pandas(self) -> None:
        self.check(pa.Table.from_pandas(pd.read_parquet(self.path)))

    def test_duckdb(self) -> None:
        self.check(pa.table(duckdb.read_parquet(self.path)))
        self.check_filters(lambda condition: [n for n, in duckdb.sql(
            f"select id from '{self.path}' where {quoted(condition)}").fetchall()])

    def test_polars(self) -> None:
        self.check(pl.read_parquet(self.path).to_arrow())
        self.check_filters(lambda condition: pl.scan_parquet(self.path).filter(
            pl.sql_expr(quoted(condition))).select("id").collect()["id"].to_list())

    def test_spark(self) -> None:
        frame = spark().read.parquet(self.path)
        self.check(frame.toArrow().sort_by("id"))
        frame.createOrReplaceTempView("t")
        # One query for all, since each takes Spark a second to start.
        found = spark().sql(" union all ".join(
            f"select {n} as n, id from t where {where}" for n, where in enumerate(FILTERS)
        )).toArrow().to_pandas()
        self.check_filters(lambda where: found.id[found.n == FILTERS.index(where)].tolist())

    def test_small_tables(self) -> None:
        long = "é" * 200_000
        site = self.enterContext(mounted({
            "empty.csv": "a,b\n", "long.csv": f"ż,b c\n{long},1\nb,NA\n",
            "ns.csv": "id,at\n1,2024-01-02T03:04:05.123456789Z\n"}))
        for name, read in self.readers():
            with self.subTest(name):
                self.assertEqual(read(f"{site.mount}/empty.csv.parquet").to_pydict(),
                                 {"a": [], "b": []})
                self.assert_columns(read(f"{site.mount}/long.csv.parquet").to_pydict(),
                                    {"ż": [long, "b"], "b c": [1, None]})
        self.assertEqual(pq.read_table(site.mount / "ns.csv.parquet")["at"][0].value,
                         1704164645123456789)

    @staticmethod
    def readers() -> Iterator[tuple[str, Callable[[str], Any]]]:
        yield "pyarrow", pq.read_table
        yield "DuckDB", lambda path: pa.table(duckdb.read_parquet(path))
        yield "Polars", lambda path: pl.read_parquet(path).to_arrow()
        yield "Spark", lambda path: spark().read.parquet(path).toArrow()


def quoted(condition: str) -> str:
    """Some of the columns' names are words of SQL."""
    return re.sub(r"^(real|none|day|name|at)\b", r'"\1"', condition)


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # pyspark leaves sockets to the collector
