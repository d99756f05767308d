"""A `python/` target. It runs in a process of its own, so that it can't disturb the run."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, cast

from besbench.disk import user_path
from besbench.errors import InputError
from besbench.models.backend import CallError, ModelSpec
from besbench.models.function import Answer, Function, Signature
from besbench.models.function_worker import EXIT_SECONDS
from besbench.redaction import redact
from besbench.types import Notify, Reply, ToolCall

_START = (
    "import json, sys; sys.path[:], *rest = json.loads(sys.argv[1]); "
    "from besbench.models.function_worker import serve; serve(*rest)"
)
LEAST_LOADING_SECONDS = 60
STUCK_SECONDS = 2
_MOST_LINES, _LONGEST_LINE = 20, 300


class FunctionProcess(Function):
    def __init__(self, spec: ModelSpec) -> None:
        """From `python/FILE.py:NAME` or `python/MODULE:NAME`."""
        place, _, name = spec.model.rpartition(":")
        if not (place and name.isidentifier()):
            raise InputError(f"Write {spec.name} as python/FILE.py:NAME or python/MODULE:NAME.")
        if place.endswith(".py") and not Path(place := str(user_path(place))).is_file():
            raise InputError(f"{place} does not exist.")
        self._arguments = json.dumps([[str(each) for each in sys.path], spec.name, place, name])
        self._output = _Output(spec.name)
        self._worker = _Worker(self._arguments, self._output)
        self._spare: _Worker | None = None
        self._alone = asyncio.Lock()
        weakref.finalize(self, self._worker.kill, "it was not needed")  # As after --dry-run.
        seconds = max(spec.timeout, LEAST_LOADING_SECONDS)
        try:
            signature = Signature(*self._worker.loaded.result(seconds))
        except TimeoutError:
            self._worker.kill("it was too slow to load")
            raise InputError(
                f"{place} did not load within {seconds:g} s (see --timeout)."
            ) from None
        except CallError as error:
            is_worded = error.kind == "setup"
            raise InputError(error if is_worded else f"{place} can't be loaded: {error}.") from None
        super().__init__(spec.name, signature, self._answer)
        self.users_function = spec.name

    async def open(self, notify: Notify) -> None:
        self._output.show(notify)

    async def _answer(self, messages: list[Any], keywords: Mapping[str, Any]) -> Answer:
        worker = self._worker = self._running(self._worker)
        try:
            answer = await worker.ask(messages, keywords)
        except CallError:
            if not (worker.ended and worker.calls_at_the_end > 1):
                raise
            # Any of the calls may have ended the process, so each is tried in one to itself.
            async with self._alone:
                worker = self._spare = self._running(self._spare)
                answer = await worker.ask(messages, keywords)
        if not isinstance(answer, dict):
            return cast(Answer, answer)
        calls = [ToolCall(*c) if isinstance(c, list) else c for c in answer.pop("tool_calls")]
        return Reply(**answer, tool_calls=calls)

    def _running(self, worker: "_Worker | None") -> "_Worker":
        return worker if worker and not worker.ended else _Worker(self._arguments, self._output)

    async def close(self) -> None:
        for worker in filter(None, (self._worker, self._spare)):
            await asyncio.to_thread(worker.stop)


class _Output:
    """What the function prints. Its first lines are shown as notices, which are masked."""

    def __init__(self, name: str) -> None:
        self._name, self._lock = name, threading.Lock()
        self._lines: list[str] = []
        self._notify: Notify = lambda text: None

    def show(self, notify: Notify) -> None:
        with self._lock:
            self._notify = notify
            for line in self._lines:
                notify(line)

    def read(self, stream: IO[bytes]) -> None:
        with stream:
            for line in iter(lambda: stream.readline(1 << 16), b""):
                if len(self._lines) <= _MOST_LINES and line.strip():
                    self._add(redact(line.decode(errors="replace")).strip()[:_LONGEST_LINE])

    def _add(self, text: str) -> None:
        with self._lock:
            is_last = len(self._lines) == _MOST_LINES
            what = " more, which is not shown." if is_last else f": {text}"
            self._lines.append(f"{self._name} printed{what}")
            self._notify(self._lines[-1])


class _Worker:
    """One life of the process. Threads do the reading and writing, as either may block."""

    def __init__(self, arguments: str, output: _Output) -> None:
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(
            [sys.executable, "-uPc", _START, arguments],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,  # So that Ctrl-C is besbench's, and all of it can be ended.
        )
        self.ended: str | None = None
        self.calls_at_the_end = 0
        self.loaded: Future[Any] = Future()
        self._waiting = {0: self.loaded}
        self._numbers, self._lock = count(1), threading.Lock()
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._threads = [
            threading.Thread(target=work, args=(stream,), daemon=True)
            for work, stream in (
                (self._write, process.stdin),
                (self._read, process.stdout),
                (output.read, process.stderr),
            )
        ]
        for thread in self._threads:
            thread.start()

    async def ask(self, messages: list[Any], keywords: Mapping[str, Any]) -> Any:
        number = next(self._numbers)
        outcome: Future[Any] = Future()
        with self._lock:
            if self.ended:
                raise CallError("transient", self.ended)
            self._waiting[number] = outcome
        self._send(id=number, messages=messages, keywords=keywords)
        try:
            return await asyncio.wrap_future(outcome)
        except asyncio.CancelledError:
            self._send(id=number)
            timer = threading.Timer(STUCK_SECONDS, self._kill_if_stuck, [number])
            timer.daemon = True
            timer.start()
            raise

    def _kill_if_stuck(self, number: int) -> None:
        """A process that can't even drop a call is blocked, and would answer no other."""
        if number in self._waiting and self.loaded.done():
            self.kill("its process was blocked by another call, and was started again")

    def _send(self, **message: Any) -> None:
        self._outbox.put(json.dumps(message).encode() + b"\n")

    def _write(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            for line in iter(self._outbox.get, None):
                stream.write(line)
                stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        with suppress(ValueError, LookupError, TypeError), stream:
            for message in map(json.loads, stream):
                with self._lock:
                    outcome = self._waiting.pop(message["id"], Future())
                with suppress(InvalidStateError):  # The call has timed out.
                    if "answer" in message:
                        outcome.set_result(message["answer"])
                    else:
                        kind, text, wait, parameter = message["error"]
                        error = CallError(kind, text, retry_after=wait, parameter=parameter)
                        outcome.set_exception(error)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
        self.kill(f"its process ended with status {self._process.returncode}")

    def stop(self) -> None:
        self._outbox.put(None)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
        self.kill("its process was stopped")
        self._threads[-1].join(EXIT_SECONDS)

    def kill(self, why: str) -> None:
        """With all that it has started. The calls that it had fail, and may be tried again."""
        with self._lock:
            if self.ended:
                return
            self.ended, waiting, self._waiting = why, self._waiting, {}
            self.calls_at_the_end = len(waiting)
        with suppress(OSError):
            if hasattr(os, "killpg"):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
        self._process.wait()
        self._outbox.put(None)
        for outcome in waiting.values():
            with suppress(InvalidStateError):
                outcome.set_exception(CallError("transient", why))
