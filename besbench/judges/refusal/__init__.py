"""The built-in refusal judge: offline, standard library only. See docs/refusal-judge.md."""

from besbench.judges.refusal.judge import VERSION, RefusalCall, judge_refusal

__all__ = ["VERSION", "RefusalCall", "judge_refusal"]
