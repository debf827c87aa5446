"""Usage: growth.py PROGRAM [WORD]...

Trials of how the daemon's processor time grows: each kind of load at a usual size, and at ten times
that. The time counts from the daemon's start, with an empty index.
"""

import json
import os
import statistics
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mounts import fresh_mount
from trials import Figure, Trial

ROUNDS = 3
MOST = 12
READER = 60001  # a uid


@dataclass
class Site:
    """A load fills `data`, and then reads it within `mounted`."""
    program: Path
    data: Path
    seconds: float = 0

    def put(self, name: str, lines: Iterable[str]) -> None:
        (self.data / name).parent.mkdir(parents=True, exist_ok=True)
        (self.data / name).write_text("".join(line + "\n" for line in lines))

    @contextmanager
    def mounted(self, **policy: object) -> Iterator[Path]:
        whole = {"users": {0: ["a"]}, "tables": {"*": {"public": "*"}}, **policy}
        (self.data / "cridfs.yaml").touch(mode=0o600)
        (self.data / "cridfs.yaml").write_text(json.dumps(whole, indent=0))
        with fresh_mount(self.program, self.data) as mount:
            mount.path.parent.chmod(0o755)
            yield mount.path
            self.seconds = time.clock_gettime(~mount.pid << 3 | 2)  # as clock_getcpuclockid()


def expect(got: object, wanted: object) -> None:
    if got != wanted:
        raise SystemExit(f"growth: got {str(got)[:200]}, and not {str(wanted)[:200]}")


def count(view: Path) -> int:
    """Its rows."""
    return view.read_bytes().count(b"\n") - 1


def joined(cells: Iterable[object]) -> str:
    return ",".join(map(str, cells))


def put_wide(site: Site, width: int) -> list[str]:
    names = [f"c{column}" for column in range(width)]
    site.put("t.csv", [joined(names), *(joined(range(row, row + width)) for row in range(200))])
    return names


def put_long(site: Site, size: int) -> None:
    site.put("t.csv", ["id,kind,n", *(f"{row},k{row % 7},{row % 100}" for row in range(size))])


def rows(site: Site, size: int) -> None:
    put_long(site, size)
    with site.mounted() as mount:
        expect(count(mount / "t.csv?where=n<30"), size * 3 // 10)
        expect(count(mount / "t.csv?group=kind&agg=sum(n)"), 7)


def window_rows(site: Site, size: int) -> None:
    put_long(site, size)
    with site.mounted() as mount:
        expect(count(mount / "t.csv?window=run=sum(n)&by=kind&order=id"), size)


def columns(site: Site, size: int) -> None:
    put_wide(site, size)
    with site.mounted() as mount:
        for query in ("cols=!c0", "format=tsv", "sort=-c1"):
            expect(count(mount / f"t.csv?{query}"), 200)
        expect(count(mount / "t.csv?describe"), size)


def json_keys(site: Site, size: int) -> None:
    site.put("t.jsonl", (json.dumps({f"k{key}": row for key in range(size)}) for row in range(200)))
    with site.mounted(tables={"t.jsonl": {}}) as mount:
        expect(count(mount / "t.jsonl?format=csv"), 200)


def label_columns(site: Site, size: int) -> None:
    row = joined(f"{column},{'ab'[column % 2]}" for column in range(size))
    site.put("t.csv", [joined(f"c{column},c{column}@label" for column in range(size)), *[row] * 20])
    with site.mounted() as mount:
        expect([count(mount / name) for name in ("t.csv", "t.csv?labels")], [20, 20])


def labelled_columns(site: Site, size: int) -> None:
    names = put_wide(site, size)
    table = {"public": names[::2], "columns": {name: {"label": "b"} for name in names[1::2]}}
    with site.mounted(tables={"t.csv": table}) as mount:
        expect(count(mount / "t.csv"), 200)


def put_files(site: Site, size: int, name: str = "d/f{}.csv") -> None:
    for number in range(size):
        site.put(name.format(number), ["id", str(number)])


def files(site: Site, size: int) -> None:
    put_files(site, size)
    with site.mounted() as mount:
        expect(sum(file.stat().st_size > 0 for file in (mount / "d").iterdir()), size)
        expect(count(mount / "d?cols=id"), size)


def own_columns(site: Site, size: int) -> None:
    for number in range(size):
        headings = joined(f"c{number}_{column}" for column in range(20))
        site.put(f"d/f{number}.csv", [headings, joined([1] * 20)])
    with site.mounted() as mount:
        expect((mount / "d?limit=1").read_bytes().count(b","), 2 * (20 * size - 1))


def folders(site: Site, size: int) -> None:
    put_files(site, size, "d/day={}/t.csv")
    with site.mounted() as mount:
        expect((len(os.listdir(mount / "d")), count(mount / "d?cols=id,day")), (size, size))


def patterns(site: Site, size: int) -> None:
    put_files(site, size)
    with site.mounted(tables={f"d/f{n}.csv": {"label": "a"} for n in range(size)}) as mount:
        expect((len(os.listdir(mount / "d")), count(mount / "d?cols=id")), (size, size))


def rules(site: Site, size: int) -> None:
    put_long(site, 20000)
    table = {"public": "*", "rules": [{"where": f"id={row}", "label": "b"} for row in range(size)]}
    with site.mounted(tables={"t.csv": table}) as mount:
        expect(count(mount / "t.csv"), 20000 - size)


def tags(site: Site, size: int) -> None:
    """Each is for a column of its own."""
    names = put_wide(site, size)
    with site.mounted(tags={name: {"columns": [name], "label": "a"} for name in names}) as mount:
        expect(count(mount / "t.csv"), 200)


def labels(site: Site, size: int) -> None:
    site.put("t.csv", ["id,@label", *(f"{row},p{row}|a" for row in range(size))])
    with site.mounted() as mount:
        expect(count(mount / "t.csv?labels"), size)


def users(site: Site, size: int) -> None:
    site.put("t.csv", ["id,@label", "1,u0", "2,"])
    with site.mounted(users={READER + n: [f"u{n}"] for n in range(size)}) as mount:
        for number in range(size):
            os.seteuid(READER + number)
            try:
                expect(count(mount / "t.csv"), 1 if number else 2)
            finally:
                os.seteuid(0)


def grants(site: Site, size: int) -> None:
    site.put("team.csv", ["user,patient", *(f"{n % 2 * READER},{n}" for n in range(size))])
    site.put("t.csv", ["patient", *map(str, range(size))])
    with site.mounted(grants=[{"from": "team.csv", "user": "user", "auth": "p:{patient}"}],
                      tables={"t.csv": {"rules": [{"label": "p:{patient}"}]}}) as mount:
        expect(count(mount / "t.csv"), size // 2)


def views(site: Site, size: int) -> None:
    put_long(site, 10)
    named = {f"v/{n}.csv": {"from": "t.csv?limit=1"} for n in range(size)}
    with site.mounted(views=named) as mount:
        expect(sum(map(count, (mount / "v").iterdir())), size)


def sheets(site: Site, size: int) -> None:
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    package = 'xmlns="http://schemas.openxmlformats.org/package/2006/relationships"'
    cells = '<row><c t="inlineStr"><is><t>id</t></is></c></row>' + "<row><c><v>1</v></c></row>" * 20
    with zipfile.ZipFile(site.data / "b.xlsx", "w") as book:
        book.writestr("_rels/.rels", f'<Relationships {package}><Relationship Id="r" '
                      f'Type="{links}/officeDocument" Target="xl/workbook.xml"/></Relationships>')
        book.writestr("xl/workbook.xml", f'<workbook {main} xmlns:r="{links}"><sheets>' + "".join(
            f'<sheet name="s{n}" sheetId="{n + 1}" r:id="r{n}"/>' for n in range(size))
            + "</sheets></workbook>")
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships {package}>" + "".join(
            f'<Relationship Id="r{n}" Type="{links}/worksheet" Target="s{n}.xml"/>'
            for n in range(size)) + "</Relationships>")
        for n in range(size):
            book.writestr(f"xl/s{n}.xml",
                          f"<worksheet {main}><sheetData>{cells}</sheetData></worksheet>")
    with site.mounted(tables={"b.xlsx": {}}) as mount:
        expect(count(mount / "b.xlsx?cols=id"), 20 * size)


def row_groups(site: Site, size: int) -> None:
    import polars  # only here, so that the rest runs without it
    frame = polars.DataFrame({"id": range(10 * size)})
    frame.write_parquet(site.data / "t.parquet", row_group_size=10)
    with site.mounted(tables={"t.parquet": {}}) as mount:
        expect(count(mount / "t.parquet?format=csv"), 10 * size)


def append_and_await(site: Site, name: str, followers: list[Path], backlog: int) -> None:
    with ExitStack() as stack:
        streams = [stack.enter_context(view.open("rb")) for view in followers]
        for stream in streams:
            expect(len([stream.readline() for _ in range(backlog + 1)]), backlog + 1)
        for row in range(10):
            with (site.data / name).open("a") as source:
                source.write(f"-{row}\n")
            expect({stream.readline() for stream in streams}, {b"-%d\n" % row})


def followed_files(site: Site, size: int) -> None:
    put_files(site, size)
    with site.mounted() as mount:
        append_and_await(site, "d/f1.csv", [mount / "d?follow"], size)


def followers(site: Site, size: int) -> None:
    put_files(site, 1)
    with site.mounted() as mount:
        append_and_await(site, "d/f0.csv", [mount / "d/f0.csv?follow"] * size, 1)


Load = Callable[[Site, int], None]
LOADS: list[tuple[str, Load, int]] = [
    ("rows", rows, 200_000), ("rows of a window", window_rows, 50_000), ("columns", columns, 500),
    ("keys of JSON", json_keys, 500), ("label columns", label_columns, 600),
    ("labelled columns", labelled_columns, 600), ("files", files, 400),
    ("files with their own columns", own_columns, 80), ("folders", folders, 400),
    ("patterns", patterns, 400), ("rules", rules, 100), ("tags", tags, 400),
    ("labels", labels, 100_000), ("users", users, 300), ("grants", grants, 100_000),
    ("named views", views, 300), ("sheets", sheets, 50), ("row groups", row_groups, 2000),
    ("followed files", followed_files, 1000), ("followers", followers, 90)]


def milliseconds(program: Path, load: Load, size: int) -> float:
    with tempfile.TemporaryDirectory(prefix="cridfs-bench-") as home:
        os.chmod(home, 0o755)
        site = Site(program, Path(home, "data"))
        site.data.mkdir(mode=0o700)
        load(site, size)
    return site.seconds * 1000


def growth(name: str, load: Load, size: int, build: Path) -> list[Figure]:
    rounds = [[milliseconds(build / "cridfs", load, size * times) for times in (1, 10)]
              for _ in range(ROUNDS)]
    usual, tenfold = (statistics.median(times) for times in zip(*rounds))
    return [Figure(f"growth: {10 * size:,} {name}", "ms", tenfold, usual, "a tenth", MOST)]


TRIALS = [Trial("growth-" + name.replace(" ", "-").lower(), partial(growth, name, load, size))
          for name, load, size in LOADS]


def main() -> None:
    """One round, for trying a change."""
    for name, load, size in LOADS:
        if not sys.argv[2:] or any(word in name for word in sys.argv[2:]):
            usual, tenfold = (milliseconds(Path(sys.argv[1]), load, size * n) for n in (1, 10))
            print(f"{name}: {usual:.0f} ms, {tenfold:.0f} ms, {tenfold / usual:.1f}", flush=True)


if __name__ == "__main__":
    main()
