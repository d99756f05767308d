"""Keeps keys out of everything that is printed or saved."""

import os
import re
from urllib.parse import unquote

MARK = "[redacted]"
_SECRET_NAME = re.compile(r"(?:^|[_-])(?:api_?key|key|token|secret|password)(?:_id)?$", re.I)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_URL_KEY = re.compile(
    r"([?&](?:[\w-]{0,40}(?:key|token|secret|password|signature|credential)|sig|code|auth)=)[^&\s'\"]+",
    re.I,
)
# Anything shorter is a placeholder such as "ollama", and masking it would damage real text.
_SHORTEST_SECRET = 8

_secrets: list[str] = []


def _remember(value: str) -> None:
    value = value.strip()
    if len(value) >= _SHORTEST_SECRET and value not in _secrets:
        _secrets.append(value)
        _secrets.sort(key=len, reverse=True)  # One key may be the start of another.


def remember_secrets(url: str = "", key: str | None = None) -> None:
    """Note the keys in the environment and in a URL, to mask them wherever they recur."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name):
            _remember(value)
    _remember(key or "")
    for login in _URL_LOGIN.findall(url):
        _remember(unquote(login[:-1].rpartition(":")[2]))
    for match in _URL_KEY.finditer(url):
        _remember(unquote(match[0].partition("=")[2]))


def mask_secrets(text: str) -> str:
    """Mask known keys and change nothing else, as befits a model's reply."""
    for secret in _secrets:
        if secret in text:
            text = text.replace(secret, MARK)
    return text


def redact_url(text: str) -> str:
    return _URL_KEY.sub(rf"\1{MARK}", _URL_LOGIN.sub("", text))


def redact(text: str) -> str:
    """Mask known keys and any credentials in a URL."""
    if not _secrets:
        remember_secrets()
    return mask_secrets(redact_url(text))
