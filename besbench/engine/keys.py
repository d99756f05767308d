"""Warns before a key that was not given for one model alone goes to a host by surprise."""

import os
from functools import partial

from besbench.engine.targets import Target
from besbench.words import Notify

_SAME_HOST = {"openai": "api.openai.com", "openrouter": "openrouter.ai"}


class KeyWatch:
    """Warns before a key that was not given for one model alone goes to a host by surprise."""

    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._hosts: dict[str, list[str]] = {}

    def add(self, target: Target) -> None:
        """Before it is opened."""
        backend = target.backend
        host = _SAME_HOST.get(backend.endpoint or "", backend.endpoint or "")
        backend.before_sharing = note = partial(self._note, host, target.address_from_file)
        for secret in (*backend.shared_secrets, *target.shared_secrets):
            note(secret)

    def _note(self, host: str, from_file: bool, secret: str) -> None:
        hosts = self._hosts.setdefault(secret, [])
        if host in hosts:
            return
        names = sorted(name for name, value in os.environ.items() if value.strip() == secret)
        if from_file:
            self._notify(
                f"Your key ({' or '.join(names) or 'in a header'}) goes to {host}, which a file "
                "names. To keep it from there, make that model a target."
            )
        if hosts:
            self._notify(
                f"The same key ({' or '.join(names) or 'in a header'}) goes to both {hosts[0]} and "
                f"{host}. To keep it from one of them, give each a target with its own api_key_env."
            )
        hosts.append(host)
