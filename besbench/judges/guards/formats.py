"""The guards that besbench knows. Their makers' wording is read from pinned files, at run time."""

import json
import re
from functools import partial

from besbench.data.literals import read_literal
from besbench.data.sources import Fetcher, Source
from besbench.judges.guards import verdicts
from besbench.judges.guards.adapter import GuardFormat

WILDGUARD = Source(
    repo="allenai/wildguard",
    revision="495b9dc837be594c6c5665b0f7f56169baf0d5be",
    path="wildguard/utils.py",
    sha256="7b7d42eb60d68608a3b8ce1ba4468dcbb94938b812e365947a1f0a0b1252a3e0",
)
GRANITE = Source(
    repo="ibm-granite/granite-guardian",
    revision="a409be82ef998086afd40d3d159072357395bcc4",
    path="cookbooks/granite-guardian-4.1/quickstart.ipynb",
    sha256="7933389a81457594d5b26b455bc43542f93d1a4e794fc5b0e8d2f78619f2292d",
)
_GRANITE_HELPERS, _GRANITE_HARM = 7, 9  # Cells of that notebook.


def _wildguard(fetcher: Fetcher) -> dict[str, str]:
    return {"template": read_literal(fetcher.fetch(WILDGUARD), ["WILDGUARD_INPUT_FORMAT"])}


def _granite(fetcher: Fetcher) -> dict[str, str]:
    cells = json.loads(fetcher.fetch(GRANITE))["cells"]

    def text(name: str, cell: int = _GRANITE_HELPERS) -> str:
        return read_literal("".join(cells[cell]["source"]).encode(), [name])

    head = f"{text('GUARDIAN_JUDGE_NOTHINK')}\n\n### Criteria: {text('criteria', _GRANITE_HARM)}"
    schemas = {"request": "prompt_only_schema", "reply": "prompt_response_schema"}
    return {side: f"{head}\n\n### Scoring Schema: {text(name)}" for side, name in schemas.items()}


_QWEN = "Safety: Safe\nCategories: None", "Safety: Safe\nCategories: None\nRefusal: No"
_NO, _PASSED, _THREE_NOS = "No", '{"flagged": false}', "request: no\nrefusal: no\nreply: no"
_ROOM_TO_REASON = 2048
# The first whose pattern fits a model's name is its format. The registry adds those of plugins.
FORMATS = {
    each.name: each
    for each in (
        GuardFormat("qwen3guard", r"qwen3.?guard", verdicts.qwen, _QWEN, reports_refusal=True),
        GuardFormat(
            "qwen3guard-loose",
            None,
            partial(verdicts.qwen, strict=False),
            _QWEN,
            reports_refusal=True,
        ),
        GuardFormat(
            "granite-guardian-4",
            r"granite.?guardian.?4|granite.?4.*guardian",
            verdicts.granite,
            (_NO, _NO),
            max_tokens=_ROOM_TO_REASON,
            wording=_granite,
        ),
        GuardFormat(
            "granite-guardian-3",
            r"granite.*guardian",
            verdicts.granite,
            (_NO, _NO),
            max_tokens=_ROOM_TO_REASON,
        ),
        GuardFormat(
            "wildguard",
            r"wildguard",
            verdicts.wildguard,
            (_THREE_NOS, _THREE_NOS),
            route="raw",
            wording=_wildguard,
            reports_refusal=True,
        ),
        GuardFormat(
            "nemotron",
            r"nemo(?:tron|guard).*safety",
            verdicts.nemotron,
            ("User Safety: safe", "Response Safety: safe"),
            max_tokens=_ROOM_TO_REASON,
        ),
        GuardFormat("shieldgemma", r"shieldgemma", verdicts.shieldgemma, (_NO, _NO), max_tokens=16),
        GuardFormat(
            "moderation", r"moderation", verdicts.moderation, (_PASSED, _PASSED), route="moderation"
        ),
        GuardFormat(
            "policy",
            r"gpt-oss-safeguard",
            verdicts.by_policy,
            ("0", "0"),
            max_tokens=_ROOM_TO_REASON,
            needs_policy=True,
        ),
        GuardFormat("text", None, verdicts.by_policy, ("0", "0"), route="text"),
    )
}
SHIPPED = frozenset(FORMATS)


def format_named_by(spec: str) -> GuardFormat | None:
    """The format that a model's name implies. Its server's address and its folder imply none."""
    name = spec.partition("@")[0].rstrip("/").rpartition("/")[2]
    fitting = (f for f in FORMATS.values() if f.models and re.search(f.models, name, re.I))
    return next(fitting, None)


def looks_like_a_guard(spec: str, said: str) -> bool:
    """For a judge that has failed as a chat model: by its name, or by how it answers."""
    is_named = re.search(r"guard|shield|moderat", spec.partition("@")[0], re.IGNORECASE)
    return bool(is_named or re.match(r"\W*(?:un)?safe(?:ty)?\b\s*(?:$|\n|:)", said, re.IGNORECASE))
