"""Runs the code blocks of docs/clients.md as they stand, but for the mount's path, and for R."""

import io
import os
import re
import shlex
import subprocess
import unittest
from contextlib import redirect_stdout
from pathlib import Path

import duckdb
from support import CRIDFS, ROOT, mounted, session

PAGE = (ROOT / "docs/clients.md").read_text()
ANSWER = "9075.14"
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def blocks(*languages: str) -> list[tuple[str, str]]:
    return [block for block in BLOCKS if block[0] in languages]


class RecipesTest(unittest.TestCase):
    def serve(self, example: str, *names: str, policy: str = "") -> None:
        files = {name: (ROOT / "examples" / example / name).read_text() for name in names}
        if policy:
            files["cridfs.yaml"] = policy
        self.mount = self.enterContext(mounted(files)).mount

    def sql(self, code: str) -> list[str]:
        rows = duckdb.sql(code.replace("/mnt/views", str(self.mount))).fetchall()
        return [" | ".join(map(str, row)) for row in rows]

    def output(self, language: str, code: str) -> str:
        code = code.replace("/mnt/views", str(self.mount))
        if language == "sh":
            path = f"{Path(CRIDFS).parent}:{os.environ['PATH']}"
            return subprocess.check_output(["sh", "-ec", code], env={"PATH": path}, text=True)
        with redirect_stdout(io.StringIO()) as output:
            exec(code, {})
        return output.getvalue()

    def test_first_command(self) -> None:
        """DuckDB's Python module stands in for its command."""
        self.serve("sales", "sales.csv")
        program, option, query = shlex.split(BLOCKS[0][1])
        self.assertEqual((program, option), ("duckdb", "-c"))
        self.assertEqual(sorted(self.sql(query)),
                         ["APAC | 4118.00", "EU | 2760.29", "US | 4145.25"])

    def test_join(self) -> None:
        policy = (ROOT / "examples/join/cridfs.yaml").read_text()
        (_, query), = blocks("sql")
        for user in "61001", "61002":
            self.serve("join", "visits.csv", "patients.csv",
                       policy=policy.replace(user, str(os.getuid())))
            shown = re.findall(rf"^\| {user} \| (.*) \|$", PAGE, re.MULTILINE)
            self.assertEqual(self.sql(query), [row.replace("NULL", "None") for row in shown])

    def test_totals(self) -> None:
        self.serve("sales", "sales.csv")
        _, *recipes = blocks("sh", "python")
        naming, = (block for block in recipes if block[1].startswith("cridfs path"))
        recipes.remove(naming)
        self.assertEqual(Path(self.output(*naming).strip()).read_text(),
                         "id,amount\n1,249.90\n3,75.25\n4,4100.00\n6,1899.99\n7,2750.00\n")
        self.assertIn(f"prints `{ANSWER}`", PAGE)
        self.assertEqual(len(recipes), 6)
        with session(connector=False):
            for language, code in recipes:
                with self.subTest(code):
                    self.assertEqual(self.output(language, code), f"{ANSWER}\n")


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # pyspark leaves sockets to the collector
