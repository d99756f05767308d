"""Opens an Inspect log, whether it is JSON or a ZIP archive, without Inspect itself."""

import copy
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

from besbench.data import limits
from besbench.data.files import DataFile

_ZSTANDARD = 93
_LARGEST_LOG = 4 * 2**30
_SAMPLE_FIELDS = ("id", "epoch", "input", "scores", "error", "invalidation", "output")


def read_inspect_log(path: Path, file: DataFile) -> Any:
    """The log in its JSON form: the header, with the samples under "samples"."""
    if not zipfile.is_zipfile(path):
        if path.suffix == ".eval":
            raise file.error("this is not an Inspect log, or only part of one")
        return file.json()
    try:
        with zipfile.ZipFile(path) as archive:
            # Inspect appends a member again when it changes, and the last one counts.
            members = {info.filename: info for info in archive.infolist()}
            sizes = [info.file_size for info in members.values()]
            if sum(sizes) > _LARGEST_LOG or max(sizes, default=0) > limits.MAX_FILE_BYTES:
                raise file.error("it unpacks to more than besbench will read")
            if "header.json" not in members:  # An unfinished run has only its journal.
                return {"status": "started", "eval": {}} if "_journal/start.json" in members else {}
            samples = [
                _slim(_member(archive, info))
                for name, info in members.items()
                if name.startswith("samples/") and name.endswith(".json")
            ]
            return _member(archive, members["header.json"]) | {"samples": samples}
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError, TypeError):
        raise file.error("the archive is damaged") from None


def _slim(sample: Any) -> dict[str, Any]:
    """Events and attachments are most of a log, and are not needed."""
    return {name: sample[name] for name in _SAMPLE_FIELDS if name in sample}


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Any:
    content = _unpacked(archive, info)
    limits.check_json(content, f"{archive.filename}: {info.filename[:80]}")
    return json.loads(content)


def _unpacked(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.compress_type != _ZSTANDARD:
        with archive.open(info) as member:
            return member.read(info.file_size)
    # zipfile reads Zstandard only from Python 3.14, so it hands over the packed bytes.
    import pyarrow

    packed = copy.copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC
    stream = pyarrow.CompressedInputStream(pyarrow.BufferReader(archive.read(packed)), "zstd")
    content: bytes = stream.read(info.file_size)
    if zlib.crc32(content) != info.CRC:
        raise zipfile.BadZipFile
    return content
