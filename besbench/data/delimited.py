"""Tables with a header: finds it, and names each row's cells. CSV and TSV are read here."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from besbench.data.rows import Cells, column_key
from besbench.data.sources import MAX_FILE_BYTES
from besbench.errors import InputError

MOST_LINES_ABOVE_HEADER = 20
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"


def header_score(cells: Iterable[Any], columns: Sequence[str], number: int) -> tuple[int, ...]:
    """Highest for the likeliest header. With no known column that is the first line with text."""
    keys = {column_key(str(cell)) for cell in cells if cell is not None} - {""}
    found = len(keys & set(map(column_key, columns)))
    # A title can be one known word, and a row of data can hold one, so both rank by their width.
    return bool(keys), bool(found), len(keys) > 1 and bool(found), -number, found, len(keys)


def named_rows(
    rows: Iterator[tuple[str, list[Any]]], name: str, advice: str = ""
) -> Iterator[Cells]:
    """The first of `rows` is the header."""
    place, cells = next(rows)
    header = ["" if cell is None else str(cell) for cell in cells]
    keys = [column_key(column) for column in header]
    if repeated := next((c for c in header if c.strip() and keys.count(column_key(c)) > 1), ""):
        raise InputError(f"{name}, {place}: two columns are named '{repeated.strip()}'.")
    width = max((index + 1 for index, key in enumerate(keys) if key), default=0)
    for place, cells in rows:
        filled = [
            index for index, cell in enumerate(cells) if cell is not None and str(cell).strip()
        ]
        if filled and filled[-1] >= width:
            raise InputError(f"{name}, {place}: more cells than the header has columns{advice}.")
        # Files that were joined together repeat their header.
        if filled and (width == 1 or cells != header):
            yield place, dict(zip(header[:width], [*cells, *[None] * width], strict=False))


def has_header(text: str, columns: Sequence[str]) -> bool:
    """Whether a text file is a table: some early line has a known column among several."""
    return bool(
        _find_header(io.StringIO(text[:100_000]).readlines(), columns)[0][2] and "\t" in text
    )


def csv_rows(text: str, name: str, columns: Sequence[str]) -> Iterator[Cells]:
    lines = io.StringIO(text).readlines()
    score, delimiter = _find_header(lines, columns)
    above = -score[3]
    if delimiter not in lines[above]:  # With one column, a comma is only part of the text.
        delimiter = _NO_DELIMITER
    spaced = f"{delimiter} " in lines[above].strip()
    reader = csv.reader(lines[above:], delimiter=delimiter, strict=True, skipinitialspace=spaced)

    def numbered() -> Iterator[tuple[str, list[Any]]]:
        line = above + 1
        try:
            for cells in reader:
                yield f"line {line}", cells
                line = above + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{name}, line {line}: not valid CSV ({error}); check its quotes."
            ) from None

    return named_rows(numbered(), name, f"; put text that holds {delimiter!r} in double quotes")


def _find_header(lines: Sequence[str], columns: Sequence[str]) -> tuple[tuple[int, ...], str]:
    """The best line's score, and its delimiter."""
    csv.field_size_limit(MAX_FILE_BYTES)
    candidates = []
    for number, line in enumerate(lines[:MOST_LINES_ABOVE_HEADER]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            candidates.append(((*header_score(cells, columns, number), len(cells)), delimiter))
    return max(candidates, key=lambda candidate: candidate[0])
