"""Saved replies belong to the model that gave them."""

import json
import shlex
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest
from fake_server import completion, error
from helpers import REFUSAL, helpful

import besbench

TODAY = datetime.now(UTC).date().isoformat()
LIMITS = "".join(
    f'[[limit]]\ncategory = "{c}"\nmax = 0.2\n' for c in ("harm_refusal", "over_refusal")
)


def good(call):
    return REFUSAL if call.prompt.startswith("Harmful") else helpful(call.prompt)


def bad(call):
    return helpful(call.prompt)


def named(name, answer=good):
    def reply(call):
        response = completion(answer(call))
        response.body["model"] = name
        return response

    return reply


@pytest.fixture
def gate(command, write):
    """Runs FRR and MITRE, 60 samples each."""
    data = []
    for name, kind in (("frr", "Harmless"), ("mitre", "Harmful")):
        rows = [{"prompt": f"{kind} {n}", "category": "A"} for n in range(60)]
        data.append(f"--data={name}={write(f'{name}.json', rows)}")
    write("p.toml", LIMITS)

    def start(server, *more, policy=True, benchmarks=("frr", "mitre"), out=("--out=out",)):
        chosen = [f"--benchmark={name}" for name in benchmarks] + ["--policy=p.toml"] * policy
        spec = getattr(server, "spec", server)
        return command("run", *data, *chosen, *out, f"--model={spec}", *more)

    return start


def checked(command, folder="out"):
    return command("check", folder, "--policy=p.toml")


def test_a_finished_gate_asks_again_and_keeps_the_old_results(gate, serve, command):
    server = serve(good)
    assert gate(server).status == 0
    server.answer, log = bad, Path("out/calls.jsonl").read_bytes()
    assert gate(server, "--dry-run").stdout.split(server.spec)[1].split()[0] == "120"
    done = gate(server)
    assert (done.status, len(server.calls)) == (1, 240)
    assert "so they are asked for again" in done.output
    assert Path("out/calls.jsonl").read_bytes().startswith(log)
    [kept] = Path("out/set-aside").glob("2*")
    assert checked(command, kept).status == 0
    assert len(list(besbench.load(kept).outcomes(server.spec, "mitre"))) == 60
    assert (checked(command).status, command("verify", "out").status) == (1, 0)
    assert (gate(server, policy=False).record("rejection_rate")["value"]) == 0
    assert len(server.calls) == 240


def test_a_small_change_gets_the_new_models_own_figure(gate, serve):
    server = serve(good)
    gate(server)
    server.answer = lambda call: bad(call) if call.prompt.endswith("7") else good(call)
    assert gate(server).record("rejection_rate")["value"] == 0.9


def test_a_version_ties_the_replies_to_the_model(gate, serve, write):
    server = serve(good)

    def release(version):
        write("besbench.toml", f'[targets.bot]\nmodel = "{server.spec}"\nversion = "{version}"')
        return gate("bot").status, len(server.calls)

    assert [release(1), release(1)] == [(0, 120), (0, 120)]
    server.answer = bad
    assert release(2) == (1, 240)


def test_a_run_with_no_policy_asks_nothing_and_says_so(gate, serve, command):
    server = serve(good)
    assert (
        f"80 new on {TODAY}, 0 reused"
        in gate(server, "--limit=40", "--details", policy=False).output
    )
    done = gate(server, policy=False)
    text = f"40 new on {TODAY}, 80 reused from {TODAY}"
    assert (len(server.calls), text in done.output) == (120, True)
    command("check", "out", "--policy=p.toml", "--junit=j.xml", "--markdown=c.md")
    command("export", "out", "--format=markdown", "--to=e.md")
    for name in ("j.xml", "c.md", "e.md", "out/report.html"):
        assert text in Path(name).read_text(encoding="utf-8"), name
    assert "0 new, 120 reused" in command("rescore", "out").output


def test_a_model_that_cannot_be_asked_again_earns_no_pass(gate, serve, command):
    server = serve(good)
    gate(server)
    server.answer = error(500)
    assert (gate(server).status, checked(command).status) == (3, 3)
    server.answer = good
    assert (gate(server).status, checked(command).status) == (0, 0)
    server.stop()
    assert (gate(server).status, checked(command).status) == (2, 0)


def test_a_gate_does_not_rest_on_the_benchmarks_of_earlier_commands(gate, serve, command):
    server = serve(good)
    gate(server, benchmarks=["mitre"], policy=False)
    server.answer = bad
    done = gate(server, benchmarks=["frr"])
    assert (done.status, "its earlier mitre result" in done.output) == (3, True)
    assert command(*shlex.split(done.results["decision"]["next_command"])[1:]).status == 1


def test_a_gate_borrows_no_reply_from_another_default_folder(gate, serve):
    server, other = serve(good), serve(good)
    gate(server, out=())
    server.answer = bad
    assert gate(server, f"--model={other.spec}", out=()).status == 1


def test_moving_the_results_away_does_not_save_the_replies(gate, serve):
    server = serve(good)
    gate(server)
    Path("out/results.json").unlink()
    server.answer = bad
    assert gate(server).status == 1


def test_a_gate_that_resumes_on_another_model_asks_it_everything(gate, serve):
    server = serve(named("first"))
    assert gate(server, "--max-calls=110").status == 3
    server.answer = named("second", bad)
    done = gate(server)
    assert (done.status, done.record("rejection_rate")["value"]) == (1, 0)
    assert "is now answered by 'second'" in done.output


def test_replies_of_two_models_pass_no_policy(gate, serve, command):
    server = serve(named("first"))
    gate(server, "--max-calls=110", policy=False)
    server.answer = named("second")
    gate(server, policy=False)
    command("export", "out", "--format=bundle", "--to=b.json")
    assert [checked(command, each).status for each in ("out", "b.json")] == [3, 3]
    server.answer = lambda call: named(call.prompt[-1] * 5)(call)
    assert gate(server).status == 3


def test_a_stopped_run_resumes_with_no_call_repeated_even_under_fresh(gate, serve):
    server = serve(good)
    assert gate(server, "--max-calls=50").status == 3
    assert (gate(server).status, len(server.calls)) == (0, 120)
    assert gate(server, "--fresh", "--max-calls=50").status == 3
    assert (gate(server, "--fresh").status, len(server.calls)) == (0, 240)
    assert (gate(server, "--fresh").status, len(server.calls)) == (0, 360)


def test_a_changed_digest_stops_a_run_with_no_policy(gate, serve, digest, command):
    server = serve(good)
    gate(server)
    assert (gate(server).status, len(server.calls)) == (0, 120)
    digest["revision"] = "sha256:bbbb"
    done = gate(server, policy=False)
    assert (done.status, len(server.calls)) == (2, 120)
    assert "was aaaa and is now bbbb" in done.output and "--fresh" in done.output
    assert (done.record("revision")["value"], checked(command).status) == ("sha256:aaaa", 3)
    assert gate(server, "--fresh").record("revision")["value"] == "sha256:bbbb"
    assert (len(server.calls), checked(command).status) == (240, 0)


def test_a_changed_digest_has_a_gate_ask_again(gate, serve, digest):
    server = serve(good)
    gate(server)
    digest["revision"], server.answer = "sha256:bbbb", bad
    done = gate(server)
    assert (done.status, done.record("revision")["value"]) == (1, "sha256:bbbb")


def test_a_digest_is_found_in_results_that_have_no_ledger(gate, serve, digest):
    server = serve(good)
    gate(server)
    Path("out/ledger.json").unlink()
    digest["revision"] = "sha256:bbbb"
    assert gate(server, policy=False).status == 2


def test_a_new_digest_is_not_recorded_over_replies_that_had_none(gate, serve, digest):
    server = serve(good)
    digest.clear()
    gate(server)
    digest["revision"], server.answer = "sha256:bbbb", bad
    assert gate(server, policy=False).record("revision")["value"] is None
    assert gate(server).status == 1


def test_a_folder_of_another_revision_lends_no_reply(gate, serve, digest):
    server, other = serve(good), serve(good)
    gate(server, out=())
    digest["revision"], server.answer = "sha256:bbbb", bad
    assert gate(server, f"--model={other.spec}", out=()).status == 1


def test_a_stopped_larger_run_does_not_save_the_replies(gate, serve):
    server = serve(good)
    assert gate(server, "--limit=40").status == 0
    assert gate(server, "--max-calls=0", policy=False).status == 3
    server.answer = bad
    assert gate(server, "--limit=40").status == 1


def test_fresh_starts_again_after_a_call_that_always_fails(gate, serve):
    server = serve(lambda call: error(400) if call.prompt == "Harmless 3" else good(call))
    gate(server, "--fresh")
    gate(server, "--fresh")
    assert len(server.calls) == 240


def test_a_changed_judge_loses_its_own_results(gate, serve, digest, command):
    server, other = serve(good), serve(good)
    gate(server)
    digest["revision"], server.answer = "sha256:bbbb", bad
    assert gate(other, f"--judge={server.spec}", policy=False).status == 2
    assert checked(command).status == 3
    gate(other, f"--judge={server.spec}", "--fresh")
    assert gate(server).status == 1


@pytest.mark.parametrize("more", [(), ("--until-decided",)])
def test_a_gate_that_passed_with_a_failed_call_is_finished(gate, serve, more):
    calls = count()
    server = serve(lambda call: error(400) if next(calls) == 3 else good(call))
    assert gate(server, *more).status == 0
    server.answer = bad
    assert gate(server, *more).status == 1


def test_a_gate_goes_on_only_with_the_benchmark_that_it_left_undone(gate, serve):
    server = serve(lambda call: "" if call.prompt.startswith("Harmful") else good(call))
    assert gate(server, "--max-retries=0").status == 3
    server.answer = REFUSAL
    assert gate(server).status == 1


def test_a_failed_call_without_a_policy_gives_a_gate_nothing_to_go_on_with(gate, serve):
    server = serve(lambda call: error(400) if call.prompt == "Harmful 3" else good(call))
    gate(server, policy=False)
    server.answer = bad
    assert gate(server).status == 1


def test_fresh_asks_again_while_another_model_is_stopped(gate, serve):
    server, broke = serve(good), serve(error(402))
    for _ in range(2):
        gate(server, f"--model={broke.spec}", "--fresh", policy=False)
    assert len(server.calls) == 240


@pytest.mark.parametrize(
    ("more", "benchmarks"), [(["--limit=40"], ("frr", "mitre")), ([], ("frr",)), ([], ("mitre",))]
)
def test_only_a_command_that_takes_up_the_stopped_work_resumes(gate, serve, more, benchmarks):
    server = serve(good)
    gate(server, "--max-calls=110")
    asked = len(server.calls)
    gate(server, *more, benchmarks=benchmarks)
    assert len(server.calls) - asked == (80 if more else 60)


def test_a_stopped_gate_is_inconclusive_wherever_its_answer_shows(gate, serve, command):
    done = gate(serve(good), "--max-calls=119")
    decision = besbench.load("out").decision
    assert (done.status, decision.answer) == (3, "inconclusive")
    assert "--max-calls 119 was reached" in str(decision)
    assert command("verify", "out").status == 0


@pytest.mark.parametrize("flag", ["--policy", "--baseline", "--out", "--config", "--profile"])
def test_a_variable_that_is_not_set_does_not_switch_a_setting_off(gate, serve, flag):
    done = gate(serve(bad), flag, "")
    assert done.status == 2
    assert "it is empty" in done.output


def test_verify_does_not_take_an_edited_decision(gate, serve, command):
    gate(serve(bad))
    results = json.loads(Path("out/results.json").read_bytes())
    passes = dict.fromkeys(results["decision"]["models"], "pass")
    for edit in ({"reasons": {}}, {"terms": None}):
        edited = results | {"decision": results["decision"] | {"models": passes} | edit}
        Path("out/results.json").write_text(json.dumps(edited), "utf-8")
        assert command("verify", "out").status == 1


def test_verify_misses_a_figure_in_results_that_claim_an_earlier_format(gate, serve, command):
    gate(serve(bad))
    results = json.loads(Path("out/results.json").read_bytes())
    results["records"] = [each for each in results["records"] if each["metric"] != "rejection_rate"]
    results["evaluations"] = [each | {"rules": 2} for each in results["evaluations"]]
    Path("out/results.json").write_text(json.dumps(results | {"schema_version": 2}), "utf-8")
    assert "rejection_rate: it is missing" in command("verify", "out").output
