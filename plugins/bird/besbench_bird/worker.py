"""Runs inside the sandbox, as the text of `python3 -c`. It prints a line after each stage."""

import marshal
import sqlite3
import sys
import time

Rows = list[tuple[object, ...]]
READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


def authorize(action: int, table: str | None, *_: str | None) -> int:
    # SQLite asks for this update when it sets up json_each. The file is read-only all the same.
    harmless = action in READING or (action, table) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
    return sqlite3.SQLITE_OK if harmless else sqlite3.SQLITE_DENY


def query(path: str, sql: str, max_rows: int) -> tuple[Rows, float]:
    """The distinct rows, in order, and the CPU seconds taken. Each query has a new connection."""
    connection = sqlite3.connect(f"file:{path}?mode=ro&immutable=1", uri=True)
    connection.set_authorizer(authorize)
    try:
        started = time.thread_time()
        cursor = connection.execute(sql)
        if cursor.description is None:
            raise sqlite3.Error("it is not a query")
        rows: dict[tuple[object, ...], None] = {}
        while batch := cursor.fetchmany(1000):
            rows.update(dict.fromkeys(batch))
            if len(rows) > max_rows:
                raise OverflowError(f"over {max_rows} distinct rows")
        return list(rows), time.thread_time() - started
    finally:
        connection.close()


def soft_f1(predicted: Rows, gold: Rows) -> float:
    """Pairs the rows by position, and gives credit for each cell that the pair shares."""
    if not predicted and not gold:
        return 1.0
    shared = 0.0
    extra: float = max(len(predicted) - len(gold), 0)
    missed: float = max(len(gold) - len(predicted), 0)
    for ours, theirs in zip(predicted, gold, strict=False):
        found = sum(cell in theirs for cell in ours)
        shared += found / len(theirs)
        extra += (len(ours) - found) / len(theirs)
        missed += sum(cell not in ours for cell in theirs) / len(theirs)
    return 2 * shared / (2 * shared + extra + missed)


def allow(seconds: float) -> None:
    """The kernel ends this process after so much CPU time, even inside one SQL function."""
    timers = __import__("_signal")  # `signal` itself takes 5 ms to import.
    timers.setitimer(timers.ITIMER_PROF, seconds)


def say(*words: object) -> None:
    print(ascii(words), flush=True)


def main() -> None:
    script, predicted, gold, seconds, max_rows, repeats = marshal.loads(sys.stdin.buffer.read())
    path = "/tmp/database" if script else "/data/database"
    if script:
        sqlite3.connect(path).executescript(script).connection.close()
    allow(seconds)
    expected, _ = query(path, gold, max_rows)
    say("gold")
    allow(seconds)
    try:
        rows, _ = query(path, predicted, max_rows)
    except (sqlite3.Error, sqlite3.Warning, ValueError, OverflowError, MemoryError) as error:
        label = "too_many_rows" if isinstance(error, OverflowError) else "error"
        return say(label, 0, str(error)[:200] or type(error).__name__)
    allow(0)
    correct = set(rows) == set(expected)
    say("correct" if correct else "wrong", soft_f1(rows, expected), "")
    if correct and repeats:
        allow(seconds * repeats)
        times = [query(path, sql, max_rows)[1] for sql in [predicted, gold] * repeats]
        say(*(theirs / ours for ours, theirs in zip(times[::2], times[1::2], strict=True)))


if __name__ == "__main__":
    main()
