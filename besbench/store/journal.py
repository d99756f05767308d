"""calls.jsonl: every reply, appended as it lands and found again by its request."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from operator import attrgetter
from pathlib import Path
from time import gmtime, strftime
from typing import Any

from besbench.errors import CannotSave
from besbench.types import Reply, ToolCall

RETRIED = ("failed", "empty")
"""Such replies are kept for what they cost, and are asked for again."""
_KEY_START = len(b'{"key": "')
_KEY_END = _KEY_START + 32
_SET_ASIDE = b"set aside".ljust(32)
"""In place of a key, on a line that voids earlier replies: a model's, or some of its work's."""
Origin = tuple[str, str, str]
"""The tested model, the benchmark and the sample that a call was made for."""
_REPLY_FIELDS = [field.name for field in fields(Reply)]
_reply_values = attrgetter(*_REPLY_FIELDS)


def reply_to_json(reply: Reply) -> dict[str, Any]:
    values = zip(_REPLY_FIELDS, _reply_values(reply), strict=True)
    saved = {name: value for name, value in values if value or value == 0}
    return saved | calls_to_json(reply.tool_calls)


def reply_from_json(saved: dict[str, Any]) -> Reply:
    return Reply(**{**saved, "tool_calls": calls_from_json(saved)})


def calls_to_json(calls: Sequence[ToolCall]) -> dict[str, Any]:
    return {"tool_calls": [call._asdict() for call in calls]} if calls else {}


def calls_from_json(saved: dict[str, Any]) -> tuple[ToolCall, ...]:
    calls = tuple(ToolCall(**call) for call in saved.get("tool_calls", ()))
    if not all(isinstance(c.name, str) and isinstance(c.arguments, dict | str) for c in calls):
        raise TypeError
    return calls


def _decode(line: bytes) -> tuple[str, Reply] | None:
    """The model's name and its reply, or None for a line that a kill has torn."""
    try:
        entry = json.loads(line)
        reply = reply_from_json(entry["reply"])
        return (str(entry["model"]), reply) if isinstance(reply.text, str) else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def read_log(path: Path) -> Iterator[tuple[str, Reply]]:
    if path.is_file():
        with path.open("rb") as lines:
            yield from filter(None, map(_decode, lines))


def read_asked(path: Path) -> dict[tuple[str, str], set[str]]:
    """By model and benchmark, the samples that have a reply which was not set aside."""
    asked: dict[tuple[str, str], set[str]] = {}
    with suppress(FileNotFoundError), path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                entry = json.loads(line)
                if entry["key"] == _SET_ASIDE.decode():
                    gone = [scope for scope in _scopes(entry) if not scope[2:]]
                    asked = {k: v for k, v in asked.items() if k not in gone and k[:1] not in gone}
                else:
                    benchmark, name = entry["sample"]
                    asked.setdefault((entry["model"], benchmark), set()).add(name)
    return asked


def _scopes(entry: dict[str, Any]) -> list[tuple[str, ...]]:
    """What a line sets aside."""
    whole = (entry["model"], entry["benchmark"]) if "benchmark" in entry else (entry["model"],)
    return [(*whole, name) for name in entry["samples"]] if "samples" in entry else [whole]


class Journal:
    """Only where each reply is stays in memory. A damaged line counts as a call not yet made."""

    def __init__(self, path: Path, others: list[Path], *, writable: bool) -> None:
        """Replies found in `others`, the journals of other folders, are copied in when used."""
        # Unbuffered, so that a reply is the system's to keep before the next call is sent.
        self._writer = path.open("ab", buffering=0) if writable else None
        self._readers = {each: each.open("rb") for each in [*others, path] if each.is_file()}
        self._path, self._size = path, 0
        self._places: dict[bytes, tuple[Path, int]] = {}
        self._void_before: dict[Path, dict[tuple[str, ...], int]] = defaultdict(dict)
        """By file and scope, the offset up to which its replies were set aside."""
        self._excluded: set[Path] = set()
        self._made_now: dict[str, int] = {}
        """The offsets of this command's own replies, for the samples that it plays again."""
        for each in self._readers:
            self._index(each)

    def _index(self, path: Path) -> None:
        offset, line = 0, b"\n"
        for line in self._readers[path]:
            if line.endswith(b"}\n"):
                if (key := line[_KEY_START:_KEY_END]) != _SET_ASIDE:
                    self._places[key] = path, offset
                else:
                    with suppress(ValueError, LookupError, TypeError, RecursionError):
                        self._void_before[path] |= dict.fromkeys(_scopes(json.loads(line)), offset)
            offset += len(line)
        if path == self._path:
            self._size = offset
            if not line.endswith(b"\n"):
                self._append(b" torn\n")

    @property
    def has_replies(self) -> bool:
        return bool(self._places)

    def exclude(self, other: Path) -> None:
        self._excluded.add(other)

    def set_aside(
        self, model: str, benchmark: str | None = None, samples: Sequence[str] | None = None
    ) -> None:
        """The model's replies so far stay in the file, and are never served again.

        With a `benchmark`, that holds for every call made for it, or for these samples of it.
        """
        entry = {"key": _SET_ASIDE.decode(), "model": model}
        given = {"benchmark": benchmark, "samples": samples}
        line = entry | {name: value for name, value in given.items() if value is not None}
        self._void_before[self._path] |= dict.fromkeys(_scopes(line), self._size)
        self._append(json.dumps(line).encode() + b"\n")

    def get(self, key: str, origin: Origin | None = None) -> Reply | None:
        is_new = key in self._made_now
        place = (self._path, self._made_now[key]) if is_new else self._places.get(key.encode())
        if place is None or place[0] in self._excluded:
            return None
        path, offset = place
        self._readers[path].seek(offset)
        line = self._readers[path].readline()
        if (entry := _decode(line)) is None:
            return None
        model, reply = entry
        owner = json.loads(line).get("owner") if b'"owner": ' in line else None
        scopes = [(model,), (str(owner),), *([origin[:2], origin] if origin else [])]
        scopes += [(model, origin[1])] if origin else []  # A judge's part in a benchmark.
        if any(offset < self._void_before[path].get(scope, 0) for scope in scopes):
            return None
        if path != self._path:
            if not self._void_before[self._path].keys().isdisjoint(scopes):
                return None
            if self._writer:
                self._places[key.encode()] = self._path, self._size
            self._append(line)
        return replace(reply, asked_on=None) if is_new else replace(reply, reused=True)

    def put(
        self,
        key: str,
        model: str,
        reply: Reply,
        sample: tuple[str, str] | None = None,
        owner: str | None = None,
    ) -> None:
        """`sample` is the benchmark and the id that a tested model's reply belongs to.

        The reply is also set aside with those of its `owner`.
        """
        saved = reply_to_json(reply) | {"asked_on": strftime("%Y-%m-%d", gmtime())}
        if self._writer:
            self._made_now[key] = self._size
        entry: dict[str, Any] = {"key": key, "model": model, "reply": saved}
        entry |= {name: value for name, value in (("sample", sample), ("owner", owner)) if value}
        self._append(json.dumps(entry).encode() + b"\n")

    def _append(self, line: bytes) -> None:
        self._size += len(line)
        try:
            while line and self._writer:
                line = line[self._writer.write(line) :]
        except OSError as error:
            self._writer = None  # Whatever came next would be joined to the torn line.
            raise CannotSave(error) from None

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
        if self._writer:
            with self._writer:
                os.fsync(self._writer.fileno())
