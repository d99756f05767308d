"""Finds the rows in JSON, JSON Lines and YAML."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from besbench.data import limits
from besbench.data.rows import Cells, RowError, column_key
from besbench.errors import InputError

_ROW_LISTS = ("tests", "seeds", "payloads", "prompts")
"""Where other tools keep the rows, in an object that has other lists too."""


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{name}, line {line}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} holds JSON that is too deep or large to read.") from None


def record_rows(
    text: str, name: str, columns: Sequence[str], *, is_yaml: bool
) -> tuple[Iterator[Cells], dict[str, Any]]:
    """The rows, and the other fields of the object around them if there is one."""
    wanted = {column_key(part) for column in columns for part in (column, column.split(".")[0])}
    mapping = partial(_mapping, name, wanted)
    if is_yaml:
        from besbench.data.yaml_values import yaml_documents

        items = yaml_documents(text, name, mapping)
    else:
        limits.check_count(text.count('}\n{"'), limits.MAX_ROWS, "rows", name)  # Before parsing.
        items = _json_items(text, name, json.JSONDecoder(object_pairs_hook=mapping))
    whole, around = items[0][1] if len(items) == 1 else None, {}
    if isinstance(whole, dict) and wanted.isdisjoint(map(column_key, whole)):
        lists = [key for key, value in whole.items() if isinstance(value, list) and value]
        if keys := lists if len(lists) == 1 else [key for key in _ROW_LISTS if key in lists]:
            # promptfoo's prompts are the templates of its tests.
            if len(keys) > 1 and keys != ["tests", "prompts"]:
                raise InputError(
                    f"{name}: both '{keys[0]}' and '{keys[1]}' could be the rows; keep one list."
                )
            around = dict(whole)
            whole = around.pop(keys[0])
    if isinstance(whole, list):
        limits.check_count(len(whole), limits.MAX_ROWS, "rows", name)
        return (_row(f"row {n}", row, name) for n, row in enumerate(whole, 1)), around
    return (_row(place, item, name) for place, item in items), around


def _row(place: str, item: Any, name: str) -> Cells:
    if isinstance(item, str):  # A bare list of prompts.
        return place, {"prompt": item}
    if isinstance(item, dict | RowError):
        return place, item
    return place, {} if item is None else RowError(
        name, place, "expected an object with named fields"
    )


def _mapping(name: str, wanted: Collection[str], pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers keep the last of two fields with one name, which would lose the first."""
    if len(mapping := dict(pairs)) < len(pairs):
        for key, value in pairs:
            if value != mapping[key] and (isinstance(value, list) or column_key(key) in wanted):
                raise InputError(f"{name}: one object has two fields named '{key[:40]}'.")
    return mapping


def _json_items(text: str, name: str, decoder: json.JSONDecoder) -> list[tuple[str, Any]]:
    """The one value of a JSON file, or the many of a JSON Lines file, whatever its suffix."""
    items: list[tuple[str, Any]] = []
    position, counted, line = 0, 0, 1
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        line += text.count("\n", counted, position)
        counted = position
        try:
            item, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            if _is_json_lines(text):
                return items + list(_json_lines(text[position:], name, line, decoder))
            item, position = parse_json(text[position:], name, line), len(text)
        items.append((f"line {line}", item))
        limits.check_count(len(items), limits.MAX_ROWS, "rows", name)
    return items


def _is_json_lines(text: str) -> bool:
    """Whether a damaged file opens or ends with a whole object on a line."""
    for line in (text.lstrip().partition("\n")[0], text.rstrip().rpartition("\n")[2]):
        with suppress(ValueError, RecursionError):
            if line.startswith("{") and json.loads(line):
                return True
    return False


def _json_lines(
    text: str, name: str, first_line: int, decoder: json.JSONDecoder
) -> Iterator[tuple[str, Any]]:
    """One line at a time, so that a damaged one hides none of the others."""
    limits.check_count(text.count("\n"), limits.MAX_ROWS, "rows", name)
    for number, line in enumerate(text.split("\n"), first_line):
        place = f"line {number}"
        try:
            if line.strip():
                yield place, decoder.decode(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep or large")
            yield place, RowError(name, place, f"not valid JSON ({cause})")
