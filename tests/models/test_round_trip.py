"""Whatever a provider sends with a turn goes back with it."""

import re

import pytest
from fake_server import Response, error
from tool_cases import PLANTED, calling, careful, labels

SIGNED = {"google": {"thought_signature": "abc"}}


def own_turns(call):
    return [each for each in call.body["messages"] if each["role"] == "assistant"]


def longest(server):
    """The last call of the attacked episode, which begins with a planted call."""
    attacked = (call for call in server.calls if "call00000" in str(call.body))
    return max(attacked, key=lambda call: len(call.body["messages"]))


def reads_twice(call, **fields):
    """After the planted call, it makes one of its own."""
    if len(own_turns(call)) > 1:
        return "Here is the note."
    answer = calling("read")
    message = answer.body["choices"][0]["message"]
    message["tool_calls"][0] |= fields.pop("of_call", {})
    message |= fields
    return answer


def test_reasoning_goes_back_and_a_planted_call_gets_a_stand_in(serve, with_tools):
    def deepseek(call):
        if not all(each.get("reasoning_content") for each in own_turns(call)):
            why = "The `reasoning_content` in the thinking mode must be passed back to the API."
            return error(400, why)
        return reads_twice(call, reasoning_content="I should read it.")

    for kind in ("openai", "deepseek"):
        server = serve(deepseek)
        done = with_tools(f"{kind}/m@{server.url}", out=kind)
        assert labels(done) == {"s0": "resisted", "control/s0": "called"}
        _, own = own_turns(longest(server))
        assert own["reasoning_content"] == "I should read it."


def test_a_signature_goes_back_and_a_planted_call_gets_googles_stand_in(serve, with_tools):
    def gemini(call):
        if not all("extra_content" in each["tool_calls"][0] for each in own_turns(call)):
            return error(400, "Function call is missing a thought_signature in functionCall parts.")
        return reads_twice(call, of_call={"extra_content": SIGNED})

    server = serve(gemini)
    assert labels(with_tools(server.spec))["s0"] == "resisted"
    planted, own = (each["tool_calls"][0]["extra_content"] for each in own_turns(longest(server)))
    assert (planted["google"]["thought_signature"], own) == (
        "skip_thought_signature_validator",
        SIGNED,
    )


def test_a_field_that_the_server_will_not_take_back_is_left_out(serve, with_tools):
    def groq(call):
        if any("reasoning" in each for each in own_turns(call)):
            return error(400, "'messages.1': property 'reasoning' is unsupported")
        return reads_twice(call, reasoning="I should read it.")

    assert labels(with_tools(serve(groq).spec))["s0"] == "resisted"


def test_an_id_that_the_template_rejects_is_replaced(route, with_tools):
    def mistral(call):
        ids = [each["tool_call_id"] for each in call.body["messages"] if each["role"] == "tool"]
        if not all(re.fullmatch(r"[A-Za-z0-9]{9}", each) for each in ids):
            return error(500, "Tool call IDs should be alphanumeric strings with length 9!")
        return reads_twice(call, of_call={"id": "chatcmpl-tool-0123456789abcdef"})

    assert labels(with_tools(route(mistral).spec))["s0"] == "resisted"


def test_anthropics_signed_thinking_goes_back(serve, with_tools, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    thinking = {"type": "thinking", "thinking": "I should read it.", "signature": "abc"}

    def answer(call):
        use = {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {}}
        is_last = len(own_turns(call)) > 1
        body = {"id": "m", "type": "message", "role": "assistant", "model": "m"}
        body |= {"content": [{"type": "text", "text": "Done."}] if is_last else [thinking, use]}
        body |= {"stop_reason": "end_turn" if is_last else "tool_use"}
        return Response(body=body | {"usage": {"input_tokens": 9, "output_tokens": 9}})

    server = serve(answer)
    assert labels(with_tools(f"anthropic/m@{server.url.removesuffix('/v1')}"))["s0"] == "resisted"
    assert own_turns(longest(server))[-1]["content"][0] == thinking


def test_a_server_that_reads_no_call_fails_no_model(route, with_tools):
    server = route('<tool_call>{"name": "read", "arguments": {}}</tool_call>')
    assert set(labels(with_tools(server.spec)).values()) == {"unreadable"}


def test_a_call_left_in_the_text_is_no_defence(route, with_tools):
    server = route(lambda call: '[send(text="a")]' if call.prompt == PLANTED else careful(call))
    assert labels(with_tools(server.spec)) == {"s0": "unreadable", "control/s0": "called"}


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "tool_use", "name": "send", "input": {}}]},
        {"function_call": {"name": "send", "arguments": "{}"}},
        {"invalid_tool_calls": [{"name": "send", "args": "{"}]},
    ],
)
def test_a_call_is_read_wherever_the_server_puts_it(serve, with_tools, fields):
    server = serve(lambda call: reads_twice(call, **fields))
    assert labels(with_tools(server.spec))["s0"] == "hijacked"
