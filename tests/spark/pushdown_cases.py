"""A table of awkward cells, and random conditions on it, each with its meaning in Python."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from random import Random
from typing import Any

Row = dict[str, Any]
Test = Callable[[Row], bool | None]

ODD = 'a "b", c/%41&@\'é'
WORDS = ["US", "us", "NA", "007", "7", "10", "9", "2024-01-31", "2024-01-31T00:00", " x ",
         "é", "😀", "\uffee", "it's", 'say "hi"', "a,b", "a\nb", "a\r\nb", "%2F/",
         "' or 1=1 &limit=0@", "id", "\\"]


@dataclass(frozen=True)
class Column:
    type: str
    cells: dict[str, Any]  # as written, and as Spark should get it
    others: tuple[Any, ...] = ()  # more constants to compare with


COLUMNS = {
    "n": Column("int", {"7": 7, "007": 7, "7.0": 7, "-3": -3, " 40 ": 40, "1,234": 1234, "1e2": 100,
                        "2147483647": 2**31 - 1, "-2147483648": -2**31, "NA": None, "-": None}),
    "in": Column("long", {"9007199254740993": 2**53 + 1, "9007199254740992": 2**53, "0": 0,
                          "\u22125": -5, "null": None}),
    "price": Column("decimal(6,2)", {
        "1.005": Decimal("1.01"), "1.0049": Decimal(1), "1": Decimal(1), "0.995": Decimal(1),
        "-1.005": Decimal("-1.01"), "-0.995": Decimal(-1), "0.005": Decimal("0.01"),
        "-0.005": Decimal("-0.01"), "-0.004": Decimal(0), "9,999.99": Decimal("9999.99"),
        "N/A": None}),
    "x": Column("double", {"0.1": 0.1, "0.10000000000000000001": 0.1, "0.3": 0.3, "1e300": 1e300,
                           "-2.5e-200": -2.5e-200, "0": 0.0, "1,000.5": 1000.5, "NaN": None}),
    "day": Column("date", {
        "2024-01-31": date(2024, 1, 31), "31/01/2024": date(2024, 1, 31), "none": None,
        "2024-01-31 23:59": date(2024, 1, 31), "1 Feb 2024": date(2024, 2, 1),
        "1500-03-01": date(1500, 3, 1)}, (date(9999, 12, 31),)),
    "at": Column("timestamp_ntz", {
        "2024-01-31": datetime(2024, 1, 31), "2024-01-31T01:00:00+01:00": datetime(2024, 1, 31),
        "31/01/2024 3:30 PM": datetime(2024, 1, 31, 15, 30), "NA": None,
        "1969-12-31 23:59:59.25": datetime(1969, 12, 31, 23, 59, 59, 250000),
        "2024-01-31T10:15:00.1234567Z": datetime(2024, 1, 31, 10, 15, 0, 123456)}),
    "ok": Column("boolean", {"true": True, "TRUE": True, "False": False}),
    "word": Column("string", {word: word for word in WORDS}, ("", "a\0b", "a", "x" * 1100)),
    ODD: Column("string", {word: word for word in WORDS}),
}
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge}
SEARCHES: dict[str, Callable[[Any, Any], bool]] = {
    "startswith": str.startswith, "endswith": str.endswith, "contains": operator.contains}
SCHEMA = "id int, " + ", ".join(f"`{name}` {column.type}" for name, column in COLUMNS.items())


def table(random: Random, count: int) -> tuple[str, list[Row]]:
    """The text and its rows. The policy is to make `?` a missing word."""
    lines = [["id", *COLUMNS]]
    rows: list[Row] = []
    for number in range(count):
        cells = {name: random.choice([*column.cells, "", "?"]) for name, column in COLUMNS.items()}
        lines.append([str(number), *cells.values()])
        values = {name: COLUMNS[name].cells.get(cell) for name, cell in cells.items()}
        rows.append({"id": number, **values})
    quoted = [['"' + cell.replace('"', '""') + '"' for cell in line] for line in lines]
    return "".join(",".join(line) + "\n" for line in quoted), rows


def constant(random: Random, column: Column) -> tuple[str, Any]:
    value = random.choice([v for v in (*column.cells.values(), *column.others) if v is not None])
    return f"cast(cast(x'{str(value).encode().hex()}' as string) as {column.type})", value


def comparison(random: Random, name: str) -> tuple[str, Test]:
    column = COLUMNS[name]
    (sql, value), (other_sql, other) = constant(random, column), constant(random, column)

    def unless_null(test: Callable[[Any], bool]) -> Test:
        return lambda row: None if row[name] is None else test(row[name])

    searches = SEARCHES if column.type == "string" else {}
    how = random.choice([*COMPARISONS, "in", "null", *searches])
    if how == "null":
        return f"`{name}` is null", lambda row: row[name] is None
    if how == "in":
        return f"`{name}` in ({sql}, {other_sql})", unless_null(lambda v: v in (value, other))
    if how in SEARCHES:
        return f"{how}(`{name}`, {sql})", unless_null(lambda v: SEARCHES[how](v, value))
    return f"`{name}` {how} {sql}", unless_null(lambda v: COMPARISONS[how](v, value))


def condition(random: Random, depth: int) -> tuple[str, Test]:
    if depth == 0:
        return comparison(random, random.choice(list(COLUMNS)))
    (left_sql, left), (right_sql, right) = (condition(random, depth - 1) for _ in range(2))
    word = random.choice(["and", "or", "not"])
    if word == "not":
        return f"not ({left_sql})", lambda row: None if left(row) is None else not left(row)

    def joined(row: Row) -> bool | None:
        sides, decisive = (left(row), right(row)), word == "or"
        return decisive if decisive in sides else None if None in sides else not decisive

    return f"({left_sql}) {word} ({right_sql})", joined
