"""What the Spark tests share: a mount over a temporary DATA, and a quiet local session."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import SparkSession

ROOT = Path(__file__).resolve().parents[2]
CRIDFS = os.environ.get("CRIDFS", str(ROOT / "build/cridfs"))
CRIDFS_JAR = os.environ.get("CRIDFS_JAR", str(ROOT / "build/cridfs-spark.jar"))


@dataclass(frozen=True)
class Site:
    data: Path
    mount: Path


@contextmanager
def mounted_over(data: Path, home: Path) -> Iterator[Site]:
    """The mount is `home`/mnt, and the index is `home`/index."""
    site = Site(data, home / "mnt")
    site.mount.mkdir()
    subprocess.run([CRIDFS, "mount", data, site.mount, "--index", home / "index"], check=True)
    try:
        yield site
    finally:
        if subprocess.run([CRIDFS, "umount", site.mount]).returncode:
            subprocess.run(["fusermount3", "-uz", site.mount], check=True)


@contextmanager
def mounted(files: Mapping[str, str]) -> Iterator[Site]:
    """`files` are the names and texts of DATA, where `cridfs.yaml` is the policy."""
    with tempfile.TemporaryDirectory(prefix="cridfs-spark-") as home:
        data = Path(home, "data")
        data.mkdir(mode=0o700)
        for name, text in files.items():
            path = data / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.write_bytes(text.encode())
        with mounted_over(data, Path(home)) as site:
            yield site


@contextmanager
def session(*, connector: bool = True) -> Iterator[SparkSession]:
    """On 127.0.0.1, with no UI. A process has one JVM, so its first call chooses the jars."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    with tempfile.TemporaryDirectory(prefix="cridfs-warehouse-") as warehouse:
        settings = {
            "spark.master": "local[*]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions":
                f"-Dlog4j2.configurationFile={(ROOT / 'spark/quiet.properties').as_uri()}",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": warehouse,
        }
        if connector:
            settings["spark.driver.extraClassPath"] = CRIDFS_JAR
        spark = SparkSession.builder.config(map=dict(settings)).getOrCreate()
        try:
            yield spark
        finally:
            spark.stop()
