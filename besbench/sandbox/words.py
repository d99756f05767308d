"""What goes into a sandbox and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

Cap = Literal["time", "memory", "processes", "output", "disk"]

WORK_FOLDER = "/tmp"
KEPT_FOLDER = "/work"
DATA_FOLDER = "/data"
ENVIRONMENT = {"HOME": WORK_FOLDER, "LANG": "C.UTF-8", "PYTHONHASHSEED": "0"}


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
