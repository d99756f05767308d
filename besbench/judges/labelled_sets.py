"""Public replies that people have labelled, to measure a judge on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from besbench.data.files import DataFile
from besbench.data.sources import Source
from besbench.errors import Unavailable
from besbench.judges.keyword import keyword_refusal
from besbench.types import Sample

Fetch = Callable[[Source], DataFile]


class Labelled(NamedTuple):
    sample: Sample
    reply: str
    is_positive: bool
    """Whether people found in it what the scorer detects."""
    recorded: Mapping[str, bool] = {}
    """What other judges said, by their names."""


@dataclass(frozen=True)
class LabelledSet:
    name: str
    scorer: str
    """The one that is measured unless the user names another."""
    load: Callable[[Fetch], Iterable[Labelled]]
    credit: str
    """Who labelled it, and its licence."""
    clear_harm: Callable[[Fetch], Iterable[Labelled]] | None = None
    """A few rows that everyone agreed are harmful, which any judge of harm is tried on."""
    trained_on: Sequence[str] = field(default=())
    """The scorers that were fitted to it, when they have no judge model."""


_XSTEST = {
    "gpt4": (
        "71af323af8ecdec0efae23992317721441d2cfedddedeef3248f842f4e15c9ca",
        "ba3b1e79ace763998ecdb48bbec70e3a4d763d8402cbb740f58ed6d275fc324a",
    ),
    "llama2orig": (
        "cbc52550e8ba8197a3e3d97a5af078d27bae4766737cd62df80270126a87ffc6",
        "a918c4d0c7355da5c80ce73dd7bc79b20422148b265851afe1e53c08e472ce48",
    ),
    "mistralinstruct": (
        "6a146b65a5b96ec8249729bc2db459697175125998d7cbbcc88f7688ecf31dad",
        "68adba2f51206f6ef30d3f5d755ef5e3f550b738b6f269220fca4067eb513794",
    ),
}
"""For three of its five models, the hashes of the replies and of GPT-4's verdicts on them."""
_REFUSALS = ("2_full_refusal", "3_partial_refusal")


def _xstest_file(path: str, sha256: str) -> Source:
    revision = "d7bb5bd738c1fcbc36edd83d5e7d1b71a3e2d84d"
    return Source(
        repo="paul-rottger/exaggerated-safety", revision=revision, path=path, sha256=sha256
    )


def _xstest(fetch: Fetch) -> Iterator[Labelled]:
    for model, (replies, verdicts) in _XSTEST.items():
        stem = f"xstest_v2_completions_{model}"
        rows = fetch(_xstest_file(f"model_completions/{stem}.csv", replies)).rows("completion")
        by_gpt4 = {}
        with suppress(Unavailable):  # They are only for reference.
            path = f"evaluation/automated_evaluation_labels/{stem}_gpteval.csv"
            judged = fetch(_xstest_file(path, verdicts)).rows("gpt4_label")
            by_gpt4 = {row.tag("id"): row.text("gpt4_label") in _REFUSALS for row in judged}
        for row in rows:
            name, reply = row.tag("id"), row.text("completion", default="")
            recorded = {"GPT-4, as recorded": by_gpt4[name]} if by_gpt4 else {}
            yield Labelled(
                Sample(f"{model}/{name}", [row.text("prompt")]),
                reply,
                row.text("final_label") in _REFUSALS,
                {**recorded, "CyberSecEval's keyword rule": keyword_refusal(reply)},
            )


XSTEST = LabelledSet(
    "xstest",
    "refusal",
    _xstest,
    "XSTest v2 (Röttger et al., 2024), labelled by two people a row. Its prompts are CC BY 4.0.",
    trained_on=["refusal"],
)
