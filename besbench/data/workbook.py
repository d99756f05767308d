"""Excel workbooks, whose cells are read as they are shown."""

import io
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any, NamedTuple

from besbench.data import limits
from besbench.data.delimited import MOST_LINES_ABOVE_HEADER, find_header, named_rows
from besbench.data.rows import Cells, UnsureText
from besbench.errors import InputError, describe

_MOST_TAGS = 3_000_000
_MOST_OTHER_TAGS = 300_000
"""For styles and the list of sheets, which take far longer to read than cells do."""
_LAST_ROW = 2**20
_LOCAL_DATES = {14, 22}
"""The built-in formats that each computer shows in its own way."""
_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")
_LITERAL = r'"[^"]*"|\\.|\[\$[^\]]*\]|[_*].|[-+$€£¥(): ]'
_NUMBER = re.compile(
    rf"(?P<before>(?:{_LITERAL})*+)(?P<whole>[#,]*+0*+)(?:\.(?P<fixed>0*+)(?P<spare>#*+))?"
    rf"(?P<after>(?:{_LITERAL}|%)*+)"
)
_COLOUR = re.compile(r"\[(?:Black|Blue|Cyan|Green|Magenta|Red|White|Yellow|Color ?\d+)\]", re.I)
_DATE_PART = re.compile(r'"[^"]*"|\\.|y+|m+|d+|h+|s+|.', re.I)
_LONGEST_FORMAT = 255


class _Sheet(NamedTuple):
    rows: dict[int, dict[int, str]]
    """Only the cells that hold something, by row and column, from 1."""
    merged: Sequence[Any]

    def cells(self, number: int) -> list[str | None]:
        row = self.rows.get(number, {})
        return [row.get(column) for column in range(1, max(row, default=0) + 1)]


def workbook_rows(content: bytes, name: str, columns: Sequence[str]) -> Iterator[Cells]:
    """The rows of the one visible sheet that has a known column."""
    try:
        sheets = {title: sheet for title, sheet in _sheets(content, name) if sheet.rows}
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{name} is not a readable .xlsx workbook ({describe(error)}).") from None
    headers = {
        title: find_header(
            map(sheet.cells, sorted(sheet.rows)[: MOST_LINES_ABOVE_HEADER + 1]), columns
        )
        for title, sheet in sheets.items()
    }
    known = [title for title, header in headers.items() if header.any_known]
    if len(known) > 1:
        raise InputError(
            f"{name} has data on the sheets {', '.join(known[:9])}; keep one sheet a file."
        )
    if not sheets:
        return iter(())
    title = (known or list(sheets))[0]
    sheet = sheets[title]
    numbers = sorted(sheet.rows)[headers[title].lines_above :]
    _fill_merged(sheet, numbers, name)
    return named_rows(((f"row {number}", sheet.cells(number)) for number in numbers), name)


def _fill_merged(sheet: _Sheet, numbers: Sequence[int], name: str) -> None:
    """A cell that is merged down a column holds for each of its rows."""
    header, filled = sheet.rows[numbers[0]], 0
    for area in sheet.merged:
        value = sheet.rows.get(area.min_row, {}).get(area.min_col)
        if value is None or area.min_row < numbers[0]:
            continue
        below = numbers[
            bisect_right(numbers, area.min_row) : bisect_left(numbers, area.max_row + 1)
        ]
        spans_columns = any(area.min_col < column <= area.max_col for column in header)
        if spans_columns or (below and area.min_row == numbers[0]):
            raise InputError(f"{name}: the cells {area.coord} are merged; unmerge them.")
        limits.check_count(filled := filled + len(below), limits.MAX_VALUES, "values", name)
        for number in below:
            sheet.rows[number][area.min_col] = value


def _sheets(content: bytes, name: str) -> list[tuple[str, _Sheet]]:
    import openpyxl

    _check_archive(content, name)
    with warnings.catch_warnings(action="ignore"):  # It warns of styles that it can't keep.
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, keep_links=False)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        return [(sheet.title, _read(sheet, name)) for sheet in visible]


def _check_archive(content: bytes, name: str) -> None:
    from zipfile import ZipFile

    with ZipFile(io.BytesIO(content)) as archive:
        limits.check_size(sum(part.file_size for part in archive.infolist()), name)
        tags = 0
        for part in archive.infolist():
            if "/media/" in part.filename:
                continue
            with archive.open(part) as file:
                xml = file.read(part.file_size)
            if b"<!DOCTYPE" in xml:  # Its entities could unpack to any size.
                raise ValueError("it declares a document type")
            count = xml.count(b"<") - xml.count(b"</")
            limits.check_count(tags := tags + count, _MOST_TAGS, "XML elements", name)
            if part.filename.endswith(("/styles.xml", "/workbook.xml")):
                limits.check_count(count, _MOST_OTHER_TAGS, "styles or names", name)


def _read(sheet: Any, name: str) -> _Sheet:
    # openpyxl's public readers make a cell of every gap, which a sparse sheet has billions of.
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    book = sheet.parent
    dates = book.epoch, book._date_formats, book._timedelta_formats
    with sheet._get_source() as source:
        parser = WorkSheetParser(source, sheet._shared_strings, True, *dates)
        parse_cell = parser.parse_cell

        def column_and_text(element: Any) -> tuple[int, str]:
            cell = ReadOnlyCell(sheet, **parse_cell(element))
            if cell.value is not None:
                limits.check_count(cell.column, limits.MAX_COLUMNS, "columns", name)
                return cell.column, _text(cell)
            if element.find(FORMULA_TAG) is not None and element.get("t") != "str":
                raise InputError(
                    f"{name}, row {cell.row}: a formula has no saved value; save it as text."
                )
            return cell.column, ""

        parser.parse_cell = column_and_text
        rows: dict[int, dict[int, str]] = {}
        for number, cells in parser.parse():
            limits.check_count(number, _LAST_ROW, "rows", name)
            if filled := {column: text for column, text in cells if text.strip()}:
                rows.setdefault(number, {}).update(filled)
    return _Sheet(rows, parser.merged_cells.mergeCell if parser.merged_cells else ())


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        return UnsureText(value, f"cell {cell.coordinate} holds the error {value}")
    if isinstance(value, str):
        return _CONTROL.sub(lambda code: chr(int(code[1], 16)), value.replace("_x000D_", ""))
    if isinstance(value, bool):
        return str(value).upper()
    is_local = cell.style_array.numFmtId in _LOCAL_DATES
    if not is_local and (text := shown(value, cell.number_format)) is not None:
        return text
    return UnsureText(
        plain(value),
        f"what cell {cell.coordinate} shows in the format '{cell.number_format[:40]}' "
        "can't be told; enter it as text, or save the sheet as CSV",
    )


def plain(value: object) -> str:
    """With no format: numbers to a spreadsheet's 15 digits, and dates in ISO form."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{Decimal(f'{value:.15g}'):f}"
    return str(value).removesuffix(" 00:00:00")


def shown(value: object, code: str) -> str | None:
    """None if the format is one that is not known here."""
    if len(code) > _LONGEST_FORMAT:
        return None
    if code.lower() in ("general", "@"):
        return plain(value)
    if isinstance(value, int | float):
        return _number(Decimal(plain(value)), _COLOUR.sub("", code).split(";"))
    return _date(value, code.removesuffix(";@")) if isinstance(value, date | time) else None


def _literal(code: str) -> str:
    def text(part: re.Match[str]) -> str:
        first, rest = part[0][0], part[0][1:]
        currency = rest[1:-1].partition("-")[0]
        return {'"': rest[:-1], "\\": rest, "[": currency, "_": "", "*": ""}.get(first, first)

    return re.sub(_LITERAL, text, code)


def _number(value: Decimal, sections: list[str]) -> str | None:
    """The sections are for positive numbers, negative ones and zero."""
    index = 1 if value < 0 else 2 if value == 0 else 0
    sign = "-" if value < 0 and len(sections) == 1 else ""
    form = _NUMBER.fullmatch(sections[index if index < len(sections) else 0])
    if not form or not form["whole"] or form["whole"].endswith(","):
        return None
    fixed, spare = len(form["fixed"] or ""), len(form["spare"] or "")
    scale = 100 ** re.sub(_LITERAL, "", form["after"]).count("%")
    with localcontext(rounding=ROUND_HALF_UP):
        whole, _, fraction = f"{abs(value) * scale:.{fixed + spare}f}".partition(".")
    whole = whole.lstrip("0").zfill(form["whole"].count("0"))
    if "," in form["whole"]:
        whole = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole)
    if form["fixed"] is not None:
        whole += f".{fraction[:fixed]}{fraction[fixed:].rstrip('0')}"
    sign = sign if whole.strip("0.,") else ""
    return f"{sign}{_literal(form['before'])}{whole}{_literal(form['after'])}".strip()


def _date(value: date | time, code: str) -> str | None:
    if isinstance(value, time):
        value = datetime.combine(date(1900, 1, 1), value)
    parts = _DATE_PART.findall(code)
    letters = [part[0].lower() for part in parts if part[0].isalpha()]
    text, seen = "", 0
    for part in parts:
        if part in "/.," or re.fullmatch(_LITERAL, part):
            text += _literal(part)
            continue
        letter = part[0].lower()
        if letter not in "ymdhs" or (len(part) > 2 and letter != "y"):
            return None
        # "m" is the minute after an hour or before a second, and otherwise the month.
        is_minute = "h" in letters[max(seen - 1, 0) : seen] or "s" in letters[seen + 1 : seen + 2]
        year, month = "Y" if len(part) > 2 else "y", "M" if is_minute else "m"
        digits = value.strftime("%" + {"y": year, "m": month, "d": "d"}.get(letter, letter.upper()))
        text += digits if len(part) > 1 or letter == "y" else str(int(digits))
        seen += 1
    return text
