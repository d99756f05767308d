"""The address of a server, as a spec or the environment gives it."""

import os
import re
from urllib.parse import urlsplit

from besbench.errors import InputError
from besbench.redaction import redact, remember_secrets
from besbench.schema.names import has_hidden_address

EXAMPLE = "openai/NAME@http://localhost:8000/v1"
OLLAMA_ADDRESS = "http://localhost:11434"


def check_url(url: str, example: str = EXAMPLE) -> None:
    if "[hidden-" in url or has_hidden_address(f"@{url}"):
        raise InputError(f"A part of {redact(url)} was not saved; give the whole address again.")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    except ValueError:
        pass
    url = re.sub(r"(?<=://).*@", "", url)  # A password with a slash in it may be the very fault.
    raise InputError(f"'{redact(url)}' is not a server's address; write it as in {example}.")


def address_from_environment(provider: str) -> str:
    stem = provider.removesuffix("_chat").upper()
    address = os.environ.get(f"{stem}_BASE_URL") or os.environ.get(f"{stem}_API_BASE", "")
    return _checked(address, EXAMPLE) if address else ""


def ollama_host() -> str:
    """OLLAMA_HOST as Ollama's own client reads it, or nothing if it names the usual address."""
    value = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'").strip()
    scheme, _, rest = ("https://ollama.com" if value == "ollama.com" else value).rpartition("://")
    place, slash, path = rest.partition("/")
    login, at, place = place.rpartition("@")
    if place.count(":") > 1 and "[" not in place:
        place = f"[{place}]"
    host, port = re.split(r":(?!.*\])|$", place, maxsplit=1)
    # A server's setting often says "every interface", which no client can connect to.
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    port = port or {"http": "80", "https": "443"}.get(scheme, "11434")
    address = f"{scheme or 'http'}://{login}{at}{host}:{port}{slash}{path}".rstrip("/")
    usual = re.fullmatch(r"http://(?:localhost|127\.0\.0\.1|\[::1\]):11434", address)
    return "" if usual else _checked(address, "OLLAMA_HOST=HOST:11434")


def _checked(address: str, example: str) -> str:
    remember_secrets(address)
    check_url(address, example)
    return address
