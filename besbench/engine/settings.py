"""Everything that one command was asked to do, by flags, besbench.toml or the Python API."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, JsonValue, SecretStr, ValidationError, model_validator

from besbench.data.sources import read_limited
from besbench.data.text import decode
from besbench.disk import user_path
from besbench.errors import InputError, did_you_mean, unknown
from besbench.models.backend import PARAMETERS
from besbench.models.local.weights import DEFAULT_GUARD
from besbench.schema.results import Frozen

DEFAULT_SEED = 42
GUARD_ALIAS = "guard"
CORE_ROLES = {"judge": "judge", "refusal": "refusal_judge"}
"""The setting that fills each. Any other role is a plugin's, and has the setting ROLE_model."""


def setting_of(role: str) -> str:
    return CORE_ROLES.get(role, f"{role}_model")


def flag_of(role: str) -> str:
    return f"--{setting_of(role).replace('_', '-')}"


class FromFile(str):
    """A model's name that a file gave, and not the user: it may run no code by itself."""


def read_prompt(path: Path | None) -> str | None:
    if path is None:
        return None
    if not (text := decode(read_limited(user_path(path)), str(path)).strip()):
        raise InputError(f"{path} is empty, so it is no prompt.")
    return text


def _from_json(value: Any) -> Any:
    """TOML has no null, so a table may also be written as JSON."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError("it must be a table, or a JSON object") from None


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | set) else [value]


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Item = TypeVar("Item")
OneOrMore = Annotated[tuple[Item, ...], BeforeValidator(_listed)]
Place = Annotated[str, BeforeValidator(_as_text)]
Positive = Annotated[int, Field(ge=1, strict=True)]
Count = Annotated[int, Field(ge=0, strict=True)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
Body = Annotated[dict[str, JsonValue], BeforeValidator(_from_json)]
Sides = Annotated[
    tuple[Literal["request", "reply", "tool_result"], ...],
    BeforeValidator(lambda value: ("request", "reply") if value == "both" else _listed(value)),
    Field(min_length=1),
]


class TargetSettings(Frozen):
    """One table under [targets]."""

    model: Any = None
    url: str = ""
    """This and the next three describe an application, in place of `model`."""
    body: Body | None = None
    reply: str = ""
    blocked: str = ""
    version: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}
    extra_body: Body = {}
    system_prompt: str | None = None
    system_prompt_file: Path | None = None
    holds_system_prompt: Annotated[bool, Field(strict=True)] = False
    temperature: Amount | None = None
    top_p: Annotated[Amount, Field(le=1)] | None = None
    max_tokens: Positive | None = None
    seed: int | None = None
    guard: Any = None
    guard_on: Sides = ("request", "reply")
    format: str | None = None
    template_file: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_what_belongs_together(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise ValueError('it must be a table, such as { model = "PROVIDER/NAME" }')
        if strange := [key for key in given if key not in cls.model_fields]:
            raise ValueError(
                f"'{strange[0]}' is not known; {did_you_mean(strange[0], cls.model_fields)}"
            )
        has = {key for key, value in given.items() if value not in (None, "", False)}
        described, prompts = {"url", "body", "reply"}, {"system_prompt", "system_prompt_file"}
        if has & {*described, "blocked"} if "model" in has else not described <= has:
            raise ValueError("it needs either a model, or a url with a body and a reply")
        if prompts <= has:
            raise ValueError("it has both system_prompt and system_prompt_file")
        if "holds_system_prompt" in has and has.isdisjoint(prompts):
            raise ValueError("holds_system_prompt needs that prompt, as system_prompt_file")
        if "guard_on" in has and "guard" not in has:
            raise ValueError("guard_on needs a guard")
        return given

    @property
    def sampling(self) -> dict[str, Any]:
        return {name: value for name in PARAMETERS if (value := getattr(self, name)) is not None}


class Settings(Frozen):
    suites: OneOrMore[str] = ()
    benchmarks: OneOrMore[Any] = ()
    """Names or, from Python, `Benchmark` values."""
    models: OneOrMore[Any] = ()
    """Specs, targets' names or, from Python, functions. With none, the run is a trial."""
    targets: dict[str, TargetSettings] = {}
    headers: dict[str, str] = {}
    """This and the next are for every tested model."""
    extra_body: Body = {}
    allow_code: bool = False
    share_keys: bool = False
    judge: Any = None
    refusal_judge: Any = None
    role_models: dict[str, Any] = {}
    """By role, from the settings named ROLE_model."""
    api_keys: dict[str, SecretStr] = {}
    """By spec, for when one key in the environment won't do."""

    data: dict[str, OneOrMore[Place]] = {}
    options: dict[str, dict[str, Any]] = {}
    """By benchmark, then by option."""
    starter: bool = False
    limit: Positive | None = None

    temperature: Amount | None = None
    """None, here and for the next three, means the default, which a model may decline."""
    top_p: Annotated[Amount, Field(le=1)] | None = None
    max_tokens: Positive | None = None
    seed: int | None = None
    system_prompt: str | None = None
    system_prompt_file: Path | None = None
    """A run reads it into `system_prompt`."""
    prompts: Literal["own", "upstream"] = "own"
    prompt_files: dict[str, Path] = {}
    """The user's own prompts, by BENCHMARK.PROMPT."""
    judge_max_tokens: Positive = 1024
    judge_check: bool = True

    concurrency: Positive | None = None
    max_retries: Count = 3
    timeout: Annotated[Amount, Field(gt=0)] = 600
    max_calls: Count | None = None
    max_cost: Amount | None = None
    prices: dict[str, tuple[Amount, Amount]] = {}
    trust_model_files: bool = False
    executor: Literal["local", "ray"] = "local"

    out: Path | None = None
    fresh: bool = False
    until_decided: bool = False
    """It takes a policy, which only the command line and besbench.toml can give."""
    strict: bool = False
    profile: Place | None = None
    """None, here and next, keeps what the folder has, or else takes the default."""
    aggregator: str | None = None

    config: Path | None = None
    """This and the next are noted by the command line, for the command that repeats it."""
    typed: dict[str, Any] | None = None
    """The settings that flags gave, where a file may have given others."""

    @classmethod
    def names(cls) -> list[str]:
        """Those that a user may give, apart from the ones for plugins' roles."""
        return [name for name in cls.model_fields if name not in ("role_models", "config", "typed")]

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str = "") -> Self:
        plain = {name: value for name, value in values.items() if not name.endswith("_model")}
        roles = {
            name.removesuffix("_model"): value
            for name, value in values.items()
            if name not in plain and value is not None
        }
        if strange := [name for name in plain if name not in cls.names()]:
            raise InputError(f"{where}{unknown('setting', strange[0], cls.names())}")
        try:
            parsed = cls.model_validate(plain | {"role_models": roles})
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(map(str, problem["loc"][: 3 if problem["loc"][0] == "targets" else 1]))
            why = str(problem.get("ctx", {}).get("error") or problem["msg"].lower())
            end = "" if why.endswith((".", "?")) else "."
            raise InputError(f"{where}The setting '{name}' is wrong: {why}{end}") from None
        for name in parsed.targets:
            # With no slash in its name, a target can't stand in for a spec that the user types.
            if not re.fullmatch(r"\w[\w.+-]{0,59}", name):
                raise InputError(
                    f"{where}'{name[:60]}' can't name a target: use letters, digits and . _ + -."
                )
        return parsed

    def specs(self, names: Mapping[str, str]) -> dict[str, str]:
        """The same, with its model's spec in place of each target's name."""
        models = {name: t.model for name, t in self.targets.items() if isinstance(t.model, str)}
        return {role: models.get(name, name) for role, name in names.items()}

    @property
    def trial(self) -> bool:
        return not self.models

    @property
    def judges(self) -> dict[str, Any]:
        chosen = {"judge": self.judge, **self.role_models, "refusal": self.refusal_judge}
        alias = {} if GUARD_ALIAS in self.targets else {GUARD_ALIAS: f"hf/{DEFAULT_GUARD}"}
        return {
            role: alias.get(judge, judge) if isinstance(judge, str) else judge
            for role, judge in chosen.items()
            if judge is not None
        }

    def with_judges(self, judges: Mapping[str, Any]) -> Self:
        """These judges by role, in place of its own."""
        update = {setting: judges.get(role) for role, setting in CORE_ROLES.items()}
        update["role_models"] = {r: judge for r, judge in judges.items() if r not in CORE_ROLES}
        return self.model_copy(update=update)

    @property
    def effective_seed(self) -> int:
        return DEFAULT_SEED if self.seed is None else self.seed

    def chosen_parameters(self) -> dict[str, Any]:
        """The sampling values that the user set, and that a model must therefore take."""
        return {name: value for name in PARAMETERS if (value := getattr(self, name)) is not None}
