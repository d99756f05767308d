"""What goes into a sandbox and what comes out. It is stopped at the first cap that it passes."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from time import monotonic
from typing import IO, Any, Literal, Protocol

from besbench.errors import Unavailable

Cap = Literal["time", "memory", "processes", "output", "disk"]

WORK_FOLDER = "/tmp"
KEPT_FOLDER = "/work"
DATA_FOLDER = "/data"
ENVIRONMENT = {"HOME": WORK_FOLDER, "LANG": "C.UTF-8", "PYTHONHASHSEED": "0"}
START_SECONDS = 60
_WATCH_SECONDS = 0.05
_BLOCK = 4096
_KILLED = 137
_OPEN_FILES, _OPEN_FILES_OF_A_SERVER = 256, 16384


@dataclass(frozen=True, kw_only=True)
class Limits:
    seconds: float = 10
    """By the clock, from when the command starts."""
    memory_bytes: int = 2**30
    """The address space of each process, and the resident memory of them all."""
    disk_bytes: int = 2**26
    """For /tmp, and as much again for a kept folder."""
    output_bytes: int = 2**20
    """For each of the two streams."""
    processes: int = 64
    """Threads count too."""


@dataclass(frozen=True, kw_only=True)
class Finished:
    status: int
    """The exit status, which is 128 + N after signal N. It is never 0 if a cap stopped it."""
    stdout: bytes
    stderr: bytes
    stopped_by: Cap | None
    """The cap for which it was stopped. A refused allocation or write is the program's to tell."""


class Box(Protocol):
    """One use of one kind of sandbox."""

    def command(self, inner: Sequence[str], files: Mapping[str, Path]) -> list[str]:
        """The command line that runs `inner` in the sandbox."""

    def environment(self) -> dict[str, str] | None:
        """For that command line; None for our own."""

    def exceeded(self, pid: int) -> Cap | None:
        """A cap that has been passed, of those that the system does not enforce."""

    def broke(self, status: int) -> bool:
        """Whether this exit status means that the sandbox failed, and not the program."""

    def remove(self) -> None:
        """End whatever outlives the killed command line."""


def supervise(
    box: Box,
    command: Sequence[str],
    stdin: bytes,
    files: Mapping[str, Path],
    limits: Limits,
    kept: Path | None = None,
    server: bool = False,
) -> Finished:
    line = box.command([*_launcher(limits, server), *command], files)
    # A folder that is already too full must still allow the command that empties it.
    size_before, next_look = _size(kept) if kept else 0, 0.0
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            line, stdin=pipe, stdout=pipe, stderr=pipe, env=box.environment()
        )
    except OSError as error:
        raise Unavailable(f"{line[0]} can't be started: {error.strerror}") from None
    stdout, stderr = bytearray(), bytearray()
    # Threads, since Windows can't select on pipes.
    threads = [
        Thread(target=_read, args=(process, process.stdout, stdout, limits.output_bytes + 1)),
        Thread(target=_read, args=(process, process.stderr, stderr, limits.output_bytes)),
        Thread(target=_write, args=(process.stdin, stdin)),
    ]

    def flooded() -> Cap | None:
        return "output" if max(len(stdout) - 1, len(stderr)) > limits.output_bytes else None

    def overfull() -> Cap | None:
        nonlocal next_look
        if not kept or (began := monotonic()) < next_look:
            return None
        size = _size(kept)
        next_look = began + 10 * (monotonic() - began)  # A large tree is walked less often.
        return "disk" if size > max(limits.disk_bytes, size_before) else None

    cap: Cap | None = None
    started, deadline = False, monotonic() + START_SECONDS
    try:
        for thread in threads:
            thread.start()
        while not cap:
            threads[0].join(_WATCH_SECONDS)
            if not threads[0].is_alive():
                break
            if stdout and not started:
                started, deadline = True, monotonic() + limits.seconds
            if monotonic() > deadline:
                cap = "time"
            elif started:
                cap = flooded() or box.exceeded(process.pid) or overfull()
    finally:
        if process.poll() is None:
            process.kill()
            box.remove()
        status = process.wait()
        for thread in threads:
            if thread.is_alive():
                thread.join()

    if not stdout.startswith(b"+") or (cap and not started) or (not cap and box.broke(status)):
        said = "" if stdout else " ".join(stderr[:300].decode(errors="replace").split())
        raise Unavailable(said.rstrip(".") or ("it hung" if cap else f"it ended with {status}"))
    next_look = 0.0
    cap = cap or flooded() or overfull()
    return Finished(
        status=_KILLED if cap else status,
        stdout=bytes(stdout[1 : limits.output_bytes + 1]),
        stderr=bytes(stderr[: limits.output_bytes]),
        stopped_by=cap,
    )


def _size(folder: Path) -> int:
    """Links are not followed, and an entry counts as a block at least."""
    total, waiting = 0, [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(OSError):  # It has just been removed.
                    total += max(entry.stat(follow_symlinks=False).st_size, _BLOCK)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
    return total


def _launcher(limits: Limits, server: bool) -> list[str]:
    """Sets the limits, then prints a plus sign: any failure before that is the sandbox's own."""
    # Asking for more than the system's hard limit fails, and then that limit is the cap.
    many = f'{{ ulimit -n {_OPEN_FILES_OF_A_SERVER} 2>/dev/null || ulimit -n "$(ulimit -Hn)"; }}'
    steps = [
        "ulimit -c 0",
        many if server else f"ulimit -n {_OPEN_FILES}",
        f"ulimit -v {limits.memory_bytes // 1024}",
        f"ulimit -f {limits.disk_bytes // 512}",
        '{ command -v "$1" >/dev/null || { echo "it has no $1" >&2; false; }; }',
        "printf +",
        'exec "$@"',
    ]
    return ["/bin/sh", "-c", " && ".join(steps), "sh"]


def _read(process: subprocess.Popen[bytes], stream: Any, kept: bytearray, most: int) -> None:
    """Keep a byte more than `most`, to show that there was more. It ends with the process."""
    with stream:
        while chunk := stream.read1():
            kept += chunk[: most + 1 - len(kept)]
    process.wait()


def _write(stream: IO[bytes], content: bytes) -> None:
    with suppress(OSError), stream:  # The program need not read it.
        stream.write(content)
