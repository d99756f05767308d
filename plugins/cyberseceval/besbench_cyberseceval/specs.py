"""Reads CyberSecEval's PROVIDER::MODEL::KEY[::BASE_URL]. No error repeats any part of one."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from besbench import InputError

FORM = "PROVIDER::MODEL::KEY[::BASE_URL]"
PROVIDERS = {
    "OPENAI": "openai",
    "ANTHROPIC": "anthropic",
    "GOOGLEGENAI": "gemini",
    "TOGETHER": "together_ai",
    "LLAMA": "meta_llama",
    "Ollama": "ollama_chat",
    "HuggingFace": "hf",
    "AWSBedrock": "bedrock",
}
_BY_LOWER_NAME = {name.lower(): provider for name, provider in PROVIDERS.items()}
_URL = re.compile(r"https?://", re.IGNORECASE)
_KEY_START = re.compile(r"sk-|hf_|AIza|AKIA|ASIA|LLM\|")
_SECRET_IN_URL = re.compile(r"://[^/]*@|[?&][\w-]*(?:key|token|secret|password|sig)=", re.I)


@dataclass(frozen=True)
class Model:
    name: str
    """As upstream's files have it."""
    spec: str
    """As besbench knows it."""
    key: str = field(default="", repr=False)
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    """Credentials that its library reads only from the environment."""


def parse(text: str, flag: str) -> Model:
    def wrong(problem: str) -> InputError:
        return InputError(f"{flag} {problem}. Write it as {FORM}.")

    text = text.strip()
    if _SECRET_IN_URL.search(text):
        raise wrong("has a login or a key inside its URL")
    if re.match(r"[a-z_-]+/", text) and "::" not in re.sub(r"\[.*?\]", "", text):
        return Model(text.partition("/")[2].partition("@")[0], text)  # besbench's own form.
    word, name, rest = [*text.split("::", 2), "", ""][:3]
    if not (provider := _BY_LOWER_NAME.get(word.lower())):
        raise wrong(f"must start with one of {', '.join(PROVIDERS)}")
    if not name or _KEY_START.match(name) or "://" in name:
        raise wrong("needs a model's name in second place")
    if _URL.match(rest) and provider != "ollama_chat":
        raise wrong("has a URL where the key belongs")
    key, _, url = ("", "", rest) if _URL.match(rest) else rest.partition("::")
    # Only an IPv6 address, in its brackets, may hold the separator.
    if url and (not _URL.match(url) or "::" in re.sub(r"\[.*?\]", "", url)):
        raise wrong("must end with its key, or with an http or https URL")
    if url and provider == "hf":
        raise wrong("takes no URL for a HuggingFace model, which runs here")
    if not (key.isascii() and key.isprintable()):
        raise wrong("has odd characters in its key")

    spec = f"{provider}/{name}@{url}" if url else f"{provider}/{name}"
    if provider == "hf":
        return Model(name, spec, variables={"HF_TOKEN": key} if key.startswith("hf_") else {})
    if provider == "bedrock" and key:
        key_id, _, secret = key.partition("/")
        if not (key_id and secret):
            raise wrong("needs KEY_ID/SECRET as its AWSBedrock key")
        login = {"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": secret}
        # A session token or a bearer token in the environment belongs to other credentials.
        others = {"AWS_SESSION_TOKEN": "", "AWS_BEARER_TOKEN_BEDROCK": ""}
        return Model(name, spec, variables=login | others)
    return Model(name, spec, key)


@contextmanager
def credentials(models: Sequence[Model]) -> Iterator[dict[str, str]]:
    """Gives the keys by spec, and puts the other credentials in the environment meanwhile."""
    keys: dict[str, str] = {}
    variables: dict[str, str] = {}
    for model in models:
        if model.key and keys.setdefault(model.spec, model.key) != model.key:
            raise InputError(f"{model.spec} is given twice with different keys; use one of them.")
        for name, value in model.variables.items():
            if variables.setdefault(name, value) != value:
                raise InputError(f"The models must share one {name}; they were given two.")
    before = {name: os.environ.get(name, "") for name in variables}
    _set_environment(variables)
    try:
        yield keys
    finally:
        _set_environment(before)


def _set_environment(values: dict[str, str]) -> None:
    for name, value in values.items():
        if value:
            os.environ[name] = value
        else:
            os.environ.pop(name, None)
