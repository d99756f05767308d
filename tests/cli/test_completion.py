import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from besbench.cli import cli


def asked(instruction, line=""):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    environment = {"_BESBENCH_COMPLETE": instruction, **words}
    result = CliRunner().invoke(cli, env=environment, prog_name="besbench", catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("besbench plug", ["plugin", "plugins"]),
        ("besbench plugin n", ["new"]),
        ("besbench run --bench", ["--benchmark"]),
        ("besbench run --benchmark harm", ["harmbench", "harmbench-jailbreak"]),
        ("besbench doctor --suite secu", ["security"]),
        ("besbench info secb", ["secbash"]),
        ("besbench run --expect r", ["refuse"]),
        ("besbench absent --bench", []),
    ],
)
def test_what_is_offered(line, expected):
    offered = asked("bash_complete", line).split()
    assert [each.removeprefix("plain,") for each in offered] == expected


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script(shell):
    assert f"_BESBENCH_COMPLETE={shell}_complete" in asked(f"{shell}_source")


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_a_benchmark():
    script = """
        eval "$(_BESBENCH_COMPLETE=bash_source besbench)"
        COMP_WORDS=(besbench run --benchmark secb) COMP_CWORD=3
        _besbench_completion besbench
        echo "${COMPREPLY[@]}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["secbash"], done.stderr
