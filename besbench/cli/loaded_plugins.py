"""The plugins, loaded once for a command, and its notices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from besbench.redaction import redact

if TYPE_CHECKING:
    from besbench.registry import Registry


def installed() -> Registry:
    from besbench.registry import Registry

    context = click.get_current_context(silent=True)
    kept: dict[str, Any] = context.meta if context else {}
    if __name__ not in kept:
        kept[__name__] = Registry.installed()
    registry: Registry = kept[__name__]
    return registry


def load_plugins() -> Registry:
    return installed().tell_of_failures(warn)


def warn(text: str) -> None:
    from rich.console import Console

    from besbench.report.tables import plain

    Console(stderr=True).print(plain(redact(text), "yellow"), soft_wrap=True)
