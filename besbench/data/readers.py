"""Tells a data file's format, and reads its rows or hands it to the reader for that."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from besbench.data import limits
from besbench.data.delimited import csv_rows, has_header
from besbench.data.json_rows import record_rows
from besbench.data.rows import Cells, check_names
from besbench.data.text import decode
from besbench.errors import InputError, describe

_JSON = re.compile(r'\s*+(\[\s*+)?\{\s*+"')
_YAML_SUFFIXES = (".yaml", ".yml", ".prompt")
_BATCH_BYTES = 64 * 2**20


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


def parquet_rows(content: bytes, name: str) -> Iterator[Cells]:
    import pyarrow

    try:
        rows = (row for batch in _batches(content, name) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"row {number}", row
    except MemoryError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a readable Parquet file ({describe(error)}).") from None


def _batches(content: bytes, name: str) -> list[Any]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content), pre_buffer=False)
    about = file.metadata
    limits.check_count(about.num_rows, limits.MAX_ROWS, "rows", name)
    limits.check_count(about.num_columns, limits.MAX_COLUMNS, "columns", name)
    check_names(file.schema_arrow.names, name)
    groups = map(about.row_group, range(about.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(about.num_columns)]
    limits.check_count(sum(each.num_values for each in chunks), limits.MAX_VALUES, "values", name)
    stored = sum(each.total_uncompressed_size for each in chunks)
    limits.check_size(stored, name)
    # A value that repeats is stored once, so any one row may be as large as all that is stored.
    step = min(_BATCH_BYTES // (stored + 1) + 1, 10_000)
    batches, size = [], 0
    for batch in file.iter_batches(step, use_threads=False):
        limits.check_size(size := size + batch.nbytes, name)
        batches.append(batch)
    return batches
