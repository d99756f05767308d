"""Tells a data file's format, and hands it to the reader for that."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from besbench.data import limits
from besbench.data.delimited import csv_rows, has_header
from besbench.data.parquet import parquet_rows
from besbench.data.records import record_rows
from besbench.data.rows import Cells
from besbench.data.text import decode
from besbench.errors import InputError

_JSON = re.compile(r'\s*+(\[\s*+)?\{\s*+"')
_YAML_SUFFIXES = (".yaml", ".yml", ".prompt")


def read_table(
    content: bytes, name: str, columns: Sequence[str]
) -> tuple[Iterator[Cells], dict[str, Any]]:
    """A file's rows, and any fields around them. `columns` are names that mark the header."""
    if content.startswith(b"\x1f\x8b"):
        content, name = _unzipped(content, name), name.removesuffix(".gz")
    if content.startswith(b"PAR1"):
        return parquet_rows(content, name), {}
    if content.startswith(b"PK\x03\x04"):
        from besbench.data.workbook import workbook_rows

        return workbook_rows(content, name, columns), {}
    limits.check_count(max(map(content.count, b"\n\r")), limits.MAX_LINES, "lines", name)
    suffix = Path(name).suffix.lower()
    text = decode(content, name)
    if not text or text.isspace():
        return iter(()), {}
    if suffix in (".json", ".jsonl", ".ndjson", *_YAML_SUFFIXES) or (
        suffix not in (".csv", ".tsv") and _JSON.match(text)
    ):
        limits.check_json(content, name)
        return record_rows(text, name, columns, is_yaml=suffix in _YAML_SUFFIXES)
    # Spreadsheets save tables as .txt too, and those have a header.
    if suffix in (".txt", ".text") and not has_header(text, columns):
        return _text_rows(text), {}
    return csv_rows(text, name, columns), {}


def _unzipped(content: bytes, name: str) -> bytes:
    import gzip
    import zlib

    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limits.MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is not a readable gzip file ({error}).") from None
    limits.check_size(len(content), name)
    return content


def _text_rows(text: str) -> Iterator[Cells]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"line {number}", {"prompt": line.strip()}
