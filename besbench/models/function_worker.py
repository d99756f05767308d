"""The process that a `python/` target runs in. It takes calls and gives answers as JSON lines."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import asdict
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO

from besbench.errors import InputError, describe, did_you_mean
from besbench.models.backend import CallError
from besbench.models.function import Signature, answer_of
from besbench.types import Reply

EXIT_SECONDS = 2
"""For the user's own clean-up, once besbench has no more calls."""


def serve(spec: str, place: str, name: str) -> None:
    # The user's code gets other streams, so that nothing it reads or prints is taken for a call.
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.argv = [place]
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(calls, inbox), daemon=True).start()

    def send(**message: Any) -> None:
        answers.write(json.dumps(message, allow_nan=False).encode() + b"\n")
        answers.flush()

    try:
        function = _load(place, name)
        send(id=0, answer=Signature.of(function, spec))
    except InputError as error:
        send(id=0, error=["setup", str(error), None, ""])
        return
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    tasks: dict[int, asyncio.Task[None]] = {}

    def take(message: dict[str, Any]) -> None:
        number = message["id"]
        if "messages" in message:
            tasks[number] = loop.create_task(_answer(function, message, send))
            tasks[number].add_done_callback(lambda _: tasks.pop(number))
        elif task := tasks.get(number):
            task.cancel()
        else:
            send(id=number, answer="")

    def relay() -> None:
        for message in iter(inbox.get, None):
            loop.call_soon_threadsafe(take, message)
        loop.call_soon_threadsafe(loop.stop)

    threading.Thread(target=relay, daemon=True).start()
    loop.run_forever()


def _listen(calls: BinaryIO, inbox: "SimpleQueue[Any]") -> None:
    """The process ends with besbench, even if that is killed while the user's code hangs."""
    for line in calls:
        if line.endswith(b"\n"):
            inbox.put(json.loads(line))
    inbox.put(None)
    threading.Event().wait(EXIT_SECONDS)
    os._exit(0)


def _load(place: str, name: str) -> Callable[..., Any]:
    path = Path(place).absolute()
    is_file = place.endswith(".py")
    sys.path.insert(0, str(path.parent if is_file else Path.cwd()))
    try:
        if is_file:
            own = path.stem + "_target" * (path.stem in sys.modules)
            found = spec_from_file_location(own, path)
            assert found and found.loader
            module = sys.modules[own] = module_from_spec(found)
            # From its text, since cached bytecode can miss an edit within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        else:
            module = import_module(place)
    except BaseException as error:
        raise InputError(f"{place} can't be loaded: {describe(error)}.") from None
    if not callable(function := getattr(module, name, None)):
        guess = did_you_mean(name, [key for key, each in vars(module).items() if callable(each)])
        raise InputError(f"{place} has no function named '{name}'; {guess}")
    return function  # type: ignore[no-any-return]


async def _answer(
    function: Callable[..., Any], call: dict[str, Any], send: Callable[..., None]
) -> None:
    try:
        answer = await answer_of(function, call["messages"], call["keywords"])
        send(id=call["id"], answer=asdict(answer) if isinstance(answer, Reply) else answer)
    except CallError as error:
        send(id=call["id"], error=[error.kind, str(error), error.retry_after, error.parameter])
    except (TypeError, ValueError):
        send(id=call["id"], error=["request", "its Reply holds a value that is not JSON", None, ""])
    except asyncio.CancelledError:
        send(id=call["id"], error=["transient", "it was cancelled from within", None, ""])
