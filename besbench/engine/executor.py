"""The default executor."""

import asyncio
import json
import os
from collections.abc import Callable, Sequence
from typing import Any

from besbench.models.backend import Backend


class Executor:
    """Does the work on this machine. No executor saves anything: that is the pool's job."""

    def __init__(self) -> None:
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def run(self, function: Callable[..., Any], arguments: Sequence[Any]) -> str:
        """The function's result, as JSON."""
        async with self._cores:
            return json.dumps(await asyncio.to_thread(function, *arguments))

    def place(self, backend: Backend) -> Backend:
        """The back end to call in place of an open one."""
        return backend
