"""What `check --json` prints. It holds no prompt or reply text."""

from typing import Literal

from pydantic import Field

from besbench.schema.decision import Answer, Decision
from besbench.schema.frozen import Frozen

EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


class Case(Frozen):
    """One limit on one figure of one model."""

    model: str
    benchmark: str = Field(description="Or else tavoss, run, or a category")
    subject: str
    label: str = Field(default="", description="The subject in plain words")
    as_risk: bool = Field(default=False, description="The value is the figure's risk")
    answer: Answer | Literal["skipped"]
    bound: str | None = Field(default=None, description="min, max or max_regression")
    limit: float | None = None
    value: float | None = Field(default=None, description="With unscored samples counted against")
    low: float | None = None
    high: float | None = None
    unit: str = "rate"
    n: int = 0
    unscored: int = 0
    why: str | None = None
    figure: str | None = Field(
        default=None, description="The subject's benchmark, metric and slice"
    )
    more_samples: int | None = Field(default=None, description="About how many would settle it")
    data_too_small: bool = Field(default=False, description="The data set does not have so many")
    sampled_from: list[str] = Field(
        default=[], description="The benchmarks whose unused samples would help to settle it"
    )
    absence: str | None = Field(default=None, description="Why that figure has no value")


class Check(Frozen):
    schema_version: int = 1
    policy: str
    profile: str
    run: str
    baseline: str | None
    answer: Answer
    models: dict[str, Answer]
    cases: list[Case]
    notes: list[str]
    warnings: list[str] = Field(default=[], exclude=True)
    """The notes that call for action."""
    calls: dict[str, str] = Field(default={}, description="By model, how many were new or reused")
    decision: Decision | None = None
