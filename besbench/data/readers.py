"""Reads JSON, JSON Lines, CSV, TSV and Parquet as people really save them."""

import codecs
import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from besbench.data.rows import column_key
from besbench.data.sources import MAX_FILE_BYTES
from besbench.errors import InputError, describe

Cells = tuple[str, dict[str, Any]]
"""Where a row is in its file, such as "line 7", and its values by column."""

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 20


def decode(content: bytes, name: str) -> str:
    """Text from UTF-8, UTF-16, UTF-32 or Windows-1252, with plain line ends."""
    encoding = next((code for mark, code in _BYTE_ORDER_MARKS if content.startswith(mark)), None)
    if encoding is None and b"\0" in content[:2]:
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    try:
        text = content.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError as error:
        # A file with any real UTF-8 in it is damaged, and Windows-1252 would garble the rest.
        if encoding or not content.decode("utf-8", "ignore").isascii():
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(f"{name}, line {line}: not valid text; save it as UTF-8.") from None
        text = content.decode("cp1252", "replace")
    if "\0" in text:
        raise InputError(f"{name} is not a text file; save it as CSV, JSON or JSON Lines.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{name}, line {line}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} holds JSON that is too deep or large to read.") from None


def read_table(content: bytes, name: str, columns: Sequence[str]) -> Iterator[Cells]:
    """The rows of a file, whatever its format. `columns` are names that mark the header."""
    if content.startswith(b"PAR1"):
        return _parquet_rows(content, name)
    text = decode(content, name)
    suffix = Path(name).suffix.lower()
    is_json = suffix in (".json", ".jsonl", ".ndjson") or (
        suffix not in (".csv", ".tsv") and text.lstrip().startswith(("[", "{"))
    )
    if not text or text.isspace():
        return iter(())
    return _json_rows(text, name, columns) if is_json else _csv_rows(text, name, columns)


def _json_rows(text: str, name: str, columns: Sequence[str]) -> Iterator[Cells]:
    wanted = {column_key(column) for column in columns}
    items = _json_items(text, name)
    for place, item in items:
        if isinstance(item, dict) and wanted.isdisjoint(map(column_key, item)):
            # An object around the rows, as in {"metadata": ..., "commands": [...]}.
            tables = [v for v in item.values() if isinstance(v, list) and v and type(v[0]) is dict]
            item = tables[0] if len(tables) == 1 and len(items) == 1 else item
        numbered = enumerate(item, 1) if isinstance(item, list) and len(items) == 1 else [(0, item)]
        for number, row in numbered:
            where = f"row {number}" if number else place
            if not isinstance(row, dict):
                raise InputError(f"{name}, {where}: expected an object with named fields.")
            yield where, row


def _json_items(text: str, name: str) -> list[tuple[str, Any]]:
    """The one value of a JSON file, or the many of a JSON Lines file, whatever its suffix."""
    decoder = json.JSONDecoder()
    items: list[tuple[str, Any]] = []
    position, counted, line = 0, 0, 1
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        line += text.count("\n", counted, position)
        counted = position
        try:
            item, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            item, position = parse_json(text[position:], name, line), len(text)
        items.append((f"line {line}", item))
    return items


def _csv_rows(text: str, name: str, columns: Sequence[str]) -> Iterator[Cells]:
    csv.field_size_limit(MAX_FILE_BYTES)
    lines = io.StringIO(text).readlines()
    above, delimiter = _find_header(lines, columns)
    spaced = f'{delimiter} "' in lines[above] or f"{delimiter} " in lines[above].strip()
    reader = csv.reader(lines[above:], delimiter=delimiter, strict=True, skipinitialspace=spaced)
    line = above + 1
    try:
        header = next(reader)
        keys = [column_key(column) for column in header]
        if repeated := next((c for c in header if c.strip() and keys.count(column_key(c)) > 1), ""):
            raise InputError(f"{name}, line {line}: two columns are named '{repeated.strip()}'.")
        width = max((i + 1 for i, key in enumerate(keys) if key), default=0)
        line = above + reader.line_num + 1
        for cells in reader:
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{name}, line {line}: more cells than the header has columns; "
                    f"put text that holds {delimiter!r} in double quotes."
                )
            # Files that were joined together repeat their header.
            if any(cell.strip() for cell in cells) and cells != header:
                padded = cells + [""] * (len(header) - len(cells))
                yield f"line {line}", dict(zip(header, padded, strict=False))
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: not valid CSV ({error}).") from None


def _find_header(lines: Sequence[str], columns: Sequence[str]) -> tuple[int, str]:
    """How many lines stand above the header, and the delimiter."""
    wanted = {column_key(column) for column in columns}
    candidates = []
    for number, line in enumerate(lines[:_MOST_LINES_ABOVE_HEADER]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            keys = {column_key(cell) for cell in cells} - {""}
            if keys:
                found = len(wanted & keys)
                # With no known column the first line is the header, and errors can list its names.
                candidates.append(
                    ((found, len(keys) if found else 0, -number, len(keys)), delimiter)
                )
    if not candidates:
        return 0, ","
    (_, _, number, _), delimiter = max(candidates, key=lambda candidate: candidate[0])
    return -number, delimiter


def _parquet_rows(content: bytes, name: str) -> Iterator[Cells]:
    from tempfile import TemporaryDirectory

    import datasets

    datasets.disable_progress_bars()
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)
    with TemporaryDirectory() as folder:
        path = Path(folder, "data.parquet")
        path.write_bytes(content)
        try:
            table = datasets.Dataset.from_parquet(str(path), cache_dir=folder, keep_in_memory=True)
        except Exception as error:
            raise InputError(
                f"{name} is not a readable Parquet file ({describe(error)})."
            ) from None
    if table.data.nbytes > MAX_FILE_BYTES:
        raise InputError(f"{name} unpacks to over {MAX_FILE_BYTES // 2**20} MiB, the limit.")
    for number, row in enumerate(table.to_list(), 1):
        yield f"row {number}", row
