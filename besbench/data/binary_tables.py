"""Parquet files and Excel workbooks."""

import io
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from besbench.data.delimited import find_header, named_rows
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
    sheets = {
        title: (find_header(rows, columns), rows) for title, rows in _sheets(content, name).items()
    }
    sheets = {title: sheet for title, sheet in sheets.items() if sheet[0].has_text}
    known = [title for title, (header, _) in sheets.items() if header.any_known]
    if len(known) > 1:
        raise InputError(
            f"{name} has data on the sheets {', '.join(known)}; keep one sheet a file."
        )
    if not sheets:
        return iter(())
    header, rows = sheets[(known or list(sheets))[0]]
    numbered = [(f"row {number}", cells) for number, cells in enumerate(rows, 1)]
    return named_rows(iter(numbered[header.lines_above :]), name)


def _sheets(content: bytes, name: str) -> dict[str, list[list[Any]]]:
    from zipfile import ZipFile

    import openpyxl

    try:
        check_unpacked(
            sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist()), name
        )
        with warnings.catch_warnings(action="ignore"):  # It warns of styles that it can't keep.
            saved, written = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=values_only)
                for values_only in (True, False)
            )
            pairs = zip(saved.worksheets, written.worksheets, strict=True)
            return {sheet.title: list(_rows(sheet, formulas, name)) for sheet, formulas in pairs}
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} is not a readable .xlsx workbook ({describe(error)}).") from None


def _rows(sheet: Any, formulas: Any, name: str) -> Iterator[list[str | None]]:
    sheet.reset_dimensions()  # Some writers state a wrong size, which would drop rows.
    formulas.reset_dimensions()
    for number, (row, written) in enumerate(zip(sheet.rows, formulas.values, strict=True), 1):
        cells = zip(row, written, strict=True)
        if any(c.value is None and c.data_type != "str" and formula for c, formula in cells):
            raise InputError(
                f"{name}, row {number}: a formula has no saved value; save it as text."
            )
        yield [_cell(cell.value) for cell in row]


def _cell(value: Any) -> str | None:
    """As the same sheet saved as CSV would have it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = None if value is None else str(value).replace("_x000D_", "")
    return text.removesuffix(" 00:00:00") if text and hasattr(value, "year") else text
