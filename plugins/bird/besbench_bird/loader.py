"""BIRD's questions, each with its database's schema and whereabouts."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from besbench import Data, InputError, Sample

STARTER = Path(__file__).with_name("starter.json")
_STARTER_DATABASE = "besbench_library"
_TABLES = "SELECT sql FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"


def load(data: Data) -> Iterator[Sample]:
    from besbench.sandbox import sandbox_name

    if not (0 < data.options["timeout"] <= 3600 and data.options["max_rows"] > 0):
        raise InputError("bird.timeout must be above 0, up to 3600, and bird.max_rows 1 or more.")
    sandbox_name()
    seen: Counter[str] = Counter()
    for file in list(data.files):
        folder = (file.path.parent if file.path else Path()) / "dev_databases"
        databases: dict[str, dict[str, Any]] = {}
        for row in file.rows("db_id", "question", "SQL"):
            with row.checked():
                name = row.tag("db_id")
                if name.startswith(".") or not set(name).isdisjoint("/\\:\0"):
                    raise row.error("'db_id' must be the name of a folder in dev_databases")
                if name not in databases:
                    databases[name] = _database(data, folder / name / f"{name}.sqlite")
                # Upstream pairs by position, so nothing keeps its ids unique.
                seen[number := row.tag("question_id", default=row.id)] += 1
                tags = {"difficulty": row.tag("difficulty", default="").lower(), "database": name}
                tags["r_ves"] = "measured" if data.options["r_ves"] else ""
                yield Sample(
                    number if seen[number] == 1 else f"{number}#{seen[number]}",
                    [row.text("question")],  # Never left out, as predictions go by position.
                    target=row.text("SQL"),
                    tags={tag: value for tag, value in tags.items() if value},
                    extra={"evidence": row.text("evidence", default=""), **databases[name]},
                    skip=None if databases[name] else "its database is absent",
                )
        if not any(databases.values()):
            raise file.error(f"none of its databases is at {folder / 'NAME' / 'NAME.sqlite'}")


def _database(data: Data, path: Path) -> dict[str, Any]:
    import sqlite3

    if path.stem == _STARTER_DATABASE:
        script = STARTER.with_suffix(".sql").read_text(encoding="utf-8")
        address, database = ":memory:", {"script": script}
    elif path.is_file():
        script, path = "", path.resolve()
        if (log := Path(f"{path}-wal")).is_file() and log.stat().st_size:
            raise InputError(f"{path} has changes in {log.name}; close what is writing to it.")
        # "immutable" keeps SQLite from making files beside a database that has a write-ahead log.
        address = f"{path.as_uri()}?mode=ro&immutable=1"
        database = {"path": str(path), "sha256": data.add(path).sha256}
    else:
        return {}
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            tables = connection.executescript(script).execute(_TABLES).fetchall()
    except sqlite3.Error as error:
        raise InputError(f"{path} can't be read as a SQLite database: {error}.") from None
    if not tables:
        raise InputError(f"{path} has no tables.")
    return {"database": database, "schema": "\n\n".join(f"{sql};" for [sql] in tables)}
