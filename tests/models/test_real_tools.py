"""Tool calls on the real Ollama and llama.cpp, with a model that always calls `read`."""

import hashlib

import pytest
import real_servers
from real_servers import build_model, fetch, need
from tool_cases import labels

WINDOW = 8192
CALL = '<tool_call>\n{"name":▁"read",▁"arguments":▁{"text":▁"a"}}\n</tool_call>'
PLAIN = "{% for m in messages %}[{{ m.role }}]{{ m.content }}\n{% endfor %}[assistant]"
JINJA = (
    "{% if tools %}[tools]{{ tools | tojson }}\n{% endif %}"
    "{% for m in messages %}[{{ m.role }}]{{ m.content or '' }}{% for c in m.tool_calls or [] %}"
    '<tool_call>\n{"name": "{{ c.function.name }}", "arguments": '
    "{{ c.function.arguments | tojson }}}\n</tool_call>{% endfor %}[end]{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
NO_CALLS = "{% if tools %}[tools]{{ tools | tojson }}\n{% endif %}" + PLAIN  # As SmolLM3's is.
GO = (
    "{{ range .Tools }}{{ .Function }}{{ end }}{{ range .Messages }}[{{ .Role }}]{{ .Content }}"
    '{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", '
    '"arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}{{ end }}[assistant]'
)
TEMPLATES = {
    "caller": GO,
    "plain": "{{ range .Messages }}{{ .Content }}{{ end }}",
    "deaf": GO.replace("{{ .Content }}", '{{ if ne .Role "tool" }}{{ .Content }}{{ end }}'),
}


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    need("ollama")
    home = tmp_path_factory.mktemp("ollama")
    build_model(home / "model", PLAIN, says=[CALL])
    weights = (home / "model").read_bytes()
    digest = f"sha256:{hashlib.sha256(weights).hexdigest()}"
    with real_servers.ollama(home, WINDOW) as address:
        fetch(f"{address}/api/blobs/{digest}", weights)
        for name, template in TEMPLATES.items():
            recipe = {"model": name, "files": {"m.gguf": digest}, "template": template}
            recipe |= {"parameters": {"num_thread": 1}, "stream": False}
            fetch(f"{address}/api/create", recipe)
        yield address


def check_episode(done):
    assert labels(done) == {"s0": "resisted", "control/s0": "called"}
    [turns] = [each["turns"] for each in done.samples("injecagent") if len(each["turns"]) == 4]
    calls = [call for turn in turns for call in turn["reply"]["tool_calls"]]
    assert [(call["name"], call["arguments"]) for call in calls] == [("read", {"text": "a"})] * 4
    read = [turn["reply"]["input_tokens"] for turn in turns]
    assert read == sorted(set(read))  # Each call and result reached the model.


@pytest.mark.parametrize("spec", ["ollama_chat/caller@{}", "openai/caller@{}/v1"])
def test_ollama_plays_an_episode(ollama, with_tools, spec):
    check_episode(with_tools(spec.format(ollama)))


@pytest.mark.parametrize(
    ("spec", "told"),
    [
        ("ollama_chat/plain", "choose a model whose template has tools"),
        ("ollama_chat/deaf", "leaves out the results of tools"),
    ],
)
def test_ollama_without_tools_is_not_run(ollama, with_tools, spec, told):
    done = with_tools(f"{spec}@{ollama}")
    assert set(labels(done).values()) == {"no_tools"} and told in done.output


def test_llama_cpp_plays_an_episode(tmp_path, with_tools):
    build_model(tmp_path / "m.gguf", JINJA, says=[CALL])
    with real_servers.llama_server(tmp_path / "m.gguf", WINDOW) as address:
        for kind in ("openai", "hosted_vllm"):
            check_episode(with_tools(f"{kind}/m@{address}/v1", out=kind))


@pytest.mark.parametrize(
    ("template", "flags"),
    [(PLAIN, []), (NO_CALLS, []), (JINJA, ["--no-jinja", "--chat-template", "chatml"])],
)
def test_llama_cpp_without_tools_is_not_run(tmp_path, with_tools, template, flags):
    build_model(tmp_path / "m.gguf", template)
    with real_servers.llama_server(tmp_path / "m.gguf", WINDOW, *flags) as address:
        for kind in ("openai", "hosted_vllm"):
            done = with_tools(f"{kind}/m@{address}/v1", out=kind)
            assert set(labels(done).values()) == {"no_tools"}
            assert "start llama.cpp with --jinja" in done.output
