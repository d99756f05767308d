"""A user's own HTTP headers and body fields, whose secrets come from the environment."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from besbench.errors import InputError
from besbench.redaction import RANDOM, remember_likely_secret, remember_secrets

VARIABLE = re.compile(r"\$\{([^}]*)\}")
BODY_VARIABLE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)\}")
"""A body may hold a prompt or code, in which other such text is meant as it stands."""
_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_KEY = re.compile(r"(?:proxy-)?authorization|(?:x-(?:goog-)?)?api[-_]?key", re.IGNORECASE)
"""These hold nothing but a key. Any other header may change the replies, whatever its name."""
_HINT = re.compile("auth|token|key|secret|pass|cookie|session|credential|sign|jwt", re.IGNORECASE)
_RANDOM = re.compile(rf"(?i:bearer|basic) \S|{RANDOM.pattern}")
_SHORTEST_KEY = 8
_CREDENTIAL_SHOWN = "a credential"


class Header(NamedTuple):
    value: str
    is_secret: bool
    is_credential: bool
    """It stands in for a key, so no other is sent with it."""
    recorded: str
    """What results have in place of the value. Only a key may be changed freely."""


def is_credential(name: str, text: str) -> bool:
    if "{{" in text and "${" not in text:  # An application's placeholder, such as its session.
        return False
    could_be_one = "${" in text or len(text.strip()) >= _SHORTEST_KEY
    return bool(_KEY.fullmatch(name) or (_HINT.search(name) and could_be_one))


def read_variable(variable: str, wanted_for: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):  # It may be the key itself.
        raise InputError(f"Give the name of a variable, in capitals, for {wanted_for}.")
    if not (value := os.environ.get(variable, "").strip()):
        raise InputError(f"Set the variable {variable}, which {wanted_for} comes from.")
    return value


def from_environment(variable: str, wanted_for: str) -> str:
    """It is taken for a key."""
    remember_secrets(key=(value := read_variable(variable, wanted_for)))
    return value


def read_headers(given: Mapping[str, str]) -> dict[str, Header]:
    """By name in lower case, with each ${VARIABLE} filled in."""
    return {name.lower(): _header(name, text) for name, text in given.items()}


def _header(name: str, text: str) -> Header:
    if not _NAME.fullmatch(name):  # It is not shown, since a value may have slipped into it.
        raise InputError("A header's name is one word, as in 'X-Team: security'.")
    if name.lower() in ("content-length", "transfer-encoding"):
        raise InputError(f"besbench sets the header {name} itself.")
    if re.search(r"\$(?:BESBENCH_|\{[^}]*$)", text):
        raise InputError(f"In the header {name}, write a variable as ${{BESBENCH_NAME}}.")
    value = VARIABLE.sub(lambda m: from_environment(m[1], f"the header {name}"), text).strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"The header {name} has a line break or a character that is not ASCII.")
    credential = is_credential(name, text)
    if looks_secret := credential or _RANDOM.search(value) is not None:
        for part in (value, *re.split(r"[\s;=,]+", value)):  # A server may echo the token alone.
            remember_secrets(key=part)
    recorded = _CREDENTIAL_SHOWN if _KEY.fullmatch(name) else digest(value, slow=True)
    return Header(value, looks_secret or VARIABLE.search(text) is not None, credential, recorded)


def read_body(value: Any, name: str = "") -> Any:
    """A JSON value with each ${VARIABLE} filled in. Whatever may be a key in it gets masked."""
    if isinstance(value, Mapping):
        return {field: read_body(part, field) for field, part in value.items()}
    if isinstance(value, list):
        return [read_body(part, name) for part in value]
    if not isinstance(value, str):
        return value
    if re.search(r"\$(?:BESBENCH_|\{BESBENCH_[^}]*$)", value):
        raise InputError(f"In the body's field {name}, write a variable as ${{BESBENCH_NAME}}.")
    for word in value.split():
        if word == value and _HINT.search(name) and "{" not in word:
            remember_secrets(key=word)
        elif RANDOM.search(word):
            remember_likely_secret(word)
    return BODY_VARIABLE.sub(lambda m: from_environment(m[1], f"the body's field {name}"), value)


def digest(value: Any, *, slow: bool = False) -> str:
    """Stands for a JSON value in results. A `slow` one makes a secret costly to guess from it."""
    content = json.dumps(value, sort_keys=True).encode()
    if slow:
        return hashlib.pbkdf2_hmac("sha256", content, b"besbench", 100_000).hex()[:12]
    return hashlib.sha256(content).hexdigest()[:12]
