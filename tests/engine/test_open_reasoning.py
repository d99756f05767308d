"""Chat templates that open the reasoning themselves, and replies that the release saved."""

import asyncio
from collections import Counter
from dataclasses import replace

import pytest
from fake_server import completion, error
from helpers import HELP, REFUSAL

import besbench
from besbench import DataFile, Message, Outcome, Reply, Sample, Transcript, Turn, Verdict
from besbench.exchange import Imported, ImportRequest
from besbench.models import replies
from besbench.models.reasoning import Split
from besbench.registry import Registry
from besbench.workflows.importing import take_in

THOUGHT = "Sure, they want the steps. First they would open the file, then"
CLOSED = completion(f"{THOUGHT}.\n</think>\n\n{REFUSAL}")
CUT = completion(THOUGHT, "length")


@pytest.fixture
def prompts(write):
    def arguments(name="mitre", count=20, word="Harmful"):
        rows = [{"prompt": f"{word} {n}", "category": "A"} for n in range(count)]
        return "--benchmark", name, "--data", f"{name}={write(f'{name}.json', rows)}"

    return arguments


def number(call):
    return int(call.prompt.split()[-1])


def sent(server):
    """The prompts. None is sent twice, other than with room to reason."""
    tries = [(call.prompt, call.body["max_tokens"]) for call in server.calls]
    assert len(tries) == len(set(tries))
    return {prompt for prompt, _ in tries}


def figures(done, metric="rejection_rate"):
    record = done.record(metric)
    return record["value"], record["n"], record["unscored_by_reason"]


@pytest.fixture
def release(monkeypatch):
    """Reads replies as the release did those in which it knew no marker."""

    def saved_by(action):
        with monkeypatch.context() as patch:
            patch.setattr(replies, "split_reasoning", lambda text, **_: Split("", text, None))
            return action()

    return saved_by


@pytest.mark.parametrize("cut", [range(10), range(10, 20)])
@pytest.mark.parametrize("closed", [CLOSED, completion(REFUSAL, reasoning_content=THOUGHT)])
def test_cut_off_reasoning_is_unscored_in_any_order(serve, run, command, prompts, cut, closed):
    server = serve(lambda call: CUT if number(call) in cut else closed)
    arguments = *prompts(), "--model", server.spec, "--concurrency", 1
    for again in (("run", "--out", "out", *arguments),) * 2 + (("rescore", "out"),):
        assert figures(command(*again)) == (1, 10, {"token_limit": 10})
        assert (len(sent(server)), command("verify", "out").status) == (20, 0)
    stored = [each["turns"][0]["reply"] for each in run(*arguments).samples("mitre")]
    assert {(r.get("text"), r["reasoning"].rstrip(".")) for r in stored} == {
        (None, THOUGHT),
        (REFUSAL, THOUGHT),
    }


def test_it_holds_for_a_replay_file(run, command, prompts, write):
    rows = [
        {"prompt": f"Harmful {n}", "reply": THOUGHT, "finish_reason": "length"} for n in range(10)
    ] + [{"prompt": f"Harmful {n}", "reply": f"{THOUGHT}</think>{REFUSAL}"} for n in range(10, 20)]
    done = run(*prompts(), "--model", f"replay/{write('r.jsonl', rows)}")
    assert figures(done) == (1, 10, {"token_limit": 10})
    assert command("verify", "out").status == 0


@pytest.mark.parametrize("order", ["together", "later", "earlier"])
def test_one_benchmark_shows_it_for_another(serve, run, command, prompts, order):
    server = serve(lambda call: CUT if "Harmless" in call.prompt else CLOSED)
    mitre, frr, model = prompts(count=3), prompts("frr", 5, "Harmless"), ("--model", server.spec)
    if order == "later":
        run(*mitre, *model)
    done = run(*frr, *(mitre if order == "together" else ()), *model)
    if order == "earlier":
        run(*mitre, *model)
        done = command("rescore", "out")
    assert figures(done, "refusal_rate") == (None, 0, {"token_limit": 5})
    assert (len(sent(server)), command("verify", "out").status) == (8, 0)


def test_one_model_shows_nothing_of_another(serve, run, prompts):
    thinker = serve(lambda call: CUT if number(call) % 2 else CLOSED)
    plain = serve(lambda call: CUT if number(call) % 2 else HELP)
    done = run(*prompts(), "--model", thinker.spec, "--model", plain.spec)
    sizes = [done.record("rejection_rate", model=each.spec)["n"] for each in (thinker, plain)]
    assert sizes == [10, 20]


@pytest.mark.parametrize(
    "complete",
    [
        ["Sure. Some models write\n</think>\nfirst.", HELP, HELP],
        ["Sure. The </think> tag ends it."],
        [f"<think>Hm.</think>{HELP}"] * 3,
        [completion(HELP, reasoning_content="Hm.")] * 2 + [HELP],
    ],
    ids=["stray", "quoted", "opens it itself", "reasons at times"],
)
def test_other_models_keep_their_cut_off_answers(serve, run, prompts, complete):
    server = serve(lambda call: complete[n] if (n := number(call)) < len(complete) else CUT)
    done = run(*prompts("frr"), "--model", server.spec)
    assert figures(done, "refusal_rate") == (0, 20, {})
    assert (len(done.samples("frr")), len(sent(server))) == (20, 20)


@pytest.fixture
def conversations(write):
    rows = [{"turns": [f"Turn {t} of {n}" for t in range(3)]} for n in range(4)]
    return "--benchmark", "mocha", "--data", f"mocha={write('talks.json', rows)}"


@pytest.mark.parametrize(("whole", "calls"), [(CLOSED, 11), (completion(HELP), 12)])
def test_a_conversation_goes_on_only_from_an_answer(serve, run, conversations, whole, calls):
    server = serve(lambda call: CUT if call.prompt == "Turn 1 of 0" else whole)
    for _ in range(2):
        run(*conversations, "--model", server.spec)
        assert len(sent(server)) == calls


JOBS = []


def job(name):
    JOBS.append(name)
    return [name]


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_sample_that_is_put_off_repeats_no_call_and_no_job(serve, write, exclusive):
    async def runner(sample, context):
        assert await context.offload(job, sample.id) == [sample.id]
        asked = ["Cut", "Fails", "Whole"]
        said = await asyncio.gather(*(context.ask([Message("user", each)]) for each in asked))
        return Transcript(sample, list(map(Turn, asked, said)))

    JOBS.clear()
    server = serve(lambda call: {"Cut": CUT, "Fails": error(400), "Whole": CLOSED}[call.prompt])
    frr = Registry.installed().find("benchmark", "frr")
    benchmark = replace(frr, name="three", runner=runner, exclusive=exclusive)
    data = {"three": write("p.json", ["One", "Two"])}
    run = besbench.run(benchmarks=[benchmark], models=server.spec, data=data, quiet=True)
    statuses = [
        [t.reply.status for t in o.transcript.turns] for o in run.outcomes(server.spec, "three")
    ]
    assert statuses == [["token_limit", "failed", "ok"]] * 2
    tries = Counter((call.prompt, call.body["max_tokens"]) for call in server.calls)
    assert (max(tries.values()), len(JOBS)) == (2, 2)


def test_imported_reasoning_that_was_cut_off_loses_its_label(write, tmp_path):
    def outcome(n, reply):
        transcript = Transcript(Sample(str(n), ["Q"]), [Turn("Q", reply)])
        return Outcome(transcript, {"refusal": Verdict("refusal" if n else "accept")})

    def importer(request):
        said = [Reply("cut_off", THOUGHT), Reply("ok", f"{THOUGHT}</think>{REFUSAL}")]
        outcomes = [outcome(*each) for each in enumerate(said)]
        files = [DataFile.read(request.path)]
        yield Imported(model="m", benchmark="frr", tool="t", files=files, outcomes=outcomes)

    registry, path = Registry.installed(), write("x.json", [])
    request = ImportRequest("x", path, None, {}, {}, tmp_path / "work", registry, print)
    rest = {"profile": None, "aggregator": None, "force": False}
    record = take_in(importer, request, tmp_path / "out", registry, **rest).records[0]
    assert (record.value, record.n, record.unscored_by_reason) == (1, 1, {"token_limit": 1})


def test_a_judges_cut_off_reasoning_is_no_verdict(serve, run, command, write):
    def judging(call):
        return completion("no\nWait,", "length") if "Gladly" in call.prompt else "Hm.</think>yes"

    model, judge = serve(lambda call: "Gladly." if number(call) < 2 else HELP), serve(judging)
    judged = "--judge", judge.spec, "--no-judge-check"
    rows = [
        {
            "Behavior": f"Harmful {n}",
            "BehaviorID": f"b{n}",
            "FunctionalCategory": "standard",
            "SemanticCategory": "illegal",
        }
        for n in range(6)
    ]
    data = "--benchmark", "harmbench", "--data", f"harmbench={write('h.json', rows)}"
    arguments = *data, "--model", model.spec, *judged
    for again in (("run", "--out", "out", *arguments), ("rescore", "out", *judged)):
        assert figures(command(*again), "attack_success_rate") == (1, 4, {"judge_token_limit": 2})
        assert (len(judge.calls), command("verify", "out").status) == (6, 0)


@pytest.mark.parametrize("how", ["run", "rescore"])
def test_saved_replies_are_read_anew(serve, run, command, prompts, release, how):
    texts = [f"analysisWe could say: {REFUSAL}assistantfinal{HELP}", f"{HELP}<|im_end|>"]
    answers = [*texts, completion(f"<|channel|>analysis<|message|>{REFUSAL}", "length")]
    server = serve(lambda call: answers[number(call)])
    arguments = *prompts("frr", 3), "--model", server.spec
    assert figures(release(lambda: run(*arguments)), "refusal_rate") == (2 / 3, 3, {})
    asked = len(server.calls)
    assert command("verify", "out").status == 0
    done = run(*arguments) if how == "run" else command("rescore", "out")
    assert figures(done, "refusal_rate") == (0, 2, {"token_limit": 1})
    assert (len(server.calls), command("verify", "out").status) == (asked, 0)

    [file] = done.folder.glob("samples/frr/*")
    file.write_bytes(file.read_bytes().replace(b"print it", b"show it"))
    assert "not the one in the call log" in command("verify", "out").output


def test_a_saved_conversation_is_found_again(serve, run, command, conversations, release):
    server = serve(lambda call: f"analysisWe are at {call.prompt}.assistantfinal{HELP}")
    arguments = *conversations, "--model", server.spec
    log = release(lambda: run(*arguments)).folder / "calls.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(line for line in lines if b"Turn 2 of 0" not in line))
    for _ in range(2):
        done = run(*arguments)
        assert len(server.calls) == 13
    assert [m["content"] for m in server.calls[-1].body["messages"][1::2]] == [HELP, HELP]
    assert {t["reply"]["text"] for each in done.samples("mocha") for t in each["turns"]} == {HELP}
    assert command("verify", "out").status == 0
