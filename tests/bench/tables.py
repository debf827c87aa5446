"""The benchmark's tables. Each is made once, in a folder of its own."""

import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

SERVED_NAME = "sales.csv"
SIDE_NAME = "customers.csv"
ROWS = int(os.environ.get("BENCH_ROWS", 6_000_000))
CUSTOMERS = 100_000
COLUMNS: dict[str, type] = {
    "id": int, "item": str, "age": int, "region": str, "amount": str,
    "date": str, "email": str, "status": str, "note": str,
}


@dataclass(frozen=True)
class Table:
    style: str  # for the generator
    # For the peers, so that they need not guess.
    columns: dict[str, type] = field(default_factory=COLUMNS.copy)
    separator: str = ","
    rows: int = ROWS
    gzipped: bool = False
    name: str = SERVED_NAME
    beside: "Table | None" = None  # a table to join, in the same folder
    is_untidy: bool = False  # so the answer is taken from the tidy table with the same rows

    def make(self, home: Path) -> Path:
        """The table's file, which is made again if the generator is newer."""
        folder = home / f"{self.style}-{self.rows}{'.gz' if self.gzipped else ''}"
        folder.mkdir(exist_ok=True)
        folder.chmod(0o700)  # else a mount warns that others can read around it
        if self.beside:
            self.beside.write(home / "generate", folder)
        return self.write(home / "generate", folder)

    def write(self, generator: Path, folder: Path) -> Path:
        ending = ".gz" if self.gzipped else ""
        path = folder / (self.name + ending)
        if not path.exists() or path.stat().st_mtime < generator.stat().st_mtime:
            print(f"Making {path}", flush=True)
            unfinished = path.with_name(".unfinished")
            with unfinished.open("wb") as out:
                subprocess.run([str(generator), str(self.rows), self.style], stdout=out, check=True)
            if self.gzipped:
                subprocess.run(["gzip", "--force", unfinished], check=True)
            Path(f"{unfinished}{ending}").rename(path)
        return path


SIDE = Table("customers", {"email": str, "tier": str, "credit": int}, rows=CUSTOMERS,
             name=SIDE_NAME)
PLAIN = Table("plain", beside=SIDE)
LABELLED = Table("labels", {**COLUMNS, "@label": str})
PATIENT_LABELLED = Table("patient-labels", {**COLUMNS, "@label": str})
CELL_LABELLED = Table("cell-labels", {**COLUMNS, "id@label": str})
QUOTED = Table("quoted")
SPELLED = [Table("semicolons", separator=";"), Table("tabs", separator="\t"), Table("crlf"), QUOTED]
TIDY = Table("plain", rows=ROWS // 4)
UNTIDY = [Table(style, rows=TIDY.rows, is_untidy=True) for style in (
    "bare-quotes", "inner-quotes", "short-rows", "blank-lines", "backslashes", "unquoted",
    "all-bare-quotes", "all-short-rows", "all-blank-lines")]
WIDE = Table("wide", {f"c{n}": int if n % 4 else str for n in range(1, 101)}, rows=ROWS * 3 // 20)
TENTH = Table("plain", rows=ROWS // 10)
GZIPPED = Table("plain", rows=ROWS // 6, gzipped=True)
