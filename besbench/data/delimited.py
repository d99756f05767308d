"""Tables with a header: finds it, and names each row's cells. CSV and TSV are read here."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from besbench.data import limits
from besbench.data.rows import Cells, RowError, check_names, column_key
from besbench.errors import InputError

MOST_LINES_ABOVE_HEADER = 20
_LONGEST_HEADER = 100_000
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


def find_header(lines: Iterable[Sequence[str | None]], columns: Sequence[str]) -> Header:
    """The first line with a known column, or else with any text, so that errors can list it."""
    wanted = set(map(column_key, columns))
    rows = [[cell or "" for cell in line] for line in islice(lines, MOST_LINES_ABOVE_HEADER + 1)]
    first = Header(False, False, False, 0, 0)
    for number, cells in enumerate(rows[:MOST_LINES_ABOVE_HEADER]):
        keys = [column_key(cell[:200].strip('" ')) for cell in cells]
        known = 0 if _is_remark(cells) else len(wanted.intersection(keys))
        line = Header(known > 1, known > 0, any(keys), -number, len(cells))
        if not first.any_known:
            first = max(first, line)
        # One known word may be a title above the header, or the header above a list of prompts.
        elif first.width == 1 and line.several_known:
            following = next((row for row in rows[number + 1 :] if any(row)), [""])
            has_table = len(following) > 1 or "\n" in following[0]
            if has_table and (keys[0] in wanted or not _is_spaced(cells)):
                first = line
    return first


def _is_spaced(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])


def _is_remark(cells: Sequence[str]) -> bool:
    """Whether a line is a comment or a sentence, which may hold a column's name by chance."""
    start = cells[0].strip() if cells else ""
    is_phrase = ": " in start or len(start.split(None, 2)) > 2
    return bool(re.match(r"# \S", start)) or (is_phrase and _is_spaced(cells))


def named_rows(
    rows: Iterator[tuple[str, list[Any]]], name: str, advice: str = ""
) -> Iterator[Cells]:
    """The first of `rows` is the header."""
    place, cells = next(rows)
    header = [cell or "" for cell in cells]
    while header and not header[-1].strip():
        header.pop()
    limits.check_count(width := len(header), limits.MAX_COLUMNS, "columns", name)
    check_names(header, f"{name}, {place}")
    names, blanks = cells, dict.fromkeys(header)
    for place, cells in rows:
        if len(cells) > width and any(map(str.strip, filter(None, cells[width:]))):
            yield place, RowError(name, place, f"more cells than the header has columns{advice}")
        elif not any(map(str.strip, filter(None, cells))):
            yield place, {}
        elif width == 1 or cells != names:  # Files that were joined together repeat their header.
            yield place, blanks | dict(zip(header, cells, strict=False))


def has_header(text: str, columns: Sequence[str]) -> bool:
    """Whether a text file is a table: it opens with known columns, or has one among tabs."""
    header, delimiter, _ = _best_header(text[:_LONGEST_HEADER].strip(), columns)
    opens = not header.lines_above and (header.width == 1 or header.several_known)
    return header.any_known and (opens or (header.width > 1 and delimiter == "\t"))


def csv_rows(text: str, name: str, columns: Sequence[str]) -> Iterator[Cells]:
    header, delimiter, names = _best_header(text, columns)
    above = header.lines_above
    if delimiter not in names:  # With one column, a comma is only part of the text.
        delimiter = _NO_DELIMITER
    limits.check_count(text.count(delimiter), limits.MAX_VALUES, f"of {delimiter!r}", name)
    spaced = f"{delimiter} " in names.strip()
    lines = islice(_lines(text.rstrip("\n")), above, None)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)

    def numbered() -> Iterator[tuple[str, list[Any]]]:
        line = above + 1
        try:
            for cells in reader:
                if delimiter == "\t" and above + reader.line_num > line and _are_rows(cells):
                    raise csv.Error(f"a quote joins the rows up to line {above + reader.line_num}")
                # In a single column, an empty line is an empty cell.
                if cells or line == above + 1 or delimiter == _NO_DELIMITER:
                    yield f"line {line}", cells
                line = above + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{name}, line {line}: not valid CSV ({error}); check its quotes."
            ) from None

    return named_rows(numbered(), name, f"; put text that holds {delimiter!r} in double quotes")


def _are_rows(cells: Sequence[str]) -> bool:
    """Whether each line of a TSV row is a whole row, as when two stray quotes pair up."""
    lines = _lines("\t".join(cells))
    return len(cells) > 1 and all(
        line.count("\t") == len(cells) - 1 and line[0] != "\t" for line in lines if line != "\n"
    )


def _lines(text: str) -> Iterator[str]:
    """One at a time, since a list of them takes many times the text's memory."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _best_header(text: str, columns: Sequence[str]) -> tuple[Header, str, str]:
    """The header, the delimiter, and the header's line."""
    csv.field_size_limit(limits.MAX_FILE_BYTES)
    lines = [line[:_LONGEST_HEADER] for line in islice(_lines(text), MOST_LINES_ABOVE_HEADER + 1)]

    def split_by(delimiter: str) -> Iterator[list[str]]:
        return (next(csv.reader([line], delimiter=delimiter), []) for line in lines)

    candidates = [(find_header(split_by(each), columns), each) for each in _DELIMITERS]
    header, delimiter = max(candidates, key=lambda candidate: candidate[0])
    return header, delimiter, lines[header.lines_above] if lines else ""
