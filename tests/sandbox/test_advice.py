"""What a user is told when bubblewrap does not start, with a stand-in that says what it would."""

import pytest

from besbench import Unavailable, sandbox
from besbench.sandbox import bubblewrap

DENIED = "No permissions to create a new namespace"
APPARMOR = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}


@pytest.mark.parametrize(
    ("said", "files", "words"),
    [
        ("setting up uid map: Permission denied", APPARMOR, "sudo apparmor_parser -r"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", {}, "sudo apparmor_parser -r"),
        ("Creating new namespace failed: Permission denied", APPARMOR, "unprivileged_userns=0"),
        ("Unknown option --disable-userns", APPARMOR, "is too old"),
        (DENIED, APPARMOR | {".dockerenv": ""}, "this container forbids"),
        ("Can't mount proc: Operation not permitted", {"run/.containerenv": ""}, "this container"),
        (DENIED, {"proc/sys/kernel/unprivileged_userns_clone": "0\n"}, "userns_clone=1"),
        (
            "Creating new namespace failed: nesting depth exceeded (ENOSPC)",
            {"proc/sys/user/max_user_namespaces": "0\n"},
            "sysctl -w user.max_user_namespaces=",
        ),
        (DENIED, {}, "let bubblewrap create user namespaces"),
        ("execvp /bin/sh: No such file or directory", APPARMOR, "docs/running.md"),
    ],
)
def test_each_cause_has_its_own_advice(write, monkeypatch, tmp_path, said, files, words):
    for name, text in files.items():
        write(f"root/{name}", text)
    monkeypatch.setattr(bubblewrap, "_ROOT", tmp_path / "root")
    for name in ("container", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)
    write("bin/bwrap", f'#!/bin/sh\necho "bwrap: {said}" >&2; exit 1').chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("BESBENCH_SANDBOX", "bubblewrap")
    with pytest.raises(Unavailable) as raised:
        sandbox.sandbox_name()
    assert said in str(raised.value) and words in str(raised.value)
    assert "install" not in str(raised.value)
