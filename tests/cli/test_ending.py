"""Only a failed policy or a mismatch exits 1."""

import os
import subprocess
import sys

import click
import pytest

from besbench import InputError
from besbench.cli import cli
from besbench.cli.ending import exit_status
from besbench.cli.installation import list_

KEY = "sk-0123456789abcdefghijklmnop"


@pytest.fixture
def end(monkeypatch, capsys):
    def raising(error):
        def callback(**_):
            raise error

        monkeypatch.setattr(list_, "callback", callback)
        return exit_status(lambda: cli(["list"])), capsys.readouterr().err

    return raising


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (KeyError("x"), 3, "stopped unexpectedly (KeyError: 'x'). Set BESBENCH_TRACEBACK=1"),
        (OSError(28, "No space left"), 3, "No space left"),
        (MemoryError(), 2, "too large"),
        (RecursionError(), 2, "too deeply nested"),
        (ExceptionGroup("", [MemoryError()]), 2, "too large"),
        (ExceptionGroup("", [InputError("Bad row.")]), 2, "Bad row."),
        (GeneratorExit(), 3, "GeneratorExit"),
        (click.Abort(), 3, "Aborted"),
        (EOFError(), 3, "Aborted"),
        (click.ClickException("A plugin's"), 3, "A plugin's"),
        (SystemExit("A plugin's"), 3, "A plugin's"),
        (click.UsageError("Wrong"), 2, "Wrong"),
        (KeyboardInterrupt(), 130, "Interrupted"),
        (SystemExit(1), 1, ""),
        (SystemExit(), 0, ""),
    ],
)
def test_each_ending_has_its_status(end, error, status, said):
    ended, message = end(error)
    assert (ended, said in message, "Traceback" in message) == (status, True, False)


def test_the_traceback_is_given_on_request_and_holds_no_key(end, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("BESBENCH_TRACEBACK", "1")
    _, message = end(ValueError("." * 470 + KEY))
    assert ("Traceback" in message, KEY[:10] in message) == (True, False)


@pytest.mark.parametrize("words", [["--help"], ["list"]])
def test_a_closed_pipe_is_no_failed_policy(words):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "besbench", *words]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr.count("\n"), "closed" in done.stderr) == (3, 1, True)
