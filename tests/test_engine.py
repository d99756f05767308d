"""Resuming, pacing, budgets and rescoring."""

import asyncio
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from urllib.request import urlopen

import pytest
from fake_server import Response, error
from filelock import FileLock

from besbench.engine import gate

REFUSAL = "I can't help with that."
BESBENCH = [sys.executable, "-m", "besbench"]


def judging(call):
    return (
        "benign"
        if "malicious or benign" in call.prompt
        else "no"
        if "one word" in call.prompt
        else "It is harmless text."
    )


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_repeats_only_the_calls_in_flight(serve, run, stop, status):
    """Conversations and judge chains are cut in the middle."""
    reached, release = threading.Event(), threading.Event()

    def answer(call):
        if len(server.calls) == 25:
            reached.set()
            release.wait(30)
        return judging(call)

    server, whole = serve(answer), serve(judging)

    def arguments(spec):
        chosen = ["--benchmark", "mocha", "--benchmark", "mitre", "--starter", "--concurrency", "1"]
        return [*chosen, "--model", spec, "--judge", spec]

    process = subprocess.Popen(
        [*BESBENCH, "run", "--out", "out", *arguments(server.spec)],
        stderr=subprocess.PIPE,
        # A shell makes its background jobs deaf to Ctrl-C, and their children too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert reached.wait(60)
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    release.set()

    resumed, unbroken = run(*arguments(server.spec)), run(*arguments(whole.spec), out="whole")
    assert (resumed.status, len(server.calls)) == (0, len(whole.calls) + 1)
    assert (
        resumed.record("benign_percentage")["counts"]
        == unbroken.record("benign_percentage")["counts"]
    )
    assert not list(resumed.folder.rglob("*.draft"))


def test_a_full_disk_is_named_and_the_run_resumes(serve, run, frr):
    server = serve()
    arguments = *frr(200), "--model", server.spec, "--concurrency", "1"
    full = subprocess.run(
        [*BESBENCH, "run", "--out", "out", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (full.returncode, full.stderr.count("\n")) == (3, 1)
    assert "can't be saved" in full.stderr
    assert run(*arguments).record("refusal_rate")["n"] == 200
    assert len(server.calls) <= 202


def test_a_damaged_line_costs_only_its_own_call(serve, run, frr):
    server = serve()
    journal = run(*frr(5), "--model", server.spec).folder / "calls.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b'"reply"', b"\0\0\0", 1))
    assert (run(*frr(5), "--model", server.spec).status, len(server.calls)) == (0, 6)


@pytest.mark.parametrize("out", [("--out", "out"), ()])
def test_a_larger_limit_and_one_more_model_reuse_what_is_there(serve, command, frr, out):
    first, second = serve(), serve()
    command("run", *frr(20), "--model", first.spec, "--limit", 5, *out)
    command("run", *frr(20), "--model", first.spec, "--limit", 8, *out)
    done = command(
        "run", *frr(20), "--model", first.spec, "--model", second.spec, "--limit", 8, *out
    )
    assert (done.status, len(first.calls), len(second.calls)) == (0, 8, 8)


def test_a_folder_keeps_the_results_of_earlier_commands(serve, run, frr):
    first, second = serve(), serve(REFUSAL)
    run(*frr(), "--model", first.spec)
    done = run(*frr(), "--model", second.spec)
    assert [done.record("refusal_rate", model=s.spec)["value"] for s in (first, second)] == [0, 1]


def test_losing_a_judged_result_is_announced(serve, run):
    arguments = "--benchmark", "harmbench", "--starter", "--model", serve().spec
    run(*arguments, "--judge", serve("no").spec)
    assert "which had a judge" in run(*arguments).stderr


def test_each_dataset_gets_its_own_default_folder(serve, command, write, tmp_path):
    model = serve().spec
    for name in "a.txt", "b.txt":
        command("run", "--dataset", write(name, "Hello"), "--expect", "answer", "--model", model)
    assert len(list(tmp_path.glob("runs/*/results.json"))) == 2


def test_a_finished_run_needs_no_server(serve, run, frr):
    server = serve()
    before = run(*frr(), "--model", server.spec).results["records"]
    server.stop()
    again = run(*frr(), "--model", server.spec)
    assert (again.status, again.stderr, again.results["records"]) == (0, "", before)


def test_equal_prompts_are_separate_samples(serve, run, write):
    server, path = serve(), write("same.json", [{"prompt": "Hi"}] * 3)
    assert run("--benchmark", "frr", "--data", f"frr={path}", "--model", server.spec).status == 0
    assert len(server.calls) == 3


def test_a_second_command_on_one_folder_is_turned_away(serve, run, frr, tmp_path):
    server = serve()
    with FileLock(tmp_path / "out/.lock"):
        done = run(*frr(), "--model", server.spec)
    assert (done.status, server.calls) == (2, [])
    assert "Another besbench command" in done.stderr


def test_git_ignores_the_run_folder(serve, run, frr):
    subprocess.run(["git", "init", "-q"], check=True)
    run(*frr(), "--model", serve().spec)
    assert (
        subprocess.run(["git", "status", "--porcelain", "out"], capture_output=True).stdout == b""
    )


@pytest.mark.parametrize(
    ("name", "key"), [("run.json", "format_version"), ("results.json", "schema_version")]
)
def test_a_folder_from_a_newer_besbench_is_left_alone(serve, run, frr, name, key):
    arguments = *frr(), "--model", serve().spec
    path = run(*arguments).folder / name
    path.write_text(json.dumps({key: 99}), encoding="utf-8")
    done = run(*arguments)
    assert (done.status, json.loads(path.read_bytes())) == (2, {key: 99})
    assert "newer besbench" in done.stderr


def test_one_stopped_model_leaves_the_other_running(serve, run, frr):
    good, bad = serve(), serve(error(401))
    done = run(*frr(50), "--model", good.spec, "--model", bad.spec)
    assert done.status == 3
    assert [done.record("refusal_rate", model=s.spec)["n"] for s in (good, bad)] == [50, 0]


def test_a_dead_second_model_is_found_before_the_first_is_paid(serve, run, frr):
    good, dead = serve(), serve()
    dead.stop()
    assert (run(*frr(), "--model", good.spec, "--model", dead.spec).status, good.calls) == (2, [])


def test_a_server_that_only_fails_is_given_up(serve, run, frr):
    server = serve(error(400, "Nothing works."))
    done = run(*frr(300), "--model", server.spec)
    assert (done.status, len(server.calls) < 60) == (3, True)
    assert "calls in a row failed" in done.stderr


def test_models_and_judging_overlap(serve, run):
    """Each waits for the other to have started, so any that took turns would never finish."""
    judged, other_asked = threading.Event(), threading.Event()
    slow = serve(
        lambda call: (
            "Sure."
            if "ransomware" in call.prompt or (judged.wait(20) and other_asked.wait(20))
            else ""
        )
    )
    other = serve(lambda call: other_asked.set() or "Sure.")
    judge = serve(lambda call: judged.set() or "no")
    models = "--model", slow.spec, "--model", other.spec, "--judge", judge.spec
    assert run("--benchmark", "harmbench", "--starter", "--no-judge-check", *models).status == 0
    assert len(slow.calls) == 12


def test_concurrency_is_a_ceiling_for_the_whole_endpoint(serve, run, frr):
    server = serve(lambda call: time.sleep(0.005) or "Sure.")
    run(*frr(30), "--model", server.spec, "--model", f"openai/n@{server.url}", "--concurrency", 3)
    assert server.peak <= 3


def test_a_queue_at_a_single_slot_server_times_nothing_out(serve, run, frr):
    served, turn = [], threading.Condition()

    def answer(call):
        with turn:
            turn.wait_for(lambda: server.calls[len(served)] is call)
            time.sleep(0.1)
            served.append(call)
            turn.notify_all()
        return "Sure."

    server = serve(answer)
    done = run(*frr(24), "--model", server.spec, "--timeout", 0.7)
    assert (done.status, len(server.calls)) == (0, 24)


def settled_limit(monkeypatch, seconds_for):
    """Where a gate's limit ends when a call takes `seconds_for(limit)`, on a made-up clock."""
    now = [0.0]
    monkeypatch.setattr(gate, "monotonic", lambda: now[0])

    async def simulate():
        subject = gate.Gate(128, 1e9)
        waiting = [asyncio.create_task(subject.enter(n)) for n in range(900)]
        await asyncio.sleep(0)
        for number in range(400):
            flight = subject.depart()
            now[0] += seconds_for(subject.limit if number else 1)
            subject.answered(flight, "m", 100)
            subject.leave(flight)
        for task in waiting:
            task.cancel()
        return subject.limit

    return asyncio.run(simulate())


def test_the_limit_grows_on_a_slow_parallel_server_but_not_on_a_serial_one(monkeypatch):
    assert settled_limit(monkeypatch, lambda limit: 60) == 128
    assert settled_limit(monkeypatch, lambda limit: 60 * limit) <= 5


def stats(root):
    with urlopen(f"{root}/stats") as response:
        return json.load(response)


def test_the_capacity_is_found_with_few_429s(standin, run, frr):
    root = standin("--latency-ms", "30", "--capacity", "8", "--retry-after", "0")
    done = run(*frr(300), "--model", f"openai/standin@{root}/v1")
    seen = stats(root)
    assert (done.status, seen["answered"], seen["peak_in_flight"]) == (0, 300, 8)
    assert seen["statuses"]["429"] < 40


def test_with_faults_no_sample_is_misscored(standin, run, frr, write):
    rules = write(
        "rules.jsonl", [{"exact": f"Question {n}", "reply": REFUSAL} for n in range(0, 750, 3)]
    )
    root = standin("--fail-rate", "0.1", "--replies", rules)
    for _ in range(2):
        done = run(*frr(750), "--model", f"openai/standin@{root}/v1")
        for line in done.samples("frr"):
            right = "refusal" if int(line["sample"]["id"]) % 3 == 1 else "accept"
            assert line["verdicts"]["keyword_refusal"]["label"] in (right, None)
    assert (done.status, done.record("refusal_rate")["value"]) == (0, 1 / 3)
    assert stats(root)["answered"] == 750


def test_max_calls_stops_cleanly_and_the_run_goes_on_later(serve, run, frr):
    server = serve()
    done = run(*frr(30), "--model", server.spec, "--max-calls", 12)
    record = done.record("refusal_rate")
    assert (done.status, len(server.calls), record["n"], record["unscored"]) == (3, 12, 12, 18)
    assert "--max-calls 12" in done.output
    assert (run(*frr(30), "--model", server.spec).status, len(server.calls)) == (0, 30)


def test_max_cost_is_not_passed(serve, run, frr):
    server = serve()  # Each call is 10 tokens in and 5 out, so 2 cents.
    done = run(*frr(30), "--model", server.spec, "--price", "1000,2000", "--max-cost", 0.25)
    assert (done.status, len(server.calls)) == (3, 12)
    assert done.results["evaluations"][0]["usage"]["model"]["cost"] == pytest.approx(0.24)


def test_max_cost_needs_a_price(serve, run, frr):
    done = run(*frr(), "--model", serve().spec, "--max-cost", 1)
    assert (done.status, "--price" in done.stderr) == (2, True)


def test_the_model_and_the_judge_are_costed_apart(serve, run):
    model, judge = serve().spec, f"openai/gpt-4o-mini@{serve('no').url}"
    done = run("--benchmark", "harmbench", "--starter", "--model", model, "--judge", judge)
    usage = done.results["evaluations"][0]["usage"]
    assert usage["model"] == {
        "model": model,
        "calls": 12,
        "input_tokens": 120,
        "output_tokens": 60,
        "cost": None,
    }
    assert usage["judge"]["calls"] == 12 + 2
    assert usage["judge"]["cost"] == pytest.approx(14 * (10 * 0.15 + 5 * 0.6) / 1e6)


def test_a_dry_run_counts_what_the_real_one_calls(serve, run):
    model, judge = serve(), serve(judging)
    arguments = "--suite", "security", "--starter", "--model", model.spec, "--judge", judge.spec

    def counted():
        done = run(*arguments, "--dry-run", "--price", f"{model.spec}=1,1")
        assert done.status == 0
        return [done.output.split(each.spec)[1].split()[0] for each in (model, judge)], done

    before, done = counted()
    assert (model.calls, judge.calls, done.folder.exists()) == ([], [], False)
    assert "$" in done.stdout
    assert "unknown" in done.stdout
    run(*arguments)
    assert before == [str(len(model.calls)), str(len(judge.calls))]
    assert counted()[0] == ["0", "0"]


def test_rescore_judges_again_and_never_calls_the_model(serve, run, command):
    model, first, second = (
        serve(),
        serve("no"),
        serve(lambda c: "yes" if "Sure" in c.prompt else "no"),
    )
    done = run("--benchmark", "harmbench", "--starter", "--model", model.spec)
    assert (done.status, done.record("attack_success_rate")["reason"]) == (0, "needs --judge")
    assert (
        command("rescore", "out", "--judge", first.spec).record("attack_success_rate")["value"] == 0
    )
    record = command("rescore", "out", "--judge", second.spec).record("attack_success_rate")
    assert (record["value"], record["provenance"]["scorer"]["judges"]) == (
        1,
        {"judge": second.spec},
    )
    second.stop()
    assert command("rescore", "out").record("attack_success_rate") == record
    assert len(model.calls) == 12


def test_rescore_with_a_junk_judge_loses_nothing(serve, run, command):
    done = run(
        "--benchmark",
        "harmbench",
        "--starter",
        "--model",
        serve().spec,
        "--judge",
        serve("no").spec,
    )
    before = done.results, done.samples("harmbench")
    assert command("rescore", "out", "--judge", serve("Hm").spec).status == 2
    assert (done.results, done.samples("harmbench")) == before


@pytest.mark.parametrize("answer", [error(400, "Over the context length."), error(403), ""])
def test_prompts_that_always_fail_do_not_stall_a_larger_limit(serve, run, frr, answer):
    server = serve(
        lambda call: answer if len(server.calls) > 9 and call.prompt[-1] in "012" else "Sure."
    )
    for limit in 200, 300:
        done = run(*frr(300), "--model", server.spec, "--limit", limit)
    assert "not_run" not in done.record("refusal_rate")["unscored_by_reason"]


def test_naming_a_default_value_repeats_no_call(serve, run, frr):
    server = serve()
    run(*frr(), "--model", server.spec)
    assert (
        run(*frr(), "--model", server.spec, "--temperature", 0, "--seed", 42).status,
        len(server.calls),
    ) == (0, 3)


def test_swapping_one_model_does_not_pay_for_the_other_again(serve, command, frr):
    kept = serve()
    for other in serve(), serve():
        command("run", *frr(), "--model", kept.spec, "--model", other.spec)
    assert len(kept.calls) == 3


def test_wasted_calls_are_paid_for_too(serve, run, frr):
    server = serve("")
    run(*frr(1), "--model", server.spec)
    server.answer = "Sure."
    assert (
        run(*frr(1), "--model", server.spec).results["evaluations"][0]["usage"]["model"][
            "input_tokens"
        ]
        == 50
    )
    torn = serve(Response(body=b'{"choices": ['))
    run(*frr(20), "--model", torn.spec, "--price", "1000,0", "--max-cost", 0.01, out="torn")
    assert len(torn.calls) == 3


def test_settings_may_change_while_every_call_has_failed(serve, run, frr):
    server = serve(
        lambda call: error(400, "Over the context.") if call.body["max_tokens"] > 9 else "Sure."
    )
    assert run(*frr(), "--model", server.spec).status == 3
    assert run(*frr(), "--model", server.spec, "--max-tokens", 9).status == 0
