"""Writes settings as the command that repeats them, with no prompt text and no key."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from besbench.engine.settings import Settings, setting_of
from besbench.redaction import redact

_VALUES = (
    "limit",
    "temperature",
    "top_p",
    "max_tokens",
    "seed",
    "prompts",
    "judge_max_tokens",
    "profile",
    "aggregator",
)


def command_line(
    start: list[str],
    settings: Settings,
    models: Iterable[str],
    judges: Mapping[str, str],
    gate_flags: Sequence[str] = (),
) -> str:
    """`models` and `judges` are names, which unlike specs hold no credentials."""
    pairs = [("config", str(settings.config))] if settings.config else []
    pairs += [("suite", suite) for suite in settings.suites]
    pairs += [("benchmark", getattr(each, "name", each)) for each in settings.benchmarks]
    pairs += [("model", model) for model in models]
    pairs += [(setting_of(role), name) for role, name in judges.items()]
    pairs += [("data", f"{name}={p}") for name, paths in settings.data.items() for p in paths]
    pairs += [("prompt_file", f"{name}={path}") for name, path in settings.prompt_files.items()]
    for benchmark, options in settings.options.items():
        pairs += [("option", f"{benchmark}.{name}={value}") for name, value in options.items()]
    chosen = settings.model_dump(include=set(_VALUES), exclude_defaults=True)
    pairs += [(name, str(value)) for name, value in chosen.items()]
    # A placeholder would override what the file gives.
    typed = dict(settings) if settings.typed is None else settings.typed
    pairs += [("header", f"{name}: VALUE") for name in typed.get("headers", ())]
    pairs += [("extra_body", "YOUR_JSON")] * bool(typed.get("extra_body"))
    if settings.system_prompt_file:
        pairs.append(("system_prompt_file", str(settings.system_prompt_file)))
    elif typed.get("system_prompt"):
        pairs.append(("system_prompt", "YOUR_SYSTEM_PROMPT"))
    words = [word for name, value in pairs for word in (f"--{name.replace('_', '-')}", value)]
    words += ["--starter"] * settings.starter + ["--allow-code"] * settings.allow_code
    words += ["--share-keys"] * settings.share_keys
    words += [*["--until-decided"] * settings.until_decided, *gate_flags]
    return redact(shlex.join(["besbench", *start, *words]))
