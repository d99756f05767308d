"""Parquet files and Excel workbooks."""

import io
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from besbench.data.delimited import MOST_LINES_ABOVE_HEADER, header_score, named_rows
from besbench.data.rows import Cells
from besbench.data.sources import MAX_FILE_BYTES
from besbench.errors import InputError, describe


def quiet_datasets() -> Any:
    import datasets

    datasets.disable_progress_bars()
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    return datasets


def check_unpacked(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{name} unpacks to over {MAX_FILE_BYTES // 2**20} MiB, the limit.")


def parquet_rows(content: bytes, name: str) -> Iterator[Cells]:
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        path = Path(folder, "data.parquet")
        path.write_bytes(content)
        try:
            read = quiet_datasets().Dataset.from_parquet
            table = read(str(path), cache_dir=folder, keep_in_memory=True)
        except Exception as error:
            raise InputError(
                f"{name} is not a readable Parquet file ({describe(error)})."
            ) from None
    check_unpacked(table.data.nbytes, name)
    for number, row in enumerate(table.to_list(), 1):
        yield f"row {number}", row


def workbook_rows(content: bytes, name: str, columns: Sequence[str]) -> Iterator[Cells]:
    """The rows of the one sheet that has a known column."""
    sheets = {}
    for title, rows in _sheets(content, name).items():
        top = enumerate(rows[:MOST_LINES_ABOVE_HEADER])
        score = max((header_score(cells, columns, number) for number, cells in top), default=(0,))
        if score[0]:
            sheets[title] = score, rows
    known = [title for title, (score, _) in sheets.items() if score[1]]
    if len(known) > 1:
        raise InputError(
            f"{name} has data on the sheets {', '.join(known)}; keep one sheet a file."
        )
    if not sheets:
        return iter(())
    score, rows = sheets[(known or list(sheets))[0]]
    numbered = [(f"row {number}", cells) for number, cells in enumerate(rows, 1)]
    return named_rows(iter(numbered[-score[3] :]), name)


def _sheets(content: bytes, name: str) -> dict[str, list[list[Any]]]:
    from zipfile import ZipFile

    import openpyxl

    try:
        check_unpacked(
            sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist()), name
        )
        with warnings.catch_warnings(action="ignore"):  # It warns of styles that it can't keep.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = {}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some writers state a wrong size, which would drop rows.
                sheets[sheet.title] = [list(map(_cell, row)) for row in sheet.values]
            return sheets
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} is not a readable .xlsx workbook ({describe(error)}).") from None


def _cell(value: Any) -> str | None:
    """As the same sheet saved as CSV would have it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = None if value is None else str(value).replace("_x000D_", "")
    return text.removesuffix(" 00:00:00") if text and hasattr(value, "year") else text
