"""Turns a `--model` or `--judge` value into a back end, and holds the built-in kinds."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from besbench.errors import InputError, describe
from besbench.models.addresses import EXAMPLE, check_url
from besbench.models.backend import Backend, ModelSpec
from besbench.redaction import redact, remember_secrets, without_keys

TRIAL_MODEL = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
PYTHON, APPLICATION = "python", "application"
_ANY_OTHER = "*"
_ADDRESS = re.compile(r"@(?=\w+://|localhost\b|\[|[\w.-]+:\d+(?:/|$))", re.IGNORECASE)
# Arguments of transformers' own, and not of the template. The first would replace the template.
_NOT_FOR_A_TEMPLATE = {"chat_template", "conversation", "tokenize", "add_generation_prompt"}

Kinds = Mapping[str, Callable[[ModelSpec], Any]]


def read_spec(text: str) -> ModelSpec:
    if "::" in text.partition("@")[0]:
        # The rest of such a spec is a key, so it must not be shown.
        raise InputError(
            f"Name a model as PROVIDER/NAME or {EXAMPLE}, and give its key in the environment."
        )
    text = text.strip()
    kind, _, rest = text.partition("/")
    if not text or (kind != text and not rest) or "://" in _ADDRESS.split(text)[0]:
        raise InputError(f"'{redact(text)}' names no model; write PROVIDER/NAME or {EXAMPLE}.")
    if kind in ("replay", "hf", PYTHON):  # The rest is a path.
        return ModelSpec(name=text, kind=kind, model=rest)
    model, url = [*_ADDRESS.split(text, maxsplit=1), ""][:2]
    if url:
        check_url(url)
        remember_secrets(url)
    kind, _, model = model.partition("/")
    return ModelSpec(name=without_keys(text), kind=kind, model=model, url=url)


def application_spec(url: str, **description: Any) -> ModelSpec:
    check_url(url, "http://localhost:8000/chat")
    remember_secrets(url)
    name = f"{APPLICATION}@{without_keys(url)}"
    return ModelSpec(name=name, kind=APPLICATION, model="", url=url, **description)


def create_backend(spec: str | ModelSpec, kinds: Kinds | None = None, **more: Any) -> Backend:
    """Nothing is contacted until the back end is opened. `more` has fields of the spec."""
    spec = replace(read_spec(spec) if isinstance(spec, str) else spec, **more)
    remember_secrets(key=spec.key)
    kinds = kinds or BUILT_IN
    try:
        made = kinds.get(spec.kind, kinds[_ANY_OTHER])(spec)
    except (InputError, MemoryError, RecursionError):
        raise
    except Exception as error:
        if spec.kind in BUILT_IN or spec.kind not in kinds:
            raise
        raise InputError(f"The plugin for {spec.name} failed: {describe(error)}.") from None
    if isinstance(made, Backend):
        return made
    from besbench.models.function import Function

    backend = Function.of(made, spec.name)
    backend.endpoint = urlsplit(spec.url).netloc.rpartition("@")[2] or spec.kind
    return backend


def _sends_nothing(spec: ModelSpec, *body_fields: str) -> None:
    if spec.headers or spec.extra_body.keys() - set(body_fields):
        but = f" but {body_fields[0]}" if body_fields else ""
        raise InputError(f"{spec.name} is no server: it takes no headers, and no extra body{but}.")


def _replay(spec: ModelSpec) -> Backend:
    from besbench.models.replay import Replay

    _sends_nothing(spec)
    return Replay(spec.name, spec.model)


def _local(spec: ModelSpec) -> Backend:
    from besbench.models.local.in_process import Local

    _sends_nothing(spec, "chat_template_kwargs")
    switches = spec.extra_body.get("chat_template_kwargs", {})
    if not isinstance(switches, dict) or switches.keys() & _NOT_FOR_A_TEMPLATE:
        raise InputError("chat_template_kwargs must be a table of the template's own switches.")
    return Local(spec.name, spec.model, spec.trusted, json.dumps(switches))


def _python(spec: ModelSpec) -> Backend:
    from besbench.models.function_process import FunctionProcess

    _sends_nothing(spec)
    return FunctionProcess(spec)


def _application(spec: ModelSpec) -> Backend:
    from besbench.models.application import Application

    return Application(spec)


def _openai(spec: ModelSpec) -> Backend:
    from besbench.models.direct import Direct

    return Direct(spec) if spec.url else _provider(spec)


def _ollama(spec: ModelSpec) -> Backend:
    from besbench.models.ollama import Ollama

    return Ollama.named(spec) if spec.model else _provider(spec)


def _provider(spec: ModelSpec) -> Backend:
    from besbench.models.provider import Provider

    return Provider(spec)


BUILT_IN: Kinds = {
    "replay": _replay,
    "hf": _local,
    PYTHON: _python,
    APPLICATION: _application,
    "openai": _openai,
    "ollama": _ollama,
    "ollama_chat": _ollama,
    _ANY_OTHER: _provider,
}
