"""Keeps keys out of everything that is printed or saved."""

import hashlib
import os
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

MARK = "[redacted]"
_SECRET_NAME = re.compile(r"(?:^|[_-])(?:api_?key|key|token|secret|password)(?:_id)?$", re.I)
_PROVIDER_KEY = re.compile(r"(?:API_?KEY|ACCESS_KEY(?:_ID)?|TOKEN|CLIENT_SECRET)$")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_URL_KEY = re.compile(
    r"([?&](?:[\w-]{0,40}(?:key|token|secret|password|signature|credential)|sig|code|auth)=)[^&\s'\"]+",
    re.I,
)
RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12}")
"""Twelve letters and digits, mixed, as nearly every key has and nearly no name."""
_URL_REST = re.compile(r"(?<=://)([^/?\s]*)([^\s'\"]*)")
_URL_PART = re.compile(r"[^/?&=;]+")
# Anything shorter is a placeholder such as "ollama", and masking it would damage real text.
_SHORTEST_SECRET = 8
_WORD = r"(?:[A-Z]?[a-z]+|[A-Z]+)"
_ORDINARY = re.compile(
    rf"(?!sk-)(?=.{{,15}}$|(?i:your)){_WORD}(?:[-_ ]{_WORD})*\d{{,4}}!?|\d{{,10}}"
)
"""What a model may write by chance, such as "password123", "lm-studio" or "YOUR_API_KEY_HERE"."""
_STUMP = 12


class _Secret(NamedTuple):
    text: str
    in_replies: bool


_secrets: list[_Secret] = []
_sought: set[str] = set()


def _remember(value: str, sent: bool) -> None:
    value = value.strip()
    ordinary = _ORDINARY.fullmatch(value) is not None
    secret = _Secret(value, sent and not ordinary)
    if len(value) >= _SHORTEST_SECRET and (sent or not ordinary) and secret not in _secrets:
        # A server may echo a key as it would stand in a URL or in JSON.
        echoes = {quote(value, "", errors="replace"), quote(value, errors="replace")}
        echoes |= {value, value.replace("/", "\\/")}
        _secrets.extend(secret._replace(text=each) for each in sorted(echoes))
        _secrets.sort(key=lambda each: -len(each.text))  # One key may be the start of another.


def remember_secrets(url: str = "", key: str | None = None, sent: tuple[str, ...] = ()) -> None:
    """Note the environment's keys, and those that besbench sends: `key`, any in the URL, and any
    in a variable whose name starts with one of `sent`."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name):
            _remember(value, name.startswith(sent) and _PROVIDER_KEY.search(name) is not None)
    logins = [login[:-1].partition(":") for login in _URL_LOGIN.findall(url)]
    in_url = [password or user for user, _, password in logins]
    in_url += [user for user, _, _ in logins if RANDOM.search(user)]
    for _, rest in _URL_REST.findall(url):
        for part in filter(RANDOM.search, _URL_PART.findall(rest)):
            remember_likely_secret(part)
    in_url += [match[0].partition("=")[2] for match in _URL_KEY.finditer(url)]
    for value in (key or "", *in_url, *map(unquote, in_url)):
        _remember(value, sent=True)


def remember_likely_secret(value: str) -> None:
    """It is masked in messages alone. In a reply it may be the answer, such as an order's id."""
    _remember(value, sent=False)


def leave_in_replies(value: str) -> None:
    """For a target's secret, which has a mask of its own. A key's mask would hide the leak."""
    _sought.add(value)


def mask_secrets(text: str) -> str:
    """For a reply, which is graded: mask only what the model can't have written by chance."""
    for secret, in_replies in _secrets:
        if any(each in secret or secret in each for each in _sought if each in text):
            continue
        if in_replies and secret in text:
            text = text.replace(secret, MARK)
        if in_replies and (at := text.rfind(secret[:_STUMP])) >= 0 and secret.startswith(text[at:]):
            text = text[:at] + MARK  # The token cap has cut it in two.
    return text


def redact_url(text: str) -> str:
    return _URL_KEY.sub(rf"\1{MARK}", _URL_LOGIN.sub("", text))


def without_keys(address: str) -> str:
    """For a name. A part that may be a key or an id becomes a hash, so that two stay apart."""

    def hidden(part: re.Match[str]) -> str:
        if not RANDOM.search(part[0]):
            return part[0]
        return f"[hidden-{hashlib.sha256(part[0].encode(errors='replace')).hexdigest()[:6]}]"

    return _URL_REST.sub(lambda url: url[1] + _URL_PART.sub(hidden, url[2]), redact_url(address))


def redact(text: str) -> str:
    """For a message: mask every known key, and any credentials in a URL. Cut it only afterwards."""
    if not _secrets:
        remember_secrets()
    text = redact_url(text)
    for secret, _ in _secrets:
        text = text.replace(secret, MARK)
    for secret, _ in _secrets:  # A server, a library or a plugin may have cut a key in two.
        if (head := secret[:_STUMP]) in text:
            text = re.sub(rf"{re.escape(head)}[\w+/=-]*", MARK, text)
        if (tail := secret[-_STUMP:]) in text:
            text = re.sub(rf"[\w+/=-]{{,{len(secret)}}}{re.escape(tail)}", MARK, text)
    return text
