"""Runs the code blocks of docs/clients.md as they stand, but for the mount's path."""

import io
import os
import re
import subprocess
import unittest
from contextlib import redirect_stdout
from pathlib import Path

from support import CRIDFS, ROOT, mounted, session

PAGE = (ROOT / "docs/clients.md").read_text()
ANSWER = "9075.14"


class RecipesTest(unittest.TestCase):
    def setUp(self) -> None:
        sales = (ROOT / "examples/sales/sales.csv").read_text()
        self.mount = self.enterContext(mounted({"sales.csv": sales})).mount

    def output(self, language: str, code: str) -> str:
        code = code.replace("/mnt/views", str(self.mount))
        if language == "sh":
            path = f"{Path(CRIDFS).parent}:{os.environ['PATH']}"
            return subprocess.check_output(["sh", "-ec", code], env={"PATH": path}, text=True)
        with redirect_stdout(io.StringIO()) as output:
            exec(code, {})
        return output.getvalue()

    def test_every_block(self) -> None:
        naming, *recipes = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
        self.assertEqual(Path(self.output(*naming).strip()).read_text(),
                         "id,amount\n1,249.90\n3,75.25\n4,4100.00\n6,1899.99\n7,2750.00\n")
        self.assertIn(f"prints `{ANSWER}`", PAGE)
        self.assertEqual(len(recipes), 5)
        with session(connector=False):
            for language, code in recipes:
                with self.subTest(code):
                    self.assertEqual(self.output(language, code), f"{ANSWER}\n")


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # pyspark leaves sockets to the collector
