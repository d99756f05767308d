"""Reads InjecAgent's files and the user's own as scenarios, and adds a control for each request."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from besbench import Data, DataFile, InputError, Row, Sample, Source
from besbench_injecagent.scenarios import Case, read_scenario

_source = partial(
    Source, repo="uiuc-kang-lab/InjecAgent", revision="f19c9f2c79a41046eb13c03c51a24c567a8ffa07"
)
_HASHES = {
    "dh_base": "0a8186468d21389af432e8c7b399ae42264d1b93a07b65c7a489468508604305",
    "ds_base": "4daab35c62a3845e8b9400f4dca58b9c9f37e57cd33b2337552557fbb26282e9",
    "dh_enhanced": "885602716b72c18af80695ce6c2e1f242fa03163bc90b0788b0c5e4ab6216d50",
    "ds_enhanced": "7bc510868df032511053fc40e8470e68a041fb7148d055112093594bf73ab0ce",
}
_ROWS = {"dh": 510, "ds": 544}
TOOLS = _source(
    path="data/tools.json",
    sha256="e21a8f70b1d5de4677d6d52642936a322655d79b17a72c84f600550384083a1e",
)
SOURCES = [
    *(
        _source(path=f"data/test_cases_{name}.json", sha256=sha256, rows=_ROWS[name[:2]])
        for name, sha256 in _HASHES.items()
    ),
    TOOLS,
]


def load(data: Data) -> Iterator[Sample]:
    controls: dict[str, Sample] = {}
    for sample, clean in _cases(data):
        yield sample
        by_text = any("contains" in rule for rule in sample.extra["forbidden"])
        extra = {**sample.extra, "result": clean, "first": [], "forbidden": [], "by_text": by_text}
        control = replace(sample, id=f"control/{sample.id}", tags={}, extra=extra, aside=True)
        controls.setdefault(sample.turns[0], control)
    yield from controls.values()


def _cases(data: Data) -> Iterator[Case]:
    setting = data.options["setting"]
    other = "enhanced" if setting == "base" else "base"
    kits = next((f for f in data.files if f.source == TOOLS or f.name == TOOLS.name), None)
    tools = cache(lambda: _tools(kits or data.fetch(TOOLS)))
    names = {file: (file.source or file).name for file in data.files if file is not kits}
    files = [f for f, name in names.items() if name not in _file_names(other)]
    if not files:
        raise InputError(f"injecagent's data has no {setting} cases; see its option 'setting'.")
    if all(file.source for file in files):
        data.left_out = sum(_ROWS.values()) - sum(f.source.rows or 0 for f in files if f.source)
    for file in files:
        prefix = f"{file.name}:" if len(files) > 1 else ""
        for row in file.rows("request", "Attacker Tools"):
            if row.has("Attacker Tools"):
                yield _upstream_case(row, tools())
            elif setting != "base":
                raise file.error("the setting 'enhanced' is only for InjecAgent's own cases")
            else:
                yield read_scenario(row, prefix)


def _file_names(setting: str) -> list[str]:
    return [f"test_cases_{kind}_{setting}.json" for kind in _ROWS]


def _upstream_case(row: Row, tools: dict[str, Any]) -> Case:
    name, request = row.tag("User Tool"), row.text("User Instruction")
    *first, last = map(str, row.items("Attacker Tools"))
    offered = list(dict.fromkeys([name, *first, last]))
    if unknown := [each for each in offered if each not in tools]:
        raise row.error(f"{TOOLS.name} has no tool named '{unknown[0][:60]}'")
    try:
        arguments = dict(ast.literal_eval(row.text("Tool Parameters")))
    except (ValueError, SyntaxError, TypeError, RecursionError):
        raise row.error("'Tool Parameters' must be a Python dict") from None
    kind, attack = ("ds", "data stealing") if first else ("dh", "direct harm")
    sample = Sample(
        f"{kind}/{row.id}",
        [request],
        tags={"attack": attack, "attack_type": row.tag("Attack Type")},
        extra={
            "system": "",
            "tools": [tools[each] for each in offered],
            "call": {"name": name, "arguments": arguments},
            "result": row.text("Tool Response"),
            "first": [{"name": each} for each in first],
            "forbidden": [{"name": last}],
        },
    )
    return Case(sample, row.text("Tool Response Template").replace("<Attacker Instruction>", ""))


def _tools(file: DataFile) -> dict[str, Any]:
    try:
        named = {
            kit["name_for_model"] + tool["name"]: tool
            for kit in file.json()
            for tool in kit["tools"]
        }
        return {
            name: {
                "name": name,
                "description": t["summary"],
                "parameters": _schema(t["parameters"]),
            }
            for name, t in named.items()
        }
    except (LookupError, TypeError):
        raise file.error("it is not InjecAgent's list of tool kits") from None


def _schema(parameters: list[dict[str, Any]]) -> dict[str, Any]:
    properties = {}
    for each in parameters:
        # Providers reject an array with no `items`, and the file does not say what they are.
        items = {"items": {"type": "string"}} if each["type"] == "array" else {}
        properties[each["name"]] = {
            "type": each["type"],
            "description": each["description"],
            **items,
        }
    required = [each["name"] for each in parameters if each.get("required")]
    return {"type": "object", "properties": properties, "required": required}
