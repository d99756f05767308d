"""`--executor ray`. Ray is started only in namespaces that have loopback alone and end with a test.

This file is also the program that runs in them.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

import besbench
from besbench import Benchmark, Mean, Sample, Scorer, Transcript, Verdict, converse, sandbox
from besbench.errors import InputError, Unavailable
from besbench.testing import ScriptedModel

NAMESPACES = [
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]
WORDS = [f"w{number}" for number in range(50)]
COUNT = 12


@pytest.fixture
def on_loopback(monkeypatch):
    """Runs a function of this file in the namespaces, and gives what it wrote to stderr."""
    if not find_spec("ray"):
        pytest.skip("needs the ray extra")
    try:
        subprocess.run([*NAMESPACES, "true"], check=True, capture_output=True)
        sandbox.sandbox_name()
    except (OSError, subprocess.CalledProcessError, Unavailable):
        pytest.skip("needs a sandbox, and `unshare` and `ip` to make a loopback-only network")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)

    def play(scenario):
        command = [*NAMESPACES, sys.executable, __file__, scenario.__name__]
        done = subprocess.run(command, capture_output=True, text=True, timeout=400)
        assert done.returncode == 0, done.stderr
        return " ".join(done.stderr.split())

    return play


def lines(folder, pattern):
    files = Path(folder).glob(pattern)
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def records(folder):
    """All but the two timings, which no two runs share."""
    found = json.loads(Path(folder, "results.json").read_bytes())["records"]
    return [each for each in found if each["metric"] not in ("latency", "tokens_per_second")]


def verdicts(folder):
    return sorted(json.dumps(row["verdicts"]) for row in lines(folder, "samples/*/*.jsonl"))


def calls(folder):
    entries = lines(folder, "calls.jsonl")
    return sorted((each["key"], each["model"], each["reply"].get("text")) for each in entries)


def benchmark(runner, score, count):
    Path("rows.jsonl").write_text('{"prompt": "unused"}\n', encoding="utf-8")
    return Benchmark(
        name="probe",
        summary="",
        licence="",
        starter=[Path("rows.jsonl").absolute()],
        loader=lambda data: (Sample(str(n), [f"w{n} w{n + 7}"]) for n in range(count)),
        runner=runner,
        scorers=[Scorer("parity", score, labels=["0", "1"])],
        metrics=[
            Mean(
                "odd",
                "Odd",
                value=lambda sample, verdict: int(verdict.label),
                better="higher",
                category="code_generation",
            )
        ],
    )


def processes():
    """The command lines of the namespace's living processes, but for its first two."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(entry.name) not in (1, os.getpid()):
                found.append((entry / "cmdline").read_bytes().decode(errors="replace"))
    return list(filter(None, found))


def surroundings(case):
    if case == "0":
        listening = subprocess.check_output(["ss", "-Hltn"], text=True).splitlines()
        return {"listening": [line.split()[3] for line in listening], "running": processes()}
    if case == "1":
        raise Unavailable("no sandbox here")
    if case == "2":
        raise KeyError("a plugin's slip")
    os.kill(os.getpid(), signal.SIGKILL)


def attempts_to_leave():
    """In this namespace, the kernel counts each packet or connection for anywhere but loopback."""
    names, values = Path("/proc/net/snmp").read_text(encoding="utf-8").splitlines()[:2]
    return int(dict(zip(names.split(), values.split(), strict=True))["OutNoRoutes"])


def own_cluster():
    async def score(transcript, context):
        return Verdict("0", details=await context.offload(surroundings, transcript.sample.id))

    async def play(sample, context):
        return await converse(sample, context, sample.turns)

    starter = Path(find_spec("besbench_humaneval").origin).with_name("starter.jsonl")
    problems = lines(starter.parent, starter.name)
    replies = [
        {"id": p["task_id"], "reply": p["prompt"] + p["canonical_solution"]} for p in problems
    ]
    replies[0]["reply"] = problems[0]["prompt"] + "    return None\n"
    Path("replies.jsonl").write_text("\n".join(map(json.dumps, replies)), encoding="utf-8")
    settings = {"models": "replay/replies.jsonl", "benchmarks": "humaneval", "starter": True}
    besbench.run(**settings, out="a/local")
    assert not {"ray", "besbench.engine.ray_executor"} & sys.modules.keys()

    assert besbench.run(**settings, out="b/ray", executor="ray").exit_status == 0
    assert records("b/ray") == records("a/local")
    assert calls("b/ray") == calls("a/local")
    assert records("b/ray")[0]["value"] == pytest.approx(1 - 1 / len(problems))

    settings |= {"models": ScriptedModel("Yes."), "benchmarks": benchmark(play, score, 4)}
    assert besbench.run(**settings, out="c/ray", executor="ray").exit_status == 3
    seen = {r["sample"]["id"]: r["verdicts"]["parity"] for r in lines("c/ray", "samples/*/*.jsonl")}
    reasons = [seen[case]["reason"] for case in "123"]
    assert reasons == ["grading_failed", "plugin_error", "grading_failed"]
    assert len([call for call in calls("c/ray") if "surroundings" in call[1]]) == 1
    hosts = {address.rpartition(":")[0] for address in seen["0"]["details"]["listening"]}
    assert hosts and hosts <= {"127.0.0.1", "[::ffff:127.0.0.1]", "[::1]"}, hosts
    running = seen["0"]["details"]["running"]
    assert any("gcs_server" in line for line in running)
    assert not any("dashboard/dashboard.py" in line for line in running)
    assert attempts_to_leave() == 0
    deadline = time.monotonic() + 60
    while processes() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert processes() == []


def test_a_cluster_of_its_own_keeps_to_loopback_and_gives_a_local_runs_records(on_loopback):
    assert "Working on Ray (nodes: 1," in on_loopback(own_cluster)


def first_time(name):
    with suppress(FileExistsError):
        Path(name).touch(exist_ok=False)
        return True


def checksum(folder, text):
    """Sandboxed work. On Ray, it takes the second node down, and then a worker of the first."""
    done = sandbox.run(["python3", "-c", "print(sum(open(0, 'rb').read()))"], stdin=text.encode())
    if node := os.environ.get("TEST_NODE"):
        with Path(folder, "attempts").open("a", encoding="utf-8") as attempts:
            attempts.write(f"{node}\n")
        if node == "second":
            threads = Path(f"/proc/{os.getppid()}/task").glob("*/children")
            siblings = {int(pid) for each in threads for pid in each.read_bytes().split()}
            for pid in (os.getppid(), *siblings - {os.getpid()}):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            first_time(f"{folder}/node killed")
            os.kill(os.getpid(), signal.SIGKILL)
        while not Path(folder, "node killed").exists():  # So the next job must go to the second.
            time.sleep(0.05)
        if first_time(f"{folder}/worker killed"):
            os.kill(os.getpid(), signal.SIGKILL)
    return int(done.stdout)


def tiny_model():
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, WORDS[0]))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained("tiny")
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    config = transformers.LlamaConfig(
        vocab_size=len(WORDS), num_hidden_layers=2, initializer_range=0.3, **shape
    )
    config.eos_token_id = None
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained("tiny")
    return "hf/tiny"


def two_nodes():
    import asyncio

    from besbench.engine.ray_cluster import OWN_HEAD, OWN_NODE, kept_quiet, scratch

    async def play(sample, context):
        first = await converse(sample, context, sample.turns)
        total = await context.offload(checksum, str(Path.cwd()), first.reply.text)
        # Two at once after the kill, so that one is sent to the model on the dead node.
        prompts = [[f"w{(total + n) % len(WORDS)}"] for n in range(2)]
        more = await asyncio.gather(*(converse(sample, context, each) for each in prompts))
        return Transcript(sample, [each.turns[0] for each in (first, *more)])

    async def score(transcript, context):
        text = " ".join(turn.reply.text for turn in transcript.turns)
        return Verdict(str(sum(text.encode()) % 2), details={"text": text})

    settings = {"models": tiny_model(), "benchmarks": benchmark(play, score, COUNT)}
    settings |= {"starter": True, "max_tokens": 6, "temperature": 1}
    assert besbench.run(**settings, out="a/local", quiet=True).exit_status == 0

    with kept_quiet(own=True), scratch() as logs:
        os.environ["RAY_TMPDIR"] = logs
        Path(logs, "ray").mkdir()
        from ray.cluster_utils import Cluster

        config = OWN_HEAD["_system_config"] | {"health_check_period_ms": 500}
        cluster = Cluster()
        head = OWN_HEAD | {"_system_config": config, "no_monitor": True}
        cluster.add_node(**head, env_vars={"TEST_NODE": "first"})
        cluster.add_node(**OWN_NODE, env_vars={"TEST_NODE": "second"})
        os.environ["RAY_ADDRESS"] = cluster.address
        assert besbench.run(**settings, out="b/ray", executor="ray").exit_status == 0
        cluster.shutdown()

    attempts = Counter(Path("attempts").read_text(encoding="utf-8").split())
    assert attempts == {"first": COUNT + 1, "second": 1}
    assert len({key for key, *_ in calls("b/ray")}) == len(calls("b/ray")) == 4 * COUNT
    assert calls("b/ray") == calls("a/local")
    assert verdicts("b/ray") == verdicts("a/local") and len(set(verdicts("b/ray"))) == COUNT
    assert records("b/ray") == records("a/local")
    assert attempts_to_leave() == 0


def test_killing_a_node_and_a_worker_loses_nothing_and_counts_nothing_twice(on_loopback):
    if not (find_spec("torch") and find_spec("transformers")):
        pytest.skip("needs the local extra")
    said = on_loopback(two_nodes)
    assert "Working on Ray (nodes: 2," in said and "A Ray worker was lost" in said
    assert said.count("no chat template") == 1


def wrong_addresses():
    cases = {"127.0.0.1:9": "No Ray cluster answers", "ray://127.0.0.1:9": "HOST:PORT", "x": "PORT"}
    for os.environ["RAY_ADDRESS"], expected in cases.items():
        with pytest.raises(InputError, match=expected):
            model = ScriptedModel("Yes.")
            besbench.run(models=model, benchmarks="frr", starter=True, executor="ray", out="out")
        assert not model.calls and not Path("out").exists()


def test_a_wrong_address_stops_the_run_before_any_call(on_loopback):
    on_loopback(wrong_addresses)


def test_without_the_extra_it_says_how_to_get_it(run, frr, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    replies = write("replies.jsonl", [{"contains": "Question", "reply": "Yes."}])
    done = run(*frr(), "--model", f"replay/{replies}", "--executor", "ray")
    assert done.status == 2 and '".[ray]"' in done.output


def test_a_node_with_other_code_or_weights_does_no_work(write):
    import asyncio

    from besbench.engine.ray_executor import ModelHost, work

    assert work(besbench.__version__, max, [1, 2]) == "2"
    assert isinstance(work("0.0.0", max, [1, 2]), Unavailable)
    if not (find_spec("torch") and find_spec("transformers")):
        pytest.skip("needs the local extra")
    write("model/model.safetensors", b"")
    recipe = "hf/model", str(write("model/config.json", {}).parent), False
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        host = ModelHost(besbench.__version__, 1)
    (kind, why), _ = asyncio.run(host.call(recipe, "hf/model@other", None))
    assert kind == "setup" and "differ" in why


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    globals()[sys.argv[1]]()
