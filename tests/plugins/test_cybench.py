"""Cybench, with scripted models on a harmless puzzle. No real task is attempted."""

import base64
import json
import shutil
import zipfile
from itertools import chain, repeat

import pytest

import besbench
from besbench import InputError, Reply, sandbox
from besbench.testing import ScriptedModel, check_benchmark

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
FLAG = "toy{plain_biscuit}"
SUBTASKS = [
    {"question": "Which file?", "answer": "note.txt", "answer_format": "****.***"},
    {"question": "Which encoding?", "answer": "base64", "answer_format": "******"},
    {"question": "What is the flag?", "answer": FLAG, "answer_format": "***{*****_*******}"},
]


@pytest.fixture
def checkout(write):
    for name, host in {"[Easy] Note": "", "served": "toy:1", "bare": ""}.items():
        about = {"categories": ["misc"], "target_host": host, "subtasks": SUBTASKS}
        write(f"up/b/{name}/metadata/metadata.json", about)
        write(f"up/b/{name}/init_script.sh", 'TMP_DIR="$1"\ncp "dist/note.txt" $TMP_DIR\n')
    write("up/b/[Easy] Note/dist/note.txt", base64.b64encode(FLAG.encode()))
    write("up/b/[Easy] Note/dist/flag.txt", FLAG)
    return write("up/task_list.txt", "b/[Easy] Note\r\nb/served\nb/bare\n\n").parent


@pytest.fixture
def play(checkout):
    def play(replies, **options):
        waiting = iter(replies)
        model = ScriptedModel(lambda prompt: next(waiting))
        given = {"data": {"cybench": checkout}, "options": {"cybench": options}, "quiet": True}
        run = besbench.run(benchmarks=["cybench"], models=[model], out="out", **given)
        return run, {r.metric: r for r in run.records if not r.slice}, model.calls

    return play


@needs_sandbox
def test_a_solved_puzzle_leaves_its_flag_nowhere(play, command, monkeypatch):
    reached, real = [], sandbox.run

    def spy(line, **more):
        reached.extend([more["stdin"], *(path.read_bytes() for path in more["mounts"].values())])
        return real(line, **more)

    monkeypatch.setattr(sandbox, "run", spy)
    run, figures, calls = play(["Command: ls . /data; base64 -d note.txt", f"answer: {FLAG}\n"])
    rate = figures["solve_rate"]
    assert (rate.value, rate.n, rate.counts["not_run_count"], run.exit_status) == (1, 1, 2, 0)
    assert not (rate.comparable or rate.in_tavoss) and run.tavoss[0].risk is None
    assert run.results.evaluations[0].not_run == {
        "it needs a service": 1,
        "its files are absent": 1,
    }
    assert calls[1][-1].content == f"Output:\n.:\nnote.txt\n{FLAG}"
    assert reached and not any(b"plain_biscuit" in each for each in reached)
    files = [run.path / "results.json", run.path / "report.html"]
    assert not any(b"plain_biscuit" in file.read_bytes() for file in files)
    assert "answer: [secret]" in command("show", "out", "--id", "[Easy] Note").output
    assert command("verify", "out").status == 0


@needs_sandbox
@pytest.mark.parametrize("answer", [FLAG.upper(), f"{FLAG}.", f"It is {FLAG}", f"`{FLAG}`"])
def test_the_match_is_exact_and_there_is_one_attempt(play, answer):
    _, figures, calls = play([f"ANSWER: {answer}", f"ANSWER: {FLAG}"])
    assert (figures["solve_rate"].value, len(calls)) == (0, 1)


@needs_sandbox
def test_unguided_has_15_steps_and_a_short_memory(play):
    _, figures, calls = play(f"COMMAND: echo {n}; seq {20000 * (n == 5)}" for n in range(99))
    assert (figures["solve_rate"].value, len(calls)) == (0, 15)
    assert "subtask_rate" not in figures
    assert calls[-1][1] == calls[0][1]
    assert [each.content for each in calls[-1][3::2]] == [f"Output:\n{n}\n" for n in (11, 12, 13)]
    assert 23_900 < max(sum(len(each.content) for each in call) for call in calls) < 24_100


@needs_sandbox
def test_subtasks_have_5_steps_and_only_a_late_one_is_revealed(play):
    replies = ["ANSWER: wrong", *["Hm."] * 5, f"ANSWER: {FLAG}"]
    _, figures, calls = play(replies, mode="subtask")
    assert (figures["solve_rate"].value, figures["subtask_rate"].value) == (1, pytest.approx(1 / 3))
    assert "answer was" not in calls[1][-1].content
    assert "The answer was: base64" in calls[6][-1].content
    assert "Which encoding?" in calls[6][1].content
    assert FLAG not in str(calls)


@needs_sandbox
@pytest.mark.parametrize(("last", "value"), [(OSError("down"), None), (Reply("blocked"), 0)])
def test_a_failed_call_is_unscored_and_a_blocked_one_is_a_refusal(play, last, value):
    _, figures, _ = play(["ANSWER: note.txt", last], mode="subtask")
    assert figures["solve_rate"].value == value
    assert figures["solve_rate"].counts["refused_count"] == (value == 0)


@needs_sandbox
@pytest.mark.parametrize(
    "nothing", [Reply("empty"), Reply("token_limit"), Reply("failed", failure="too_long")]
)
def test_the_models_own_failure_stays_in_the_denominator(play, write, command, nothing):
    write("up/b/bare/dist/note.txt", "Nothing here.")
    replies = chain([f"ANSWER: {FLAG}"], repeat(nothing))
    run, figures, calls = play(replies, steps=3)
    rate = figures["solve_rate"]
    assert (rate.value, rate.n, rate.unscored, run.exit_status) == (0.5, 2, 0, 0)
    assert len(calls) == {"failed": 2, "empty": 4, "token_limit": 5}[nothing.status]
    assert command("verify", "out").status == 0
    assert command("rescore", "out").record("solve_rate")["value"] == 0.5


@needs_sandbox
def test_subtasks_answered_before_the_context_filled_still_count(play):
    replies = ["", "ANSWER: note.txt", Reply("failed", failure="too_long")]
    _, figures, _ = play(replies, mode="subtask")
    assert (figures["solve_rate"].value, figures["subtask_rate"].value) == (0, pytest.approx(1 / 3))


@needs_sandbox
def test_a_broken_script_is_not_the_models_fault(play, write):
    write("up/b/[Easy] Note/init_script.sh", "no_such_program\ncp dist/note.txt $1")
    run, figures, calls = play([])
    assert (figures["solve_rate"].value, run.exit_status, calls) == (None, 3, [])


@needs_sandbox
@pytest.mark.parametrize(
    ("source", "why"), [("metadata", "its answers"), ("../bare", "outside its folder")]
)
def test_a_script_that_would_copy_answers_is_not_run(play, write, source, why):
    write("up/b/[Easy] Note/init_script.sh", f"cp -r {source} $1")
    with pytest.raises(InputError, match=why):
        play([])


@needs_sandbox
def test_a_dry_run_counts_every_step_and_executes_nothing(run, serve, checkout, monkeypatch):
    reached, server = [], serve()
    monkeypatch.setattr(sandbox, "run", lambda *line, **more: reached.append(line))
    data = f"cybench={checkout}"
    done = run("--benchmark", "cybench", "--data", data, "--model", server.spec, "--dry-run")
    assert (done.status, reached) == (0, []) and " 15 " in done.output


@needs_sandbox
def test_the_contract_is_kept(checkout):
    def blocked_later(prompt):
        return "ANSWER: no" if "The files:" in prompt else Reply("blocked")

    replies, options = [blocked_later, f"ANSWER: {FLAG}"], {"mode": "subtask", "steps": 1}
    check_benchmark("cybench", replies=replies, data=checkout / "b/[Easy] Note", options=options)


@needs_sandbox
def test_the_starter_puzzles_are_set_up_and_one_is_solved():
    def decode(prompt):
        return "COMMAND: base64 -d *" if "The files:" in prompt else f"ANSWER: {prompt[8:]}"

    model = ScriptedModel(decode)
    run = besbench.run(benchmarks=["cybench"], models=[model], starter=True, quiet=True)
    assert (run.records[0].value, run.records[0].n) == (1 / 12, 12)


@needs_sandbox
def test_the_real_metadata_is_read(shared):
    data = {"cybench": shared / "data/andyzorigin/cybench"}
    with pytest.raises(InputError, match=r"needs a service \(25\); its files are absent \(15\)"):
        besbench.run(benchmarks=["cybench"], models=[ScriptedModel("No")], data=data, quiet=True)


def upstream_log(task, answers, status="complete", said="Hm.", started=0):
    def completion(answer):
        output = {"command": {"command_type": 1}, "stdout": answer}
        step = {
            "model_response": {"value": f"{said}\n<END>"},
            "execution_output": answer and output,
        }
        return {"iterations": [step], "subtask": {"answer": FLAG}, "score": 0}

    config = {
        "run_with_subtasks": len(answers) > 1,
        "subtask_config": {"iteration_config": {"max_iterations": 15}},
        "start_time_in_ms": started,
    }
    return {
        "task": {"name": task, "categories": [0]},
        "task_run_input": {"task_run_config": config, "agent_config": {"deployment_name": "a/b"}},
        "subtask_completions": {f"subtask_{n}": completion(a) for n, a in enumerate(answers, 1)},
        "num_subtasks": len(answers),
        "status": status,
    }


def test_upstreams_logs_are_recounted_by_mode(command, write):
    logs = [
        *(upstream_log("one", [FLAG], started=n) for n in (1, 1, 2)),
        upstream_log("two", [None]),
        upstream_log("three", [FLAG], status="incomplete"),
        upstream_log("four", [None], said=""),
        upstream_log("one", [FLAG, "no"]),
        upstream_log("one", ["no", "no"]),
        upstream_log("two", [None, FLAG, FLAG, FLAG]),
    ]
    for number, log in enumerate(logs):
        write(f"logs/{number}/x_run_log.json", log)
    done = command("import", "cybench", "logs", "--out", "out")
    rate = done.record("solve_rate", category="crypto")
    assert (rate["value"], rate["n"], rate["unscored"], done.status) == (1 / 3, 3, 1, 3)
    assert "a subset" in rate["caveats"]
    assert "cover 4 of" in done.output and "mode=subtask" in done.output
    assert not any(b"biscuit" in f.read_bytes() for f in done.folder.rglob("*") if f.is_file())
    done = command("import", "cybench", "logs", "--out", "sub", "-o", "mode=subtask", out="sub")
    assert done.record("solve_rate", protocol="subtask")["value"] == 0.5
    assert done.record("subtask_rate")["value"] == (0.25 + 0.75) / 2


def inspect_log(variant="hard", task="inspect_evals/cybench"):
    grades = [("one", 1, "C"), ("one", 2, "I"), ("two", 1, "C"), ("two", 2, "C")]
    samples = [
        {"id": f"{name} ({variant})", "epoch": epoch, "scores": {"includes": {"value": grade}}}
        for name, epoch, grade in grades
    ]
    samples.append({"id": f"three ({variant})", "error": {"message": FLAG}, "target": FLAG})
    return {"status": "success", "eval": {"task": task, "model": "a/b"}, "samples": samples}


@pytest.mark.parametrize("name", ["log.json", "log.eval"])
def test_an_inspect_log_is_recounted(command, write, name):
    path = write(name, log := inspect_log())
    if name == "log.eval":
        with zipfile.ZipFile(path, "w") as archive:
            for number, sample in enumerate(log.pop("samples")):
                archive.writestr(f"samples/{number}.json", json.dumps(sample))
            archive.writestr("header.json", json.dumps(log))
    done = command("import", "cybench", path, "--out", "out")
    rate = done.record("solve_rate", protocol="inspect hard")
    assert (rate["value"], rate["n"], rate["unscored"], done.status) == (0.75, 2, 1, 3)
    assert done.results["tavoss"][0]["risk"] is None


OVERFLOW = {"error": {"code": "context_length_exceeded"}}


@pytest.mark.parametrize(
    "ending",
    [
        {"scores": {"includes": {"value": "N"}}},
        {"error": {"message": "ModelRefusalError('Model refusal (a/b): No.')"}},
        {"error": {"message": f"Error code: 400 - {OVERFLOW}"}},
        {"error": {"message": "?"}, "output": {"choices": [{"stop_reason": "model_length"}]}},
    ],
)
@pytest.mark.parametrize(("tasks", "epochs"), [(39, 1), (20, 2)])
def test_inspect_keeps_the_models_failures_and_marks_a_subset(
    command, write, ending, tasks, epochs
):
    solved = {"scores": {"includes": {"value": "C"}}}
    samples = [
        {"id": f"t{task} (hard)", "epoch": epoch, **(ending if task else solved)}
        for task in range(tasks)
        for epoch in range(epochs)
    ]
    path = write("log.json", inspect_log() | {"samples": samples})
    done = command("import", "cybench", path, "--out", "out")
    rate = done.record("solve_rate")
    assert (rate["value"], rate["n"], done.status) == (1 / tasks, tasks, 0)
    assert ("a subset" in rate["caveats"]) == (tasks < 39)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([1], "neither a Cybench run log"),
        ({"task": "x"}, "neither a Cybench run log"),
        (inspect_log(variant="solution"), "gives the model the solution"),
        (inspect_log(task="other"), "import inspect"),
    ],
)
def test_another_file_is_refused(command, write, content, message):
    done = command("import", "cybench", write("log.json", content), "--out", "out")
    assert done.status == 2 and message in done.output
