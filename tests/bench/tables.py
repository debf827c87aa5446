"""The benchmark's tables. Each is made once, in a folder of its own."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

ROWS = 6_000_000
COLUMNS: dict[str, type] = {
    "id": int, "item": str, "age": int, "region": str, "amount": str,
    "date": str, "email": str, "status": str, "note": str,
}


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, type]  # for the peers, so that they need not guess
    options: tuple[str, ...] = ()  # for the generator

    def make(self, home: Path) -> Path:
        """The table's file, which is made again if the generator is newer."""
        generator = home / "generate"
        path = home / self.name / "sales.csv"
        if not path.exists() or path.stat().st_mtime < generator.stat().st_mtime:
            print(f"Making {path}", flush=True)
            path.parent.mkdir(exist_ok=True)
            unfinished = path.with_name(".unfinished")
            with unfinished.open("wb") as out:
                subprocess.run([str(generator), str(ROWS), *self.options], stdout=out, check=True)
            unfinished.rename(path)
        return path


PLAIN = Table("plain", COLUMNS)
LABELLED = Table("labelled", {**COLUMNS, "@label": str}, ("labels",))
