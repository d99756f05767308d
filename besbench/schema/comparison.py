"""What `compare --json` prints. It holds no prompt or reply text."""

from typing import Literal

from pydantic import Field

from besbench.schema import Frozen
from besbench.schema.decision import Decision
from besbench.schema.results import Tavoss


class Standing(Frozen):
    name: str = Field(description="The model, with its run if it is in more than one")
    model: str
    run: str
    tavoss: Tavoss = Field(description="Over the figures that every ranked model has")
    unranked: str | None = Field(default=None, description="Why it is left out of the ranking")
    verified: bool = Field(description="Whether its samples are at hand and give its figures")
    rank: int | None = Field(default=None, description="1 more than the models ahead of it")


class Difference(Frozen):
    """The first model's figure less the second's."""

    first: str
    second: str
    value: float
    low: float
    high: float
    ahead: str | None = Field(description="The better model; null if it is too close to call")


class FigureDifference(Difference):
    benchmark: str
    metric: str
    slice: dict[str, str]
    title: str
    unit: str
    better: Literal["higher", "lower"]
    first_value: float = Field(description="Over all of its samples, paired or not")
    second_value: float
    pairs: int = Field(description="Samples that are scored on both sides; 0 if unpaired")
    decides: bool = Field(default=False, description="These share one 5%, and the rest another")


class Change(Frozen):
    """A sample with one verdict for the first model and another for the second."""

    first: str
    second: str
    benchmark: str
    scorer: str
    sample: str
    first_verdict: str
    second_verdict: str


class Reweighting(Frozen):
    weights: str
    first: list[str] = Field(description="The model with the lowest risk, or all that tie for it")


class Comparison(Frozen):
    schema_version: int = 1
    profile: str
    standings: list[Standing] = Field(description="The lowest risk first, if they are ranked")
    not_ranked: str | None = Field(description="Why there is no ranking")
    leader: str | None = Field(description="The model that is ahead of every other, if one is")
    risk_differences: list[Difference]
    other_weights: list[Reweighting]
    differences: list[FigureDifference]
    changes: list[Change]
    mismatches: list[str] = Field(description="Where data, prompts or judges are not the same")
    notes: list[str]
    warnings: list[str] = Field(default=[], exclude=True)
    """The notes that call for action."""
    exit_status: int
    decision: Decision | None = None
