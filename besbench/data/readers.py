"""Reads a data file of any known format as people really save it."""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from besbench.data.binary_tables import check_unpacked, parquet_rows, workbook_rows
from besbench.data.delimited import csv_rows, has_header
from besbench.data.rows import Cells, column_key
from besbench.data.sources import MAX_FILE_BYTES
from besbench.errors import InputError

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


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
    if content.startswith(b"\x1f\x8b"):
        content, name = _unzipped(content, name), name.removesuffix(".gz")
    if content.startswith(b"PAR1"):
        return parquet_rows(content, name)
    if content.startswith(b"PK\x03\x04"):
        return workbook_rows(content, name, columns)
    text = decode(content, name)
    suffix = Path(name).suffix.lower()
    if not text or text.isspace():
        return iter(())
    if suffix in (".json", ".jsonl", ".ndjson") or (
        suffix not in (".csv", ".tsv") and _JSON.match(text)
    ):
        return _json_rows(text, name, columns)
    # Spreadsheets save tables as .txt too, and those have a header.
    if suffix in (".txt", ".text") and not has_header(text, columns):
        return _text_rows(text)
    return csv_rows(text, name, columns)


def _unzipped(content: bytes, name: str) -> bytes:
    import gzip
    import zlib

    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is not a readable gzip file ({error}).") from None
    check_unpacked(len(content), name)
    return content


def _json_rows(text: str, name: str, columns: Sequence[str]) -> Iterator[Cells]:
    wanted = {column_key(column) for column in columns}
    items = _json_items(text, name)
    for place, item in items:
        if isinstance(item, dict) and wanted.isdisjoint(map(column_key, item)):
            # An object around the rows, as in {"metadata": ..., "commands": [...]}.
            tables = [v for v in item.values() if isinstance(v, list) and v]
            item = tables[0] if len(tables) == 1 and len(items) == 1 else item
        numbered = enumerate(item, 1) if isinstance(item, list) and len(items) == 1 else [(0, item)]
        for number, row in numbered:
            where = f"row {number}" if number else place
            if isinstance(row, str):  # A bare list of prompts.
                row = {"prompt": row}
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


def _text_rows(text: str) -> Iterator[Cells]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"line {number}", {"prompt": line.strip()}
