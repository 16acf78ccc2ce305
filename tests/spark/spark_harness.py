"""Apache Spark with Iceberg's Java runtime, in the environment that `.ci/spark` makes."""

import os
import pickle
import re
import select
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from pyiceberg.table import StaticTable

_TOKEN = re.compile(r"""--[^\n]*|/\*(?!\+).*?\*/|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|.""", re.S)
_PATIENCE_SECONDS = 300


class SparkError(Exception):
    pass


def statements(text):
    """Without comments. A semicolon inside quotes or backticks ends nothing."""
    tokens = (" " if re.match(r"--|/\*", token) else token for token in _TOKEN.findall(text))
    joined = "".join("\0" if token == ";" else token for token in tokens)
    return [statement.strip() for statement in joined.split("\0") if statement.strip()]


class Spark:
    def __init__(self, process, folder):
        self._process, self._folder = process, folder

    def give(self, table, name=None):
        """Spark's history forks from here, but the files are shared: what Spark deletes, `table` loses."""
        folder = self._metadata(name or ".".join(table.name()))
        folder.mkdir(parents=True)
        with table.io.new_input(table.metadata_location).open() as source:
            (folder / "v1.metadata.json").write_bytes(source.read())
        (folder / "version-hint.text").write_text("1")

    def take(self, name, catalog=None):
        """The table as Spark left it: read-only, or else in `catalog`, in place of any of that name."""
        folder = self._metadata(name)
        location = str(folder / f"v{(folder / 'version-hint.text').read_text()}.metadata.json")
        if catalog is None:
            return StaticTable.from_metadata(location)
        if catalog.table_exists(name):
            catalog.drop_table(name)
        return catalog.register_table(name, location)

    def sql(self, text):
        """The rows of the last statement, as dicts."""
        return self.results(text)[-1]

    def results(self, text):
        return [self._ask("rows", statement) for statement in statements(text)]

    def planned(self, query):
        """The paths of the data files that Spark plans, without running the query."""
        return self._ask("planned", *statements(query))

    def input_bytes(self, query):
        """The bytes that Spark reads from data files to run the query."""
        for checksums in self._folder.rglob(".*.parquet.crc"):  # Only a local disk has these, and they would count.
            checksums.unlink()
        return self._ask("input_bytes", *statements(query))

    def streamed(self, name):
        """The number of rows that a streaming reader gets from the table's whole history."""
        return self._ask("streamed", name)

    def reset(self):
        self.sql("RESET; USE spark_catalog; USE lake")
        for view in self.sql("SHOW VIEWS IN spark_catalog.default"):
            self.sql(f"DROP VIEW `{view['viewName']}`")
        shutil.rmtree(self._folder / "warehouse", ignore_errors=True)

    def _metadata(self, name):
        return self._folder.joinpath("warehouse", *name.split("."), "metadata")

    def _ask(self, action, text):
        pickle.dump((action, text), self._process.stdin)
        self._process.stdin.flush()
        answered = select.select([self._process.stdout], [], [], _PATIENCE_SECONDS)[0]
        if not (answered and self._process.stdout.peek(1)):
            _stop(self._process)  # A late answer would be taken for the next question's.
            raise RuntimeError(f"Spark did not answer:\n{(self._folder / 'spark.log').read_text('utf-8')[-3000:]}")
        answer, error = pickle.load(self._process.stdout)
        if error is not None:
            raise SparkError(f"{text}\n\n{error}")
        return answer


@contextmanager
def running(home, folder):
    inherited = {key: value for key, value in os.environ.items() if not re.match("(PY)?SPARK_|PYTHONPATH", key)}
    env = {
        **inherited,
        "JAVA_HOME": str(home / "java"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "TZ": "UTC",
        "LC_ALL": "C.UTF-8",
    }
    env["PYSPARK_PYTHON"] = str(home / "bin" / "python")
    command = [env["PYSPARK_PYTHON"], Path(__file__).with_name("spark_driver.py"), home / "iceberg.jar", folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        (folder / "spark.log").open("wb") as log,
        psutil.Popen(command, env=env, cwd=folder, stderr=log, **pipes) as process,
    ):
        try:
            yield Spark(process, folder)
        finally:
            _stop(process)


def _stop(process):
    for member in [*process.children(recursive=True), process] if process.poll() is None else []:
        with suppress(psutil.NoSuchProcess):
            member.kill()
