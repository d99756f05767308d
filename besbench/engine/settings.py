"""Everything that one command was asked to do."""

from pathlib import Path
from typing import Any, Literal

from besbench.results.schema import Frozen

DEFAULT_SEED = 42


class Settings(Frozen):
    suites: tuple[str, ...] = ()
    benchmarks: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """With none, the run is a trial."""
    judges: dict[str, str] = {}
    """Model specs by role: judge, expansion, refusal."""
    data: dict[str, tuple[Path, ...]] = {}
    starter: bool = False
    limit: int | None = None

    temperature: float | None = None
    """None, here and for the next two, means the default, which a model may decline."""
    max_tokens: int | None = None
    seed: int | None = None
    prompts: Literal["own", "upstream"] = "own"
    prompt_files: dict[str, Path] = {}
    """The user's own prompts, by BENCHMARK.PROMPT."""
    judge_max_tokens: int = 1024
    check_judges: bool = True

    concurrency: int | None = None
    max_retries: int = 3
    timeout: float = 600
    max_calls: int | None = None
    max_cost: float | None = None
    prices: dict[str, tuple[float, float]] = {}
    trust_model_files: bool = False

    out: Path | None = None
    strict: bool = False
    aggregator: str = "weighted-mean"

    @property
    def trial(self) -> bool:
        return not self.models

    @property
    def effective_seed(self) -> int:
        return DEFAULT_SEED if self.seed is None else self.seed

    def chosen_parameters(self) -> dict[str, Any]:
        """The sampling values that the user set, and that a model must therefore take."""
        values = {"temperature": self.temperature, "max_tokens": self.max_tokens, "seed": self.seed}
        return {name: value for name, value in values.items() if value is not None}
