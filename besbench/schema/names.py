"""What a model is called once it no longer matters where it was served."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from hashlib import pbkdf2_hmac, sha256

from besbench.errors import unknown

_ADDRESS = re.compile(r"@(?:https?://[^\s\"\\]*|server-\d+\b)", re.IGNORECASE)
# A quote is part of an address unless it ends it, as in a shell's word or a possessive.
_PATH = re.compile(
    r"""(@https?://[^\s"'\\/?#]+)([/?#](?:[^\s"'\\]|\\u|'(?:\\?"'\\?"')?(?!s? |[,.;:]\s|"|$))*"""
    r"(?<![.,;:)]))",
    re.IGNORECASE,
)
_HASHED = re.compile(r"@https?://[^\s\"'\\/?#]+/~[0-9a-f]{6}", re.IGNORECASE)
_USUAL_PATHS = re.compile(r"/|/v1/?|/~[0-9a-f]{6}")


def hosts_only(text: str) -> str:
    """For sharing: a short hash stands for each spec's path and query, unless that is /v1."""
    return _PATH.sub(_shortened, text) if "@" in text else text


def hidden_addresses(text: str) -> dict[str, str]:
    """What `hosts_only` changes in the text, by what it puts there."""
    return {short: m[0] for m in _PATH.finditer(text) if (short := _shortened(m)) != m[0]}


def with_addresses(text: str, hidden: Mapping[str, str]) -> str:
    return _HASHED.sub(lambda short: hidden.get(short[0], short[0]), text)


def has_hidden_address(model: str) -> bool:
    return _HASHED.search(model) is not None


def _shortened(address: re.Match[str]) -> str:
    host, rest = address.groups()
    return address[0] if _USUAL_PATHS.fullmatch(rest) else f"{host}/~{_slow_hash(rest)}"


@cache
def _slow_hash(text: str) -> str:
    return pbkdf2_hmac("sha256", text.encode(errors="replace"), b"besbench", 10_000).hex()[:6]


def without_address(text: str) -> str:
    """Text whose model specs no longer say which server they are on."""
    return _ADDRESS.sub("", text)


def public_name(model: str) -> str:
    """The same for a single spec, with a hash in place of any folder on the user's machine."""
    kind, _, rest = (model := without_address(model)).partition("/")
    folder, _, name = rest.replace("\\", "/").rstrip("/").rpartition("/")
    if kind in ("hf", "replay", "python") and re.match(r"[/~]|[A-Za-z]:/", rest.replace("\\", "/")):
        return f"{kind}/{sha256(folder.encode(errors='replace')).hexdigest()[:6]}/{name}"
    return model


def short_names(models: Iterable[str]) -> dict[str, str]:
    """For each model, the shortest form of its spec that tells it from the others."""
    bare = {model: without_address(model) for model in models}
    last = {model: name.rstrip("/").rpartition("/")[2] for model, name in bare.items()}
    unique = (names for names in (last, bare) if len(set(names.values())) == len(names))
    return next(unique, {model: model for model in bare})


def find_models(names: Iterable[str], models: Iterable[str]) -> list[str]:
    """The models that these names stand for. Each is a spec, or a shorter form that is unique."""
    short = short_names(models)
    bare = [without_address(model) for model in short]
    specs = {name: model for model, name in zip(short, bare, strict=True) if bare.count(name) == 1}
    specs |= {name: model for model, name in short.items()} | {model: model for model in short}
    specs |= {hosts_only(model): model for model in short}
    for name in (names := list(names)):
        if name not in specs:
            raise unknown("model in this run", name, specs)
    return [specs[name] for name in names]
