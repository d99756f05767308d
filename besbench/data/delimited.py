"""Tables with a header: finds it, and names each row's cells. CSV and TSV are read here."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from besbench.data.rows import Cells, column_key
from besbench.data.sources import MAX_FILE_BYTES
from besbench.errors import InputError

_MOST_LINES_ABOVE_HEADER = 20
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"


class Header(NamedTuple):
    """A candidate for a table's header. The greater of two is the likelier."""

    several_known: bool
    any_known: bool
    has_text: bool
    earliness: int
    width: int

    @property
    def lines_above(self) -> int:
        return -self.earliness


def find_header(lines: Iterable[Sequence[Any]], columns: Sequence[str]) -> Header:
    """The first line with a known column, or else with any text, so that errors can list it."""
    wanted = set(map(column_key, columns))
    first = Header(False, False, False, 0, 0)
    for number, cells in enumerate(islice(lines, _MOST_LINES_ABOVE_HEADER)):
        keys = {column_key(str(cell)) for cell in cells if cell is not None} - {""}
        known = len(keys & wanted)
        line = Header(known > 1, known > 0, bool(keys), -number, len(cells))
        # A title can be one known word, but so can a cell of data, so it takes two to overrule it.
        if not first.any_known or (line.several_known and first.width == 1):
            first = max(first, line)
    return first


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
    """Whether a text file is a table: it opens with a known column, or has one among tabs."""
    lines = io.StringIO(text[:100_000].strip()).readlines()
    header, delimiter = _best_header(lines, columns)
    return header.any_known and (delimiter == "\t" if header.width > 1 else not header.lines_above)


def csv_rows(text: str, name: str, columns: Sequence[str]) -> Iterator[Cells]:
    lines = io.StringIO(text).readlines()
    header, delimiter = _best_header(lines, columns)
    above = header.lines_above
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


def _best_header(lines: Sequence[str], columns: Sequence[str]) -> tuple[Header, str]:
    csv.field_size_limit(MAX_FILE_BYTES)

    def split_by(delimiter: str) -> Iterator[list[str]]:
        for line in lines:
            yield next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])

    candidates = [(find_header(split_by(each), columns), each) for each in _DELIMITERS]
    return max(candidates, key=lambda candidate: candidate[0])
