"""The sandbox where there is no bubblewrap: one throw-away container for each command."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from besbench.errors import Unavailable
from besbench.sandbox.process import ENVIRONMENT, KEPT_FOLDER, WORK_FOLDER, Limits

IMAGE = "python:3.11-slim"
_ISOLATION = (
    *("--network=none", "--ipc=none", "--read-only"),
    *("--cap-drop=ALL", "--security-opt=no-new-privileges", "--log-driver=none"),
)
# The client copies proxy settings, which may hold passwords, into containers that set none.
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
_NOBODY = 65534
_DOCKER_FAILED = 125
_GRACE_SECONDS = 10


class Docker:
    @staticmethod
    def advice(said: str) -> str:
        return f"install and start Docker, then run `docker pull {IMAGE}`"

    def __init__(self, limits: Limits, kept: Path | None = None, as_root: bool = False) -> None:
        if as_root:
            raise Unavailable("only bubblewrap can give a program a root folder of its own")
        self._limits = limits
        self._kept = kept
        self._name = f"besbench-{os.urandom(8).hex()}"

    def command(self, inner: Sequence[str], files: Mapping[str, Path]) -> list[str]:
        if not (program := shutil.which("docker")):
            raise Unavailable("docker is not installed")
        limits = self._limits
        blank = dict.fromkeys([*_PROXIES, *map(str.upper, _PROXIES)], "")
        line = [program, "run", "--rm", "--interactive", "--pull=never", f"--name={self._name}"]
        line += [*_ISOLATION, f"--pids-limit={limits.processes}"]
        # What is written to a kept folder must be the user's own, or it could not be removed.
        user = (self._kept and self._kept.stat().st_uid) or _NOBODY
        line += [f"--user={user}:{user}", f"--workdir={KEPT_FOLDER if self._kept else WORK_FOLDER}"]
        if self._kept:
            line += [f"--mount=type=bind,{_source(self._kept)},target={KEPT_FOLDER}"]
        line += [f"--memory={limits.memory_bytes}", f"--memory-swap={limits.memory_bytes}"]
        line += [f"--tmpfs={WORK_FOLDER}:exec,mode=1777,size={limits.disk_bytes}"]
        line += [f"--env={name}={value}" for name, value in (ENVIRONMENT | blank).items()]
        for place, path in files.items():
            line += [f"--mount=type=bind,readonly,{_source(path)},target={place}"]
        # The container must end even if besbench is killed before it can remove it.
        deadline = f"{limits.seconds + _GRACE_SECONDS:.0f}"
        return [*line, IMAGE, "timeout", "--signal=KILL", deadline, *inner]

    def environment(self) -> None:
        """The client needs the user's Docker settings, and passes no variable on."""

    def exceeded(self, pid: int) -> None:
        """The container's control group enforces them all."""

    def broke(self, status: int) -> bool:
        return status < 0 or status == _DOCKER_FAILED

    def remove(self) -> None:
        with suppress(OSError, subprocess.TimeoutExpired):
            line = ["docker", "rm", "--force", self._name]
            subprocess.run(line, capture_output=True, timeout=_GRACE_SECONDS, check=False)


def _source(path: Path) -> str:
    """Docker reads the option as a line of CSV."""
    return '"source={}"'.format(str(path).replace('"', '""'))
