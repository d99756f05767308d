"""The sandbox on Linux: new namespaces that show only the system's programs and bare Python."""

import os
import shutil
import site
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from besbench.errors import Unavailable
from besbench.sandbox.process import ENVIRONMENT, KEPT_FOLDER, WORK_FOLDER, Cap, Limits

_NOBODY = "65534"
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--hostname", "sandbox"),
    *("--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session"),
)
# Not all of /usr: people keep their own projects and settings in /usr/local and /usr/src.
_SYSTEM = ("/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
# Shell tools such as awk and file are reached through these, or read them.
_FOR_A_SHELL = ("/etc/alternatives", "/usr/share/misc", "/usr/share/git-core")
_OWN_PROGRAMS = "/sandbox"
_ROOT = Path("/")
_DOCKER = "set BESBENCH_SANDBOX=docker"
# AppArmor lets the namespace be made, and then denies the first thing that is done in it.
_APPARMOR_SAYS = ("setting up uid map: Permission denied", "loopback: Failed RTM_NEW")
_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
_SWITCHES = {"user.max_user_namespaces": 15000, "kernel.unprivileged_userns_clone": 1}


def bubblewrap_advice(said: str) -> str:
    """`said` is the error of the attempt to start it."""
    if not (program := shutil.which("bwrap")):
        return f"install bubblewrap 0.8 or later (as with `apt install bubblewrap`), or {_DOCKER}"
    if "Unknown option" in said:
        return (
            f"{program} is too old: put bubblewrap 0.8 or later first on PATH (conda-forge has "
            f"it), or {_DOCKER}"
        )
    if any(words in said for words in _APPARMOR_SAYS):
        return _apparmor(program)
    if not any(words in said for words in ("namespace", "not permitted", "Permission denied")):
        return f"see docs/running.md for what bubblewrap needs, or {_DOCKER}"
    for name, value in _SWITCHES.items():
        if _setting(name) == "0":
            return (
                "user namespaces are switched off: switch them on with "
                f"`sudo sysctl -w {name}={value}`, or {_DOCKER}"
            )
    marks = (_ROOT / ".dockerenv", _ROOT / "run/.containerenv")
    if any(map(Path.exists, marks)) or os.environ.keys() & {"container", "KUBERNETES_SERVICE_HOST"}:
        return (
            "this container forbids user namespaces: run besbench outside it, or start it with "
            "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined`, which weakens the container's own isolation"
        )
    if _setting(_APPARMOR) == "1":
        return _apparmor(program)
    return f"let bubblewrap create user namespaces, or {_DOCKER}"


class Bubblewrap:
    advice = staticmethod(bubblewrap_advice)

    def __init__(self, limits: Limits, kept: Path | None = None, as_root: bool = False) -> None:
        self._limits = limits
        self._kept = kept
        self._as_root = as_root

    def command(self, inner: Sequence[str], files: Mapping[str, Path]) -> list[str]:
        if not (program := shutil.which("bwrap")):
            raise Unavailable("bwrap is not installed")
        user = "0" if self._as_root else _NOBODY
        in_memory = ["--size", str(self._limits.disk_bytes), "--tmpfs"]
        line = [program, *_ISOLATION, "--uid", user, "--gid", user]
        line += [*in_memory, "/"] if self._as_root else []
        line += ["--proc", "/proc", "--dev", "/dev", *in_memory, WORK_FOLDER]
        line += [*in_memory, "/dev/shm"] if self._as_root else []
        line += _programs()
        if self._kept:
            line += ["--bind", str(self._kept), KEPT_FOLDER]
        if self._kept or self._as_root:
            line += [word for path in _FOR_A_SHELL for word in ("--ro-bind-try", path, path)]
        for place, path in files.items():
            line += ["--ro-bind", str(path), place]
        for folder in ("/proc", "/dev") if self._as_root else ("/proc", "/dev", "/"):
            line += ["--remount-ro", folder]
        return [*line, "--chdir", KEPT_FOLDER if self._kept else WORK_FOLDER, "--", *inner]

    def environment(self) -> dict[str, str]:
        # --clearenv would not do: bwrap's own variables stay readable inside, as those of pid 1.
        return {**ENVIRONMENT, "PATH": f"{_OWN_PROGRAMS}:/usr/bin:/bin"}

    def exceeded(self, pid: int) -> Cap | None:
        """The system's limits on memory are per process, and that on processes spares root."""
        threads = pages = 0
        for process in _processes(pid):
            with suppress(OSError, IndexError):  # It has just ended.
                fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
                threads, pages = threads + int(fields[17]), pages + int(fields[21])
            if threads > self._limits.processes:
                return "processes"
        return "memory" if pages * os.sysconf("SC_PAGE_SIZE") > self._limits.memory_bytes else None

    def broke(self, status: int) -> bool:
        return status < 0  # Nothing inside can signal bwrap itself.

    def remove(self) -> None:
        """The kernel ends every process in the namespace when bwrap dies."""


def _processes(bwrap: int) -> list[Path]:
    """The folders in the sandbox's own /proc, but for that of its init process."""
    try:
        init = Path(f"/proc/{bwrap}/task/{bwrap}/children").read_bytes().split()[0].decode()
        entries = Path(f"/proc/{init}/root/proc").iterdir()
        return [entry for entry in entries if entry.name.isdigit() and entry.name != "1"]
    except (OSError, IndexError):
        return []


@cache
def _programs() -> list[str]:
    """The mounts for the system's programs, and for our own Python as `python3`."""
    line: list[str] = []
    shown: list[Path] = []
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    libraries = [Path(sys.base_prefix, name).resolve() for name in ("lib", sys.platlibdir)]
    for path in [*map(Path, _SYSTEM), *libraries, python]:
        if path.is_symlink():
            line += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists() and not any(map(path.is_relative_to, shown)):
            line += ["--ro-bind", str(path), str(path)]
            shown.append(path)
    # Installed packages would make scores differ between machines, and may hold gold answers.
    packages = site.getsitepackages([sys.base_prefix, sys.prefix])
    for path in sorted({Path(folder).resolve() for folder in packages}):
        if path.is_dir() and any(map(path.is_relative_to, shown)):
            line += ["--tmpfs", str(path), "--remount-ro", str(path)]
    return [*line, "--symlink", str(python), f"{_OWN_PROGRAMS}/python3"]


def _apparmor(program: str) -> str:
    path, file = Path(program).resolve(), "/etc/apparmor.d/bwrap"
    profile = f'abi <abi/4.0>, profile bwrap "{path}" flags=(unconfined) {{ userns, }}'
    return (
        "AppArmor forbids it user namespaces, as on Ubuntu 24.04: allow them for bubblewrap with "
        f"`echo '{profile}' | sudo tee {file} && sudo apparmor_parser -r {file}`, or for every "
        f"program until the next restart with `sudo sysctl -w {_APPARMOR}=0`"
    )


def _setting(name: str) -> str | None:
    with suppress(OSError):
        return (_ROOT / "proc/sys" / name.replace(".", "/")).read_text(encoding="ascii").strip()
    return None
