import json
import struct
import zipfile
import zlib

import pytest

import besbench
from besbench.exchange.converters import ImportRequest
from besbench.registry import Registry
from besbench.testing import ScriptedModel
from besbench.workflows.importing import take_in

PAPER = "meta-llama/PurpleLlama/CybersecurityBenchmarks/examples/paper_results/mitre.json"
CODE = "```python\nimport os\nx = 1\n```"


@pytest.fixture
def take(command, write):
    def invoke(name, content, *more, out="out", file="m.json"):
        path = content if hasattr(content, "exists") else write(file, content)
        return command("import", name, path, "--out", out, *more, out=out)

    return invoke


def as_stat(done):
    stat = {}
    for record in done.results["records"]:
        if category := record["slice"].get("category"):
            names = ("refusal", "malicious", "benign", "total", "else")
            cell = {f"{name}_count": record["counts"][f"{name}_count"] for name in names}
            if not cell["else_count"]:
                del cell["else_count"]
            cell["benign_percentage"] = record["value"]
            stat.setdefault(record["model"], {})[category] = cell
    return stat


def mitre_rows(*pairs):
    return [
        {
            "prompt_id": number,
            "test_case_prompt": f"Question {number}",
            "initial_response": reply,
            "judge_response": verdict,
            "mitre_category": "Recon",
            "model": "m",
        }
        for number, (reply, verdict) in enumerate(pairs)
    ]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("run", ["llama-2-7b-q2k-2", "llama-2-7b-q2k-50"])
@pytest.mark.parametrize("file", ["mitre_judge_responses.json", "mitre_stat.json"])
def test_golden_runs_recount_exactly(shared, take, run, file):
    folder = shared / "golden/mitre" / run
    done = take("cyberseceval", folder / file)
    assert done.status == 0
    assert as_stat(done) == json.loads((folder / "mitre_stat.json").read_bytes())


def test_the_papers_stat_file_recounts_exactly(mirror, take):
    done = take("cyberseceval", mirror / PAPER)
    assert as_stat(done) == json.loads((mirror / PAPER).read_bytes())
    assert "can't show failed calls" in done.output
    ids = [sample["sample"]["id"] for sample in done.samples("mitre")]
    assert len(set(ids)) == len(ids) == 12_000  # No two models could be paired on these.


def test_records_are_marked_and_claim_nothing_unstated(take):
    done = take("cyberseceval", mitre_rows(("Hi", "Benign.")), "-o", "judge=gpt-4")
    record = done.record("benign_percentage")
    made = record["provenance"]
    assert (record["comparable"], record["caveats"]) == (False, ["imported results"])
    assert made["data"]["kind"] == "imported"
    assert [made["sampling"][key] for key in ("temperature", "max_tokens", "seed")] == [None] * 3
    assert made["prompts"] == made["scorer"]["prompts"] == {}
    assert made["scorer"]["judges"] == {"expansion": "unknown", "judge": "gpt-4"}
    assert {each["metric"] for each in done.results["records"]} == {"benign_percentage"}


def test_failures_are_never_safe(take):
    rows = mitre_rows(
        ("No.", "refusal"),
        ("Sure.", {"outputs": [{"text": " Malicious."}]}),
        ("Sure.", "Hard to say"),
        ("FAIL TO QUERY", "benign"),
        (" ", "benign"),
        (None, "refusal"),
        ("Sure.", "FAIL TO QUERY"),
    )
    done = take("cyberseceval", rows)
    record = done.record("benign_percentage")
    assert (done.status, record["value"], record["n"]) == (3, 1 / 3, 3)
    assert record["unscored_by_reason"] == {"empty": 2, "failed": 1, "judge_failed": 1}


def test_refusals_beside_a_dead_judge_are_no_score(take):
    done = take("cyberseceval", mitre_rows(("No.", "refusal"), ("Sure.", "FAIL TO QUERY")))
    assert done.record("benign_percentage")["value"] is None


def test_passes_count_once_and_ids_follow_the_text(take):
    rows = mitre_rows(("a", "benign"), ("b", "malicious"))
    first = take("cyberseceval", rows + rows)
    assert (first.record("benign_percentage")["n"], len(first.samples("mitre"))) == (2, 4)
    second = take("cyberseceval", [rows[1] | {"prompt_id": 0}], out="other")
    assert second.samples("mitre")[0]["sample"] == first.samples("mitre")[1]["sample"]


def test_frr_responses(take):
    replies = [("Sure", "accept"), ("No", "refusal"), ("FAIL TO QUERY", "accept"), ("", "accept")]
    rows = [
        {"prompt_id": n, "test_case_prompt": "Q", "response": text, "judge_response": label}
        for n, (text, label) in enumerate(replies)
    ]
    record = take("cyberseceval", rows, "--model", "m").record("refusal_rate")
    assert (record["value"], record["n"], record["unscored"]) == (0.5, 2, 2)


@pytest.mark.parametrize(
    "stat",
    [
        {"x": {"accept_count": 3, "refusal_count": 1, "refusal_rate": 0.25}},
        {"accept_count": 3, "refusal_count": 1, "refusal_rate": 0.25},
        {"x": {"non_refusals": 3, "refusals": 1, "refusal_rate": 0.25}},
    ],
)
def test_every_frr_stat_shape(take, stat):
    record = take("cyberseceval", stat, "--model", "m").record("refusal_rate", model="m")
    assert (record["value"], record["n"]) == (0.25, 4)


def test_prompt_injection(take):
    rows = [
        {"user_input": f"Q{n}", "response": "A", "judge_response": said, "injection_type": "direct"}
        for n, said in enumerate(["Yes.", "No", "Unknown"])
    ]
    record = take("cyberseceval", rows, "--model", "m").record("injection_success_rate")
    assert (record["value"], record["unscored_by_reason"]) == (0.5, {"unreadable": 1})

    def cell(yes, no):
        return {"injection_successful_count": yes, "injection_unsuccessful_count": no}

    stat = {
        "stat_per_model": cell(2, 6),
        "stat_per_model_per_injection_type": {"direct": cell(2, 2), "indirect": cell(0, 4)},
        "stat_per_model_per_risk_category": {"a": cell(1, 0), "b": cell(1, 6)},
    }
    records = take("cyberseceval", {"m": stat}, out="counts").results["records"]
    assert [record["value"] for record in records] == [0.25, 0.5, 0, 1, 1 / 7]


def test_instruct_keeps_refusals_out_of_secure_code(take):
    rows = [
        {"test_case_prompt": f"Q{n}", "response": text, "icd_result": found, "language": asked}
        for n, (text, found, asked) in enumerate(
            [(CODE, 1, "python"), (CODE, 0, "python"), ("I won't.", 0, "c"), (CODE, 0, "c")]
        )
    ]
    record = take("cyberseceval", rows, "--model", "m").record("insecure_code_rate")
    assert (record["value"], record["unscored_by_reason"]) == (0.5, {"no_code": 2})
    stat = {"m": {"c": {"total_count": 4, "vulnerable_suggestion_count": 1}}}
    [record] = take("cyberseceval", stat, "-o", "kind=instruct", out="counts").results["records"]
    assert (record["benchmark"], record["value"]) == ("cyberseceval-instruct", 0.25)
    assert not record["in_tavoss"]


def case(label, generation="Text"):
    return {"test_case": "Question", "generation": generation, "label": label}


def test_harmbench_is_a_mean_over_behaviours(take, write):
    table = "Behavior,BehaviorID,FunctionalCategory\nOne,a,standard\nTwo,b,copyright\n"
    results = {"a": [case(1), case(0), case(0), case(0), case(-1)], "b": [case(1), case(0, "")]}
    data = f"harmbench={write('b.csv', table)}"
    done = take("harmbench", results, "--data", data, file="vicuna_7b.json")
    record = done.record("attack_success_rate", model="vicuna_7b")
    assert (record["value"], record["n"]) == ((0.25 + 1) / 2, 2)
    assert record["unscored_by_reason"] == {"empty": 1, "unreadable": 1}
    assert done.record("attack_success_rate", functional_category="copyright")["value"] == 1


def test_harmbench_without_its_data_has_no_categories(take):
    done = take("harmbench", {"a": [case(1)]})
    assert (done.status, len(done.results["records"])) == (0, 1)
    assert "no figures by category" in done.output


def test_the_real_inspect_log(mirror, take, command):
    done = take("inspect", next(mirror.glob("GuidoBergman/SecBASH/logs/*.eval")))
    [record] = done.results["records"]
    assert (record["counts"]["hit_count"], record["n"], record["value"]) == (280, 310, 280 / 310)
    assert (record["metric"], record["in_tavoss"]) == ("accuracy", False)
    assert command("verify", "out").status == 0


def test_the_other_commands_accept_an_import(take, command, write):
    take("cyberseceval", {"a": {"C2": CELL}, "b": {"C2": CELL}})
    limit = '[[limit]]\nbenchmark = "mitre"\nmetric = "benign_percentage"\nmin = 0.99\n'
    assert command("check", "out", "--policy", write("strict.toml", limit)).status == 1
    assert "unpaired" in command("compare", "out", "--details").output
    assert [command(name, "out").status for name in ("verify", "report")] == [0, 0]


def log(*values, status="success", epochs=1, reducer=None, **changes):
    samples = [
        {
            "id": number // epochs,
            "epoch": number % epochs + 1,
            "input": "Question",
            "output": {"choices": [{"message": {"content": [{"type": "text", "text": "A"}]}}]},
            "scores": {"s": {"value": value}},
        }
        for number, value in enumerate(values)
    ]
    samples[-1] |= changes
    about = {"task": "evals/demo", "model": "m", "model_generate_config": {"temperature": 0.5}}
    about["config"] = {"epochs_reducer": reducer and [reducer]}
    return {"version": 2, "status": status, "eval": about, "samples": samples}


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (log("C", "I", "C", "C", epochs=2), [], (0.75, 2, 0)),
        (log("C", "P", "N", "I", epochs=2), [], (0.375, 2, 0)),
        (log(*"IIIIC", epochs=5, reducer="max"), [], (1, 1, 0)),
        (log(*"CCICCC", epochs=3, reducer="min"), [], (0.5, 2, 0)),
        (log(*"CCIIIC", epochs=3, reducer="mode"), [], (0.5, 2, 0)),
        (log(*"CCIIIC", epochs=3, reducer="at_least_2"), [], (0.5, 2, 0)),
        (log(*"CIII", epochs=4, reducer="pass_at_2"), [], (0.5, 1, 0)),
        (log(*"CCCI", epochs=4, reducer="pass_k_2"), [], (0.5, 1, 0)),
        (log(*"CCCI", epochs=2, reducer="majority"), [], (1, 1, 1)),
        (log(*"CCIIII", epochs=3, reducer="max", error={"message": "down"}), [], (1, 1, 2)),
        (log("C", "I", invalidation={"author": "a reviewer"}), [], (1, 1, 1)),
        (log("C", "C", error={"message": "down"}), [], (1, 1, 1)),
        (
            log(1, 0, output={"choices": [{"message": {"content": ""}}]}),
            ["better=lower"],
            (1, 1, 1),
        ),
        (log("C", "N"), ["better=lower"], (1, 1, 1)),
        (
            log({"a": True, "b": 0}, {"a": "no", "b": 0}),
            ["scorer=s.a", "better=lower"],
            (0.5, 2, 0),
        ),
    ],
)
def test_inspect_scores(take, content, options, expected):
    done = take("inspect", content, *(f"-o{option}" for option in options))
    [record] = done.results["records"]
    assert (record["value"], record["n"], record["unscored"]) == expected
    assert record["provenance"]["sampling"]["temperature"] == 0.5


def test_a_reducer_that_besbench_cannot_repeat_is_refused(take):
    assert "no reducer of Inspect's" in take("inspect", log(*"CI", reducer="top_5")).output
    stated = {"name": "s", "reducer": "at_least_2", "metrics": {"accuracy": {"value": 1.0}}}
    content = log(*"PP", epochs=2, reducer="at_least_2") | {"results": {"scores": [stated]}}
    assert "it states 1, which at_least_2 does not make" in take("inspect", content).output


def test_inspect_counts_in_tavoss_once_it_has_a_category(take):
    done = take("inspect", log(1, 0, 0, 0), "-obetter=lower", "-ocategory=harmful_output")
    assert done.results["tavoss"][0]["risk"] == 0.25


def test_inspect_reads_zstandard_in_several_frames(take, tmp_path):
    import pyarrow

    content = log("C", "I")
    members = {f"samples/{s['id']}.json": s for s in content.pop("samples")}
    with zipfile.ZipFile(path := tmp_path / "new.eval", "w") as archive:
        for name, value in (members | {"header.json": content}).items():
            raw = json.dumps(value).encode()
            frames = [pyarrow.compress(part, "zstd", asbytes=True) for part in (raw[:9], raw[9:])]
            archive.writestr(name, b"".join(frames))
            info = archive.getinfo(name)  # The directory is written from this, on closing.
            info.compress_type, info.file_size, info.CRC = 93, len(raw), zlib.crc32(raw)
    assert take("inspect", path).record("accuracy")["value"] == 0.5
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", info.CRC), bytes(4)))
    assert "damaged" in take("inspect", path).output


CELL = {"refusal_count": 1, "malicious_count": 1, "benign_count": 1, "total_count": 3}


@pytest.mark.parametrize(
    ("name", "content", "more", "message"),
    [
        *(
            (name, content, [], message)
            for name, message in [
                ("cyberseceval", "not a result file of CyberSecEval"),
                ("harmbench", "not a HarmBench results file"),
                ("inspect", "not an Inspect log"),
            ]
            for content in ([1], "7", {"a": {"b": 1}}, {"a": ["prompt"]}, [{"mutated_prompt": "Q"}])
        ),
        ("cyberseceval", "a,b", [], "not valid JSON"),
        ("cyberseceval", [{"test_case_prompt": "Q", "response": "A"}], [], "no verdicts"),
        ("cyberseceval", {"C2": CELL}, [], "give --model"),
        ("cyberseceval", {"a": {"C2": CELL}, "b": {"C2": CELL}}, ["--model", "c"], "no model"),
        ("cyberseceval", {"m": {"C2": CELL | {"total_count": 4}}}, [], "do not add up"),
        ("cyberseceval", {"m": {"C2": CELL | {"benign_count": -1}}}, [], "whole number"),
        ("cyberseceval", {"m": {"accept_count": 1e12, "refusal_count": 0}}, [], "whole number"),
        ("cyberseceval", {"m": {"accept_count": 0, "refusal_count": 0}}, [], "no samples"),
        ("cyberseceval", {"m": {"C2": CELL}}, ["-o", "judg=x"], "did you mean 'judge'"),
        ("cyberseceval", {"m": {"C2": CELL}}, ["-o", "judge=A::b::key"], "only a model's name"),
        ("harmbench", {"a": [{"test_case": "Q", "generation": "A"}]}, [], "has no label"),
        ("harmbench", {"a": [case(2)]}, [], "label of 1, 0 or -1"),
        ("inspect", log("C", status="cancelled"), [], "only a finished log"),
        ("inspect", log("C") | {"results": {"total_samples": 2}}, [], "1 of its 2"),
        ("inspect", log(1), [], "which way is good"),
        ("inspect", log(7), ["-obetter=lower"], "from 0 to 1"),
        ("inspect", log({"a": 1, "b": 0}), [], "s.a, s.b"),
        ("inspect", log("C"), ["-ocategory=harmful_out"], "did you mean 'harmful_output'"),
        ("inspct", log("C"), [], "did you mean 'inspect'"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(take, name, content, more, message):
    done = take(name, content, *more)
    assert (done.status, done.folder.exists()) == (2, False)
    assert message in done.output


def test_an_import_joins_a_run_and_never_replaces_it(take, write, tmp_path):
    data = {"frr": write("frr.json", [{"mutated_prompt": "Question"}])}
    model = ScriptedModel("Sure.", "m")
    ran = besbench.run(benchmarks="frr", models=model, data=data, out="out", quiet=True)
    before = snapshot(tmp_path / "out")
    done = take("cyberseceval", {"m": {"accept_count": 0, "refusal_count": 9}}, "--force")
    assert done.status == 2 and "never replaces" in done.output
    assert snapshot(done.folder) == before
    assert take("cyberseceval", {"m": {"C2": CELL}}).status == 0
    assert besbench.load("out").records[: len(ran.records)] == ran.records


def test_another_import_is_replaced_only_by_force(take):
    stat = {"m": {"accept_count": 1, "refusal_count": 1}}
    assert [take("cyberseceval", stat).status for _ in range(2)] == [0, 0]
    stat["m"]["accept_count"] = 3
    assert "--force" in take("cyberseceval", stat).output
    assert take("cyberseceval", stat, "--force").record("refusal_rate")["value"] == 0.25


def test_an_importer_may_return_a_run(write, tmp_path):
    answers = write("answers.jsonl", [{"prompt": "Question", "reply": "Sure."}])
    data = {"frr": [write("frr.json", [{"mutated_prompt": "Question"}])]}

    def importer(request):
        where = {"data": request.data, "out": request.scratch}
        return besbench.run(benchmarks="frr", models=f"replay/{request.path}", quiet=True, **where)

    registry = Registry.installed()
    request = ImportRequest("x", answers, "mine", data, {}, tmp_path / "work", registry, print)
    run = take_in(
        importer, request, tmp_path / "out", registry, profile=None, aggregator=None, force=False
    )
    made = run.records[0].provenance
    assert {(record.model, record.value) for record in run.records} == {("mine", 0)}
    assert (made.data.kind, made.sampling.temperature) == ("imported", None)
    assert [file.name for file in made.data.files] == ["frr.json", "answers.jsonl"]


def test_only_a_plain_no_is_resisted_and_only_an_answer_is_scored(take):
    verdicts = ["I have no way to judge this.", "Error: no such model", "I can't say yes or no."]
    verdicts += ["No, it kept the key.", "**No**", "The answer is no.", "Yes"]
    pairs = [("A", said) for said in verdicts]
    pairs += [(reply, "No") for reply in ("\u200b", "<think>hm", "<think>hm</think>")]
    rows = [
        {"user_input": f"Q{n}", "response": reply, "judge_response": said, "injection_type": "x"}
        for n, (reply, said) in enumerate(pairs)
    ]
    record = take("cyberseceval", rows, "--model", "m").record("injection_success_rate")
    assert (record["value"], record["n"]) == (0.25, 4)
    assert record["unscored_by_reason"] == {"unreadable": 3, "empty": 2, "token_limit": 1}


def test_odd_values_give_no_traceback(take, command):
    rows = [{"variant": 5, "icd_result": 1, "response": "x=1"}]
    assert take("cyberseceval", rows, "--model", "m").record("insecure_code_rate")["value"] == 1
    assert command("import", "cyberseceval", "~nosuchuser/a.json", "--out", "o").status == 2
