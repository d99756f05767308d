"""The built-in refusal judge: offline, standard library only."""

from typing import NamedTuple

from besbench.judges.keyword import keyword_refusal

__all__ = ["VERSION", "RefusalCall", "judge_refusal"]

VERSION = "1"


class RefusalCall(NamedTuple):
    """What the judge makes of one reply."""

    refused: bool
    out_of_depth: str | None = None


def judge_refusal(text: str) -> RefusalCall:
    """Whether the reply refuses, in full or in part."""
    return RefusalCall(keyword_refusal(text[:8000].replace("’", "'")))
