"""Turns a file's bytes into text."""

import re

from besbench.errors import InputError

# What editors and spreadsheets save. Rarer ones would be picked by chance for short files, and
# UTF-7, HZ and ISO-2022 would decode a prompt that is meant to hold their escape sequences.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (*range(1250, 1257), 874, 932, 949)),
    *("ascii", "gb18030", "big5", "euc-jp", "koi8-r", "iso8859-2", "mac-roman"),
]
# These read the same in every code page, and a few English ones would outweigh a Russian one.
_ASCII_LINES = re.compile(rb"(?m)^(?:[\x01-\x09\x0b-\x7f]++$\n?)++")


def decode(content: bytes, name: str) -> str:
    """The text, with plain line ends."""
    import chardet

    # The padding keeps the units of UTF-16 and UTF-32 in step.
    telling = _ASCII_LINES.sub(lambda lines: b"\n" * (len(lines[0]) % 4), content)
    encoding = chardet.detect(
        telling, max_bytes=len(telling) + 1, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]
    try:
        if encoding and "\0" not in (text := content.decode(encoding)):
            return text.replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeError:
        raise InputError(f"{name} is cut short or damaged; save it as UTF-8.") from None
    raise InputError(f"{name} is not a text file; save it as UTF-8 CSV, JSON or YAML.")
