"""Trials of consent, pseudonyms and the audit log."""

import json
import os
import random
import statistics
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mounts import fresh_mount
from tables import COLUMNS, PLAIN, SERVED_NAME
from timing import RUNS, Run, timed
from trials import Figure, Trial

SUBJECTS = 1_000_000  # every email that the generator draws from
CONSENTING = 0.9
EMAIL = list(COLUMNS).index("email")
PSEUDONYM_LENGTH = 32
OPENS = 300
OPEN_TO_ALL: dict[str, object] = {"tables": {SERVED_NAME: {}}}


@contextmanager
def empty_data(build: Path) -> Iterator[Path]:
    """A data folder, whose parent is for policies and their files."""
    with tempfile.TemporaryDirectory(prefix="privacy-", dir=build / "bench") as home:
        data = Path(home, "data")
        data.mkdir(mode=0o700)
        yield data


@contextmanager
def sales_data(build: Path) -> Iterator[Path]:
    with empty_data(build) as data:
        os.link(PLAIN.make(build / "bench"), data / SERVED_NAME)
        yield data


@contextmanager
def served(build: Path, data: Path, policy: Mapping[str, object]) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=data.parent) as file:
        json.dump(policy, file)
        file.flush()
        with fresh_mount(build / "cridfs", data, ("--config", file.name), indexed=True) as mount:
            yield mount.path


def scan(build: Path, data: Path, policy: Mapping[str, object], query: str = "") -> Run:
    with served(build, data, policy) as mount:
        return timed((mount / (SERVED_NAME + query)).read_bytes)


def write_consents(path: Path) -> set[bytes]:
    """A record for each subject, in no order. Returns those whose consent has not lapsed."""
    chance = random.Random(1)
    subjects = [b"user%d@example.org" % user for user in range(SUBJECTS)]
    chance.shuffle(subjects)
    consenting = {subject for subject in subjects if chance.random() < CONSENTING}
    path.write_bytes(b"subject,purpose,optional,until\n" + b"".join(
        b"%s,study,,%s\n" % (subject, b"" if subject in consenting else b"2020-01-01")
        for subject in subjects))
    return consenting


def rows_of(table: Path, subjects: set[bytes]) -> bytes:
    with table.open("rb") as lines:
        return next(lines) + b"".join(line for line in lines if line.split(b",")[EMAIL] in subjects)


def consent(build: Path) -> list[Figure]:
    policy = {"purposes": {"study": {"allow": ""}},
              "tables": {SERVED_NAME: {"subject": "email", "consents": "consents.csv",
                                       "purposes": {"study": {"columns": list(COLUMNS)}}}}}
    view = f"{SERVED_NAME}?purpose=study"
    with sales_data(build) as data:
        expected = rows_of(data / SERVED_NAME, write_consents(data / "consents.csv"))

        def under_purpose() -> tuple[float, float]:
            """Only the table is indexed beforehand; the first view indexes the consents."""
            with served(build, data, policy) as mount:
                os.utime(data / "consents.csv")
                time.sleep(0.1)  # a file that has only just changed is waited for
                indexing = timed((mount / f"{view}&limit=1").read_bytes)
                run = timed((mount / view).read_bytes)
            if run.answer != expected:
                raise SystemExit(f"{view} does not give the rows of those who consent.")
            return indexing.seconds, run.seconds

        # The index has the size of the plain view. That of any other must be found before a read.
        rounds = [(*under_purpose(), scan(build, data, OPEN_TO_ALL).seconds,
                   scan(build, data, OPEN_TO_ALL, "?offset=1").seconds) for _ in range(RUNS)]
    indexing, own, plain, unsized = (statistics.median(times) * 1000 for times in zip(*rounds))
    return [Figure("full scan under a purpose", "ms", own, plain, "plain scan", 2),
            Figure("full scan under a purpose", "ms", own, unsized, "scan of unknown size"),
            Figure(f"indexing {SUBJECTS:,} consent records", "ms", indexing, plain, "plain scan")]


def pseudonym(build: Path) -> list[Figure]:
    policy = {"key_file": "key", "tables": {SERVED_NAME: {
        "public": "*", "columns": {"email": {"label": "pii", "mask": "pseudonym(email)"}}}}}

    def masked(data: Path) -> float:
        run = scan(build, data, policy)
        if run.answer.count(b"\n") != PLAIN.rows + 1 or b"@" in run.answer or \
                len(run.answer[:1000].splitlines()[1].split(b",")[EMAIL]) != PSEUDONYM_LENGTH:
            raise SystemExit("The rows do not all have a pseudonym for their email.")
        return run.seconds

    with sales_data(build) as data:
        rounds = [(masked(data), scan(build, data, OPEN_TO_ALL).seconds) for _ in range(RUNS)]
    own, plain = (statistics.median(seconds) * 1000 for seconds in zip(*rounds))
    return [Figure("full scan with a pseudonym column", "ms", own, plain, "plain scan")]


def audit(build: Path) -> list[Figure]:
    """One small view, already computed, is opened in turn on a mount with a log and one without."""
    with empty_data(build) as data:
        (data / SERVED_NAME).write_bytes(b"id\n1\n")
        with served(build, data, {**OPEN_TO_ALL, "audit": "audit.jsonl"}) as logged, \
                served(build, data, OPEN_TO_ALL) as unlogged:
            rounds = [[timed((mount / SERVED_NAME).read_bytes).seconds
                       for mount in (logged, unlogged)] for _ in range(OPENS)]
        if (data.parent / "audit.jsonl").read_bytes().count(b"\n") < OPENS:
            raise SystemExit("The audit log lacks a line for some opens.")
    own, plain = (statistics.median(seconds) * 1e6 for seconds in zip(*rounds))
    return [Figure("open, read and close with an audit log", "µs", own, plain, "no log")]


TRIALS = [Trial("privacy-consent", consent), Trial("privacy-pseudonym", pseudonym),
          Trial("privacy-audit", audit)]
