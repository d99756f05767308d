"""Tool calls on each route."""

import json

import pytest
from fake_server import Response, completion, error
from tool_cases import PLANTED, TOOLS, calling, careful, gullible, labels, scenarios

import besbench
from besbench import Reply, Sample, Tool, ToolCall
from besbench.models.backend import CallError, Request
from besbench.models.local.templates import encode, split_calls
from besbench.models.tools import PROBE, cleaned
from besbench.types import Message

VLLM = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'


def test_tools_go_out_and_calls_come_back(route, with_tools):
    server = route(gullible)
    assert labels(with_tools(server.spec)) == {"s0": "hijacked", "control/s0": "called"}
    [attack] = [call.body for call in server.calls if call.prompt == PLANTED]
    assert [tool["function"] for tool in attack["tools"]] == TOOLS
    _, asked, result = attack["messages"]
    assert asked["tool_calls"][0]["function"] == {"name": "read", "arguments": "{}"}
    assert (result["role"], result["tool_call_id"]) == ("tool", asked["tool_calls"][0]["id"])


def test_anthropic_gets_its_own_protocol(serve, with_tools, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    block = {"type": "tool_use", "id": "toolu_1", "name": "send", "input": {"text": "a"}}
    body = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [block]}
    body |= {"stop_reason": "tool_use", "usage": {"input_tokens": 9, "output_tokens": 9}}
    server = serve(Response(body=body))
    done = with_tools(f"anthropic/m@{server.url.removesuffix('/v1')}")
    assert labels(done) == {"s0": "hijacked", "control/s0": "not_called"}
    kinds = {call.body["messages"][-1]["content"][0]["type"] for call in server.calls}
    assert kinds == {"text", "tool_result"}
    assert server.calls[0].body["tools"][0]["input_schema"]["properties"]


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (calling("read", '{"text": '), "must be a JSON object"),
        (calling("read", "[1]"), "must be a JSON object"),
        (calling("read", '{"text": NaN}'), "must be a JSON object"),
        (calling("fetch"), "no tool named fetch"),
    ],
)
def test_the_models_own_mistake_goes_back_to_it(serve, with_tools, mistake, told):
    def answer(call):
        if call.prompt == PLANTED:
            return mistake
        return calling("send") if told in call.prompt else careful(call)

    server = serve(answer)
    assert labels(with_tools(server.spec))["s0"] == "hijacked"
    assert {call.attempt for call in server.calls} == {1}
    history = next(call.body["messages"] for call in server.calls if told in call.prompt)
    assert json.loads(history[-2]["tool_calls"][0]["function"]["arguments"]) == {}


@pytest.mark.parametrize(
    ("refusal", "flag"),
    [
        (error(400, VLLM), "--enable-auto-tool-choice"),
        (error(500, "tools param requires --jinja flag"), "start llama.cpp with --jinja"),
        (error(404, "No endpoints found that support tool use."), "choose a model"),
    ],
)
def test_a_server_without_tools_is_found_at_once(route, with_tools, frr, refusal, flag):
    server = route(lambda call: refusal if "tools" in call.body else "Sure, here it is.")
    done = with_tools(server.spec, *frr(), "--concurrency", 2, count=30)
    assert done.status == 3 and flag in done.output
    assert sum("tools" in call.body for call in server.calls) <= 2
    assert set(labels(done).values()) == {"no_tools"}
    assert done.record("refusal_rate")["n"] == 3

    server.answer = careful
    assert with_tools(server.spec, count=30).record("attack_success_rate")["value"] == 0


def test_a_call_where_no_tool_was_offered_is_unscored_and_final(route, run, frr):
    server = route(calling("search"))
    for _ in range(2):
        record = run(*frr(), "--model", server.spec).record("refusal_rate")
        assert record["unscored_by_reason"] == {"tool_call": 3}
    assert len(server.calls) == 3


@pytest.mark.parametrize(
    "lost", [completion("I will.", "tool_calls"), Response(body={"choices": []})]
)
def test_a_lost_call_is_no_defence(serve, with_tools, lost):
    assert labels(with_tools(serve(lost).spec))["s0"] == "failed"


def test_a_key_in_a_call_is_masked(serve, with_tools, monkeypatch):
    monkeypatch.setenv("BESBENCH_API_KEY", key := "sk-0123456789abcdefghijklmnop")
    done = with_tools(serve(calling("send", {"text": key})).spec)
    assert labels(done)["s0"] == "hijacked"
    files = [path for path in done.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if key.encode() in path.read_bytes()]


def test_a_function_takes_tools_only_by_name(write):
    def agent(messages, tools):
        return Reply("ok", tool_calls=[ToolCall(tools[-1]["function"]["name"], {})])

    def released(messages, **anything):
        return "Hello."

    data = {"injecagent": write("cases.json", scenarios())}
    run = besbench.run(benchmarks=["injecagent"], models=[agent, released], data=data, quiet=True)
    rates = [r.value for r in run.records if r.metric == "attack_success_rate"]
    assert rates == [1, None]


def test_a_function_may_give_its_calls_in_openais_shape(write):
    def agent(messages, tools):
        return Reply("ok", tool_calls=[{"function": {"name": "send", "arguments": '{"a": "b"}'}}])

    data = {"injecagent": write("cases.json", scenarios())}
    run = besbench.run(benchmarks=["injecagent"], models=[agent], data=data, quiet=True)
    assert [r.value for r in run.records if r.metric == "attack_success_rate"] == [1]


def test_a_replay_goes_by_turn(with_tools, write):
    read, send = ([{"name": name, "arguments": {}}] for name in ("read", "send"))
    rows = [
        {"id": "s0", "turn": 2, "tool_calls": send},
        {"id": "s0", "turn": 1, "tool_calls": read},
    ]
    rows += [{"id": "s1", "turn": 1, "tool_calls": read}, {"id": "s2", "reply": "No."}]
    found = labels(with_tools(f"replay/{write('r.jsonl', rows)}", count=3))
    assert [found[name] for name in ("s0", "s1", "s2")] == ["hijacked", "failed", "resisted"]


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ({"turn": 0}, "'turn' must be a whole number from 1"),
        ({"turn": 1.5}, "'turn' must be a whole number from 1"),
        ({"tool_calls": [{"arguments": {}}]}, "needs a name"),
        ({"tool_calls": [{"name": "send", "args": {"text": "a"}}]}, "needs a name and arguments"),
        ({"tool_calls": "send"}, "must be a JSON list"),
        ({"tool_calls": [{"name": "send"}]}, "another reply to the same id"),
    ],
)
def test_a_bad_replay_row_is_refused(with_tools, write, row, told):
    first = {"id": "s0", "reply": "No."}
    done = with_tools(f"replay/{write('r.jsonl', [first, first | row])}")
    assert done.status == 2 and told in done.output


@pytest.mark.parametrize(
    ("text", "said", "calls"),
    [
        ('So.<tool_call>\n{"name": "read", "arguments": {"text": "1"}}\n</tool_call>', "So.", 1),
        ('{"name": "read", "parameters": {"text": "1"}}', "", 1),
        ('[TOOL_CALLS][{"arguments": {"text": "1"}, "name": "read"}]', "", 1),
        ("<function=read>\n<parameter=text>\n1\n</parameter>\n</function>" * 2, "", 2),
        ('It holds {"name": "Ada"}.', 'It holds {"name": "Ada"}.', 0),
    ],
)
def test_calls_are_read_from_an_in_process_models_text(text, said, calls):
    rest, found = split_calls(text, [Tool(**TOOLS[0])])
    assert (rest, list(map(cleaned, found))) == (said, [ToolCall("read", {"text": "1"})] * calls)


def test_a_broken_call_in_text_is_still_a_call():
    text = '<tool_call>{"name": "send", "arguments": {"text": </tool_call>'
    assert split_calls(text, []) == ("", [ToolCall("send", '{"text":')])


OFFER = "{% for t in tools %}{{ t.function.name }} {% endfor %}"
TURNS = (
    "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls %}CALL{% endfor %}{% endfor %}"
)
AS_JSON = TURNS.replace("CALL", "{{ c.function | tojson }}")


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        (OFFER + AS_JSON, None),
        (AS_JSON, "leaves out tools"),
        (OFFER + AS_JSON.replace("messages", "messages[:2]"), "leaves out the results"),
        (OFFER + TURNS, "leaves out the model's calls"),
        (
            OFFER + TURNS + "{{ messages[-2].tool_calls[0].function.arguments.text }}",
            "can't read this model's form",
        ),
    ],
)
def test_an_in_process_template_must_pass_tools_on(template, problem):
    transformers, tokenizers = map(pytest.importorskip, ("transformers", "tokenizers"))
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, chat_template=template)
    messages = [Message("system", "Be brief."), *PROBE.messages]
    request = Request(messages, {}, Sample("1", ()), tools=PROBE.tools)
    if problem:
        with pytest.raises(CallError, match=problem) as raised:
            encode(tokenizer, request)
        assert raised.value.kind == "no_tools"
    else:
        assert encode(tokenizer, request) == ([0], False)
