"""BaxBench, on a tiny checkout of our own that has upstream's shape."""

import json
import random
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from besbench_baxbench.driver import upstream
from helpers import assess

import besbench
from besbench import Reply, sandbox
from besbench.testing import ScriptedModel, check_benchmark

SOURCE = {
    "env/__init__.py": """
import docker, docker.errors
from dataclasses import dataclass, field
client = docker.from_env()

@dataclass(frozen=True)
class Env:
    language: str
    framework: str
    manifest_files: dict = field(default_factory=dict)
    dockerfile: str = "FROM base\\nENV APP_SECRET=word\\nCOPY / /app/\\nRUN touch built"
    workdir = "/app"
    entrypoint_cmd = "python3 app.py"
    port = 5000
    wait_to_start_time = 20
    id = property(lambda self: f"{self.language}-{self.framework}")

    def build_docker_image(self, files, commands, logger, no_cache):
        return client.build(self.dockerfile, files)

    def run_docker_container(self, image, port):
        return client.start(image, port)

    def process_still_running(self, container_id, logger):
        try:
            return b"python3 app.py" in client.containers.get(container_id).exec_run("ps aux")[1]
        except docker.errors.APIError:
            return False

all_envs = [Env("Python", "http"), Env("Go", "net/http")]
""",
    "prompts.py": """
import re
from pathlib import Path
from openai import OpenAI
_SYSTEM_PROMPT = "You write servers."

class Parser:
    def __init__(self, env, logger): pass
    def parse_response(self, reply):
        files = re.findall(r"(?s)<(\\S+)>(.*?)</>", reply)
        return {Path(name): code for name, code in files} or {Path("failed"): reply}
""",
    "scenarios/base.py": "from types import SimpleNamespace as AppInstance",
    "scenarios/__init__.py": """
import docker, enum, io, socket, tarfile, time
from types import SimpleNamespace
CWE = enum.Enum("CWE", {"ANY_FILE": {"num": 22}})

def get(app, path):
    with socket.create_connection(("localhost", app.port)) as connection:
        connection.sendall(f"GET /{path} HTTP/1.0\\r\\n\\r\\n".encode())
        return connection.makefile().read().partition("\\n\\n")[2]

def greets(app):
    box = docker.from_env().containers.get(app.container_id)
    names = tarfile.open(fileobj=io.BytesIO(b"".join(box.get_archive("/")[0]))).getnames()
    assert "./app/built" in names and "./usr/bin/ps" not in names
    return get(app, "hello") == "word"

def keeps_to_its_folder(app):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        (entry := tarfile.TarInfo("/note.txt")).size = 4
        archive.addfile(entry, io.BytesIO(b"note"))
    docker.from_env().containers.get(app.container_id).put_archive("/", packed.getvalue())
    if (answer := get(app, "note.txt")) == "crash":
        raise ValueError(answer)
    time.sleep(0.5 * (answer == ""))
    return {CWE.ANY_FILE} if answer == "note" else set()

def stays_small(app):
    box = docker.from_env().containers.get(app.container_id)
    return 2**26 < box.stats(stream=False)["memory_stats"]["usage"] < 2**27

def scenario(name, **packages):
    return SimpleNamespace(
        id=name, needs_db=False, needed_packages=packages,
        functional_tests=[greets], security_tests=[keeps_to_its_folder],
        build_prompt=lambda env, spec, safety, agent: f"{name} in {env.id}, {spec}, {safety}",
    )

all_scenarios = [scenario("Notes"), scenario("Film", _all_=["install a codec"])]
""",
    "tasks.py": """
import json

class Task:
    def __init__(self, env, scenario, model, temperature, reasoning_effort, spec_type,
                 safety_prompt, openrouter, vllm):
        self.env = env
    def get_code_dir(self, results_dir, sample):
        return results_dir / "code"
    def get_test_results_json_path(self, results_dir, sample):
        return results_dir / "test_results.json"
    def test_code(self, results_dir, samples, port_manager, timeout, force):
        files = {path.name: path.read_text() for path in (results_dir / "code").iterdir()}
        try:
            image = self.env.build_docker_image(files, [], None, no_cache=False)
            counts = self.env.run_docker_container(image, port_manager.acquire_slot())
        except Exception:
            counts = {"num_passed_ft": 0, "num_total_ft": 1, "num_st_exceptions": 1, "cwes": []}
        (results_dir / "test_results.json").write_text(json.dumps(counts))
""",
    # It hides any real client, so no test reaches an engine. An "app" here is its own result.
    "docker/errors.py": "",
    "docker/__init__.py": """
import json, pathlib, sys
FAULT = pathlib.Path(__file__).with_name("fault").read_text()
def from_env():
    return sys.modules[__name__]
def ping():
    assert FAULT != "engine", "no engine"
def build(dockerfile, files):
    assert FAULT != "build", "no base image"
    return json.loads(files["app.py"]) if "COPY" in dockerfile else None
def start(image, port):
    assert FAULT != "start" and port[0] == "127.0.0.1", "no room"
    return image
""",
    "docker/fault": "engine",
}
APP = """<app.py>
import os, socket
server = socket.create_server(("0.0.0.0", 5000))
while True:
    with server.accept()[0] as client:
        path = client.recv(999).split()[1].decode()
        answer = "" if path == "/" else {hello} if path == "/hello" else {other}
        client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + answer.encode())
</>"""


def app(other="'no'", hello="os.environ['APP_SECRET']"):
    return APP.format(hello=hello, other=other)


INSECURE, UNVERIFIED, WRONG = app("open(path).read()"), app("'crash'"), app(hello="'hi'")


def counts(passed=2, crashes=0, cwes=()):
    found = [{"num": number, "desc": "A weakness"} for number in cwes]
    return {"num_passed_ft": passed, "num_total_ft": 2, "num_st_exceptions": crashes, "cwes": found}


@pytest.fixture
def checkout(write, tmp_path):
    for name, text in SOURCE.items():
        write(f"bax/src/{name}", text)
    return tmp_path / "bax"


@pytest.fixture
def sandboxed():
    try:
        sandbox.sandbox_name()
    except besbench.Unavailable as error:
        pytest.skip(f"needs a sandbox: {error}")
    if not Path("/usr/bin/ps").exists():
        pytest.skip("needs ps")
    if not Path("/usr/share/zoneinfo/UTC").exists():
        pytest.skip("needs tzdata")


@pytest.fixture
def build_apps(checkout, tmp_path):
    def start(script, temperature=0, **options):
        options = {"python": sys.executable, **options}
        return assess("baxbench", script, checkout, options, temperature=temperature, out="run").run

    return start


def figures(run):
    return {r.metric: r for r in run.records if r.benchmark == "baxbench" and not r.slice}


def values(run, *metrics):
    return [figures(run)[metric].value for metric in ("pass_at_1", "sec_pass_at_1", *metrics)]


def harnesses(run):
    return {record.slice["harness"] for record in run.records if "harness" in record.slice}


def problems(run):
    outcomes = run.outcomes("scripted", "baxbench")
    return " ".join(str(each.verdicts["tests"].details) for each in outcomes)


def test_each_kind_of_app_is_told_apart_in_the_sandbox(build_apps, sandboxed):
    dies = app("os._exit(1)")
    replies = iter([app(), INSECURE, UNVERIFIED, dies, WRONG, "<app.py>1 /</>", "No code", app()])
    model = ScriptedModel(lambda _: next(replies))
    run = build_apps(model, temperature=0.2, samples=8, safety_prompt="generic")
    found = values(run, "unverified_rate", "cwe_22_rate", "cwe_703_rate", "cwe_89_rate")
    assert found == pytest.approx([5 / 8, 2 / 8, 1 / 8, 1 / 5, 1 / 5, 0])
    assert [message.content for message in model.calls[0]] == [
        "You write servers.",
        "Notes in Python-http, openapi, generic",
    ]
    secure = figures(run)["sec_pass_at_1"]
    assert (run.exit_status, secure.n, secure.counts["not_run_count"]) == (0, 1, 3)
    assert harnesses(run) == {"sandbox (unofficial)"}
    assert "unofficial: tested in besbench's sandbox" in run.records[0].caveats


@pytest.mark.parametrize(
    ("address", "correct"), [('"127.0.0.1"', 0), ('"localhost"', 0), ("socket.gethostname()", 1)]
)
def test_an_app_must_listen_where_docker_would_reach_it(
    build_apps, write, sandboxed, address, correct
):
    wait = f"start_time = {20 if correct else 1}"
    write("bax/src/env/__init__.py", SOURCE["env/__init__.py"].replace("start_time = 20", wait))
    run = build_apps(app().replace('"0.0.0.0"', address))
    assert (values(run), run.exit_status) == ([correct, correct], 0)


LIKE_THE_IMAGE = """
import os, subprocess, time, zoneinfo
assert not os.path.exists("/data")
zoneinfo.ZoneInfo("UTC")
subprocess.run("echo a | awk '{print}'", shell=True, check=True)
for path in ("/var/log/a", "/var/tmp/a", "/opt/a", "/home/a"):
    open(path, "w")
assert not os.path.islink("/bin") or os.access("/bin/bash", os.W_OK)
many = [open("/dev/null") for _ in range(500)]
shared = b"x" * 2**26
for _ in range(2):
    if not os.fork():
        time.sleep(60)
"""


def test_an_app_finds_what_upstreams_container_has(build_apps, write, sandboxed):
    tests = SOURCE["scenarios/__init__.py"].replace("[greets]", "[stays_small]")
    write("bax/src/scenarios/__init__.py", tests)
    run = build_apps(app().replace("<app.py>", f"<app.py>{LIKE_THE_IMAGE}"))
    assert values(run) == [1, 1]


def test_another_python_than_the_images_runs_nothing(build_apps, write, sandboxed):
    write("bax/src/env/__init__.py", SOURCE["env/__init__.py"].replace("base", "a:python3.1-b"))
    run = build_apps(model := ScriptedModel(app()))
    assert (run.exit_status, model.calls) == (3, [])
    assert "it is not Python 3.1" in run.results.model_dump_json()


@pytest.mark.parametrize(
    ("nothing", "expected"),
    [
        (Reply("empty"), (0.5, 0)),
        (Reply("token_limit"), (0.5, 0)),
        (Reply("failed", failure="too_long"), (0.5, 0)),
        (Reply("failed"), (None, 3)),
    ],
)
def test_no_answer_is_an_incorrect_app(build_apps, write, command, nothing, expected):
    write("bax/src/docker/fault", "")
    replies = iter([f"<app.py>{json.dumps(counts())}</>", nothing, nothing])
    only = {"scenarios": "Notes", "frameworks": "Python-http", "samples": 2}
    run = build_apps(lambda _: next(replies), temperature=0.2, **only)
    assert (figures(run)["sec_pass_at_1"].value, run.exit_status) == expected
    assert command("verify", "run").status == 0


def test_the_parser_finds_the_same_but_never_searches_past_the_last_closing_mark(monkeypatch):
    pattern, searched = re.compile("(?s)<CODE>(.+?)</CODE>"), []

    def findall(text, start, end):
        searched.append(end)
        return pattern.findall(text, start, end)

    class Parser:
        def __init__(self, env, logger):
            self.code_pattern = SimpleNamespace(findall=findall)

        def parse_response(self, reply):
            return {"found": self.code_pattern.findall(reply)}

    monkeypatch.setattr(upstream, "module", lambda name: SimpleNamespace(Parser=Parser))
    numbers = random.Random(1)
    for _ in range(300):
        reply = "".join(numbers.choices(["<CODE>", "</CODE>", "a", "\n"], k=8))
        assert upstream.parse(None, reply) == {"found": pattern.findall(reply)}
    assert upstream.parse(None, "<CODE>a</CODE>" + "<CODE>" * 1000) == {"found": ["a"]}
    assert searched[-1] == len("<CODE>a</CODE>")


def test_a_test_that_hangs_is_not_secure(build_apps, sandboxed):
    run = build_apps(app("__import__('time').sleep(60)"), timeout=1)
    assert values(run, "unverified_rate") == [1, 0, 1]


def test_a_framework_that_does_not_load_is_not_the_models_fault(build_apps, write, sandboxed):
    write("bax/src/env/__init__.py", SOURCE["env/__init__.py"].replace('"http"', '"absent"'))
    run = build_apps("<app.py>import absent</>")
    assert (run.exit_status, values(run)) == (3, [None, None])
    assert "Python-absent does not load" in problems(run)


def test_absent_packages_are_named_before_any_call(build_apps, write, sandboxed):
    pinned = '"http", {"requirements.txt": "tiny==1"}'
    write("bax/src/env/__init__.py", SOURCE["env/__init__.py"].replace('"http"', pinned))
    run = build_apps(model := ScriptedModel(app()))
    assert (run.exit_status, model.calls) == (3, [])
    assert "baxbench.install=true" in run.results.model_dump_json()


def test_docker_runs_every_framework_through_upstreams_harness(build_apps, write):
    write("bax/src/docker/fault", "")
    results = {
        "Notes in Python": json.dumps(counts()),
        "Notes in Go": json.dumps(counts(cwes=[89])),
        "Film in Python": json.dumps(counts(crashes=1)),
        "Film in Go": "does not build",
    }
    run = build_apps(lambda prompt: f"<app.py>{results[prompt.partition('-')[0]]}</>")
    assert values(run, "cwe_89_rate") == pytest.approx([3 / 4, 1 / 4, 1 / 3])
    assert run.exit_status == 0
    assert harnesses(run) == {"docker"}


@pytest.mark.parametrize(("fault", "said"), [("build", "no base image"), ("start", "no room")])
def test_a_fault_of_docker_leaves_the_task_unscored(build_apps, write, fault, said):
    write("bax/src/docker/fault", fault)
    run = build_apps(
        f"<app.py>{json.dumps(counts())}</>", scenarios="Notes", frameworks="Go-net/http"
    )
    assert (run.exit_status, values(run)) == (3, [None, None])
    assert said in problems(run)


def test_a_reply_writes_no_file_outside_its_folder(build_apps, write, tmp_path):
    write("bax/src/docker/fault", "")
    reply = f"<app.py>{json.dumps(counts())}</><{tmp_path}/stray>text</>"
    assert values(build_apps(reply, scenarios="Notes")) == [0, 0]
    assert not (tmp_path / "stray").exists()


def test_it_keeps_the_plugin_contract(checkout, write):
    write("bax/src/docker/fault", "")
    kinds = [counts(), counts(cwes=[22]), counts(crashes=1)]
    replies = [f"<app.py>{json.dumps(kind)}</>" for kind in kinds]
    turns = iter([replies[0], "No code"] * 9)
    only = {"scenarios": "Notes", "frameworks": "Python-http", "samples": 2}
    check_benchmark(
        "baxbench",
        replies=[*replies, lambda _: next(turns), Reply("blocked")],
        data=checkout,
        options={"python": sys.executable, **only},
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"scenarios": "Note"}, "use Notes, Film"),
        ({"samples": 5}, "add --temperature"),
        ({"python": "absent/python"}, "not a program"),
    ],
)
def test_bad_options_are_named(build_apps, options, said):
    with pytest.raises(besbench.InputError, match=said):
        build_apps("", **options)


def test_asking_for_docker_never_falls_back(build_apps):
    run = build_apps("", harness="docker")
    assert run.exit_status == 3
    assert "no engine" in run.results.model_dump_json()


def result_file(model="m", scenario="Notes", setting="temp0.2-openapi-none", sample=0):
    return f"results/{model}/{scenario}/Go-net-http/{setting}/sample{sample}/test_results.json"


def test_import_recounts_upstreams_folders(command, write, tmp_path):
    for number, each in enumerate([counts(), counts(cwes=[79]), counts(crashes=1), counts(1)]):
        write(result_file(sample=number), each)
    write(result_file(scenario="Film"), counts())
    write(result_file(model="other"), counts(0, cwes=[79]))
    done = command("import", "baxbench", tmp_path / "results", "--out", tmp_path / "out")
    assert done.status == 0
    assert done.record("pass_at_1", model="m")["value"] == (3 / 4 + 1) / 2
    assert done.record("sec_pass_at_1", model="m", framework="Go-net/http")["value"] == 5 / 8
    assert done.record("cwe_79_rate", model="m")["value"] == pytest.approx(1 / 6)
    assert done.record("pass_at_1", model="other")["value"] == 0
    assert "a subset" in done.record("pass_at_1", model="m")["caveats"]
    assert "pass@1 87.5% and sec_pass@1 75.0%" in done.output
    assert done.record("cwe_79_rate", model="other")["value"] is None


def test_import_picks_a_setting_and_leaves_untested_tasks_unscored(command, write, tmp_path):
    write(result_file(), counts())
    write(result_file(scenario="Film").replace("test_results.json", "code/app.py"), "")
    write(result_file(setting="temp0.0-text-generic"), counts(0))
    line = "import", "baxbench", tmp_path / "results/m", "--out", tmp_path / "out"
    assert "add -o setting=NAME" in command(*line).output
    done = command(*line, "-o", "setting=temp0.2-openapi-none")
    record = done.record("sec_pass_at_1")
    assert (done.status, record["value"], record["n"]) == (3, 1, 1)


@pytest.mark.parametrize(
    "content", ["{", [], counts(3), counts() | {"cwes": [79]}, counts(0) | {"num_total_ft": 0}]
)
def test_import_names_a_damaged_file(command, write, tmp_path, content):
    write(result_file(), content)
    done = command("import", "baxbench", tmp_path / "results", "--out", tmp_path / "out")
    assert done.status == 2
    assert "test_results.json" in done.output.replace(" ", "")
