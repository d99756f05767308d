"""Turns a file's bytes into text."""

from collections.abc import Iterator
from contextlib import suppress

from besbench.errors import InputError

# What editors and spreadsheets save. Rarer ones would be picked by chance for short files, and
# UTF-7, HZ and ISO-2022 would decode a prompt that is meant to hold their escape sequences.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (*range(1250, 1259), 850, 866, 874, 932, 949)),
    *("ascii", "gb18030", "big5", "euc-jp", "koi8-r", "iso8859-2", "mac-roman"),
]


def decode(content: bytes, name: str) -> str:
    """The text, with plain line ends."""
    for encoding in _candidates(content):
        with suppress(UnicodeError):
            if "\0" not in (text := content.decode(encoding)):
                return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{name} is not a text file, or is cut short; save it as UTF-8.")


def _candidates(content: bytes) -> Iterator[str]:
    yield "utf-8-sig"  # Nearly every file is this, and chardet's models take 40 MiB to say so.
    import chardet

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    yield from filter(None, [found["encoding"]])
