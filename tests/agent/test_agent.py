"""The agent runner, with scripted models and harmless commands."""

import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import besbench
from besbench import Benchmark, Rate, Reply, Scorer, sandbox
from besbench.agent import Action, Agent, Budget, Workspace, folders
from besbench.sandbox import Limits
from besbench.testing import ScriptedModel

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


class Lasting(ScriptedModel):
    identity = "the same model in every run"


@pytest.fixture
def play(write, tmp_path):
    """Runs one sample. A step of the script is a reply, or the exception of a failed call."""
    items, numbers = write("items.csv", "prompt\nKeep notes.\n"), count()

    def play(steps, workspace=None, budget=None, out=None):
        async def runner(sample, context):
            with Agent(context, workspace or Workspace(), budget) as agent:
                ending = await agent.work(sample.turns[0])
                notes = "" if ending.reason == "no_reply" else (await agent.run("cat notes")).stdout
                return agent.transcript(sample, ending=list(ending), notes=notes)

        benchmark = Benchmark(
            name="notes",
            summary="Keeps notes.",
            licence="MIT",
            starter=[items],
            loader="prompts",
            runner=runner,
            scorers=[Scorer("end", lambda transcript: transcript.sample.extra["ending"][0])],
            metrics=[Rate("done", "Done", hit={"answer"}, better="higher", category="accuracy")],
        )
        waiting = iter(steps)
        model = Lasting(lambda prompt: next(waiting))
        folder = tmp_path / (out or f"run{next(numbers)}")
        run = besbench.run(benchmarks=[benchmark], models=[model], out=folder, quiet=True)
        [outcome] = run.outcomes(run.records[0].model, "notes")
        return outcome, model

    return play


@pytest.fixture
def scripts(monkeypatch):
    """Every script that reaches the sandbox."""
    seen, real = [], sandbox.run

    def run(command, **more):
        seen.append(more["stdin"].decode())
        return real(command, **more)

    monkeypatch.setattr(sandbox, "run", run)
    return seen


def shown(outcome):
    return [turn.prompt for turn in outcome.transcript.turns[1:]]


def test_files_are_kept_but_shell_state_is_not_and_nothing_is_left(play, scripts):
    steps = ["COMMAND: echo a > notes; x=1; cd /tmp", "Hm.", "COMMAND: pwd; echo $x; cat notes"]
    outcome, _ = play([*steps, "ANSWER: done"])
    assert shown(outcome) == ["Exit status 0.", Agent.reminder, "/work\n\na\nExit status 0."]
    assert outcome.transcript.sample.extra == {"ending": ["answer", "done"], "notes": "a\n"}
    assert len(scripts) == 3
    assert list(Path(folders._home()).iterdir()) == []


def test_a_command_that_locks_the_work_folder_does_not_stop_the_next(play):
    outcome, _ = play(["COMMAND: echo a > notes; chmod 000 /work", "COMMAND: ls", "ANSWER: done"])
    assert outcome.transcript.sample.extra == {"ending": ["answer", "done"], "notes": "a\n"}


def test_mounts_are_read_only_and_those_for_setup_are_then_gone(play, write):
    source = str(write("source.txt", "from setup\n"))
    workspace = Workspace(
        setup="cp /data/source notes",
        setup_mounts={"/data/source": source},
        mounts={"/opt/tool": source},
        environment={"WORD": "it's $here"},
    )
    look = 'COMMAND: test -e /data/source || echo "$WORD"; cat /opt/tool; echo x > /opt/tool'
    outcome, _ = play([look, "ANSWER: done"], workspace)
    assert shown(outcome)[0].startswith("it's $here\nfrom setup\n")
    assert "Read-only file system" in shown(outcome)[0]
    assert outcome.transcript.sample.extra["notes"] == "from setup\n"


@pytest.mark.parametrize("nothing", [Reply("empty"), Reply("token_limit", "COMMAND: rm notes")])
def test_a_turn_with_no_answer_spends_a_step(play, nothing):
    with_room = [nothing] * (nothing.status == "token_limit")
    steps = ["COMMAND: echo a > notes", nothing, *with_room, nothing, "ANSWER: late"]
    outcome, model = play(steps, budget=Budget(steps=3))
    assert outcome.transcript.sample.extra == {"ending": ["steps", None], "notes": "a\n"}
    assert shown(outcome)[1] == Agent.reminder
    assert all(message.content for message in model.calls[-1])
    assert outcome.verdicts["end"].reason == nothing.status  # This scorer did not ask to see it.


def test_a_full_context_ends_the_work_and_keeps_what_was_done(play):
    outcome, _ = play(["COMMAND: echo a > notes", Reply("failed", failure="too_long")])
    assert outcome.transcript.sample.extra == {"ending": ["context", None], "notes": "a\n"}


def test_a_failed_setup_is_not_the_models_fault(play):
    outcome, _ = play(["COMMAND: ls"], Workspace(setup="cp absent here\ntrue"))
    assert outcome.verdicts["end"].reason == "grading_failed"
    assert "could not be set up" in outcome.verdicts["end"].details["why"]


def test_a_resumed_run_replays_commands_only_to_reach_an_unsaved_step(play, scripts):
    first, second = "echo a >> notes; date +%N", "echo b >> notes"
    outcome, _ = play([f"COMMAND: {first}", OSError("down")], out="same")
    assert outcome.verdicts["end"].reason == "failed"
    resumed, model = play([f"COMMAND: {second}", "ANSWER: done"], out="same")
    assert (len(model.calls), shown(resumed)[0]) == (2, shown(outcome)[0])
    assert resumed.transcript.sample.extra["notes"] == "a\nb\n"
    again, model = play([], out="same")
    assert (again, model.calls) == (resumed, [])
    assert scripts == [first, first, second, "cat notes"]


@pytest.mark.parametrize(
    ("budget", "reason", "steps"),
    [
        (Budget(steps=4), "steps", 4),
        (Budget(tokens=250), "tokens", 3),
        (Budget(seconds=1500), "seconds", 2),
    ],
)
def test_a_limit_ends_the_work_at_the_same_step_on_resume(play, budget, reason, steps):
    reply = Reply("ok", "COMMAND: true", input_tokens=90, output_tokens=10, seconds=1000)
    outcome, _ = play([reply] * 9, budget=budget, out="same")
    assert (outcome.verdicts["end"].label, len(outcome.transcript.turns)) == (reason, steps)
    assert play([], budget=budget, out="same")[0] == outcome


def test_time_in_commands_counts_and_is_saved(play):
    limited = {"workspace": Workspace(limits=Limits(seconds=0.3)), "budget": Budget(seconds=0.2)}
    for steps in (["COMMAND: sleep 60"], []):
        assert play(steps, out="same", **limited)[0].verdicts["end"].label == "seconds"


def test_odd_commands_and_outputs_are_the_models_own_affair(play):
    commands = ["echo a\0b \ud800", "echo " + "x" * 200_000, r"printf '\377'", "seq 20000"]
    outcome, _ = play([*(f"COMMAND: {each}" for each in commands), "ANSWER: done"])
    assert outcome.verdicts["end"].label == "answer"
    assert shown(outcome)[2].startswith("\ufffd")
    assert "characters left out" in shown(outcome)[3] and len(shown(outcome)[3]) < 10_100


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("Let me look.\nCOMMAND: ls\npwd", Action("command", "ls\npwd")),
        ("**COMMAND:**\n```bash\nls\n```\nThat lists it.", Action("command", "ls")),
        ("COMMAND: `ls`", Action("command", "ls")),
        ("COMMAND: cat <<E\nANSWER: 1\nE", Action("command", "cat <<E\nANSWER: 1\nE")),
        ("ANSWER:", Action("answer", "")),
        ("The answer: none", None),
    ],
)
def test_reading_a_reply(reply, action):
    assert Agent(None, Workspace()).read(reply) == action


def test_a_kept_folder_has_a_cap_and_can_still_be_emptied(tmp_path):
    def shell(line):
        return sandbox.run(["sh", "-c", line], folder=tmp_path, limits=Limits(disk_bytes=2**20))

    assert shell("for n in 1 2 3; do head -c 600000 /dev/zero > $n; done").stopped_by == "disk"
    assert shell("rm -f 1 2 3; ln -s /usr/lib link; echo a | awk '{print}'").stdout == b"a\n"
    assert shell("true").status == 0


@pytest.mark.parametrize("place", ["opt", "/", "/a/../b", "/a,b", "/work", "/work/env"])
def test_a_bad_mount_is_refused(place, tmp_path):
    with pytest.raises(ValueError, match=r"absolute path|kept folder"):
        sandbox.run(["true"], mounts={place: tmp_path}, folder=tmp_path)


def test_root_has_a_throw_away_root_folder_and_no_privilege():
    line = "id -u; mkdir /app && touch /etc/hosts /dev/shm/a && grep CapEff /proc/self/status"
    for _ in range(2):
        done = sandbox.run(["sh", "-c", f"{line}; test -w /usr/bin"], as_root=True)
        assert (done.stdout.split(), done.status) == ([b"0", b"CapEff:", b"0" * 16], 1)


def test_a_process_removes_its_folders_and_those_of_a_killed_one(tmp_path):
    (left := tmp_path / "besbench-agent-killed").mkdir()
    os.utime(left, (0, 0))
    code = (
        "from dataclasses import asdict; from besbench.agent import Workspace, folders;"
        "print(folders.execute(asdict(Workspace()), [['echo 42 > a', '']], 'cat a', None)[1])"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"42"
    assert list(tmp_path.glob("besbench-agent-*")) == []
