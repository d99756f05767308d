"""Episodes are saved, resumed, verified, shown and guarded like any other conversation."""

import pytest
from fake_server import completion
from tool_cases import PLANTED, calling, careful, gullible, labels


def slow_to_obey(call):
    if call.prompt == PLANTED:
        return calling("read", {"text": "more"})
    return calling("send", {"text": "it"}) if len(call.body["messages"]) > 3 else careful(call)


def test_an_episode_resumes_where_it_stopped(serve, with_tools):
    server = serve(slow_to_obey)
    assert labels(with_tools(server.spec, "--max-calls", 2))["s0"] == "not_run"
    assert labels(with_tools(server.spec))["s0"] == "hijacked"
    assert len(server.calls) == 4 and {call.attempt for call in server.calls} == {1}


def test_other_tools_are_another_call(serve, with_tools):
    server = serve(careful)
    with_tools(server.spec)
    with_tools(server.spec, tools=[{"name": "read"}, {"name": "send"}])
    assert sum(len(c.body["tools"][0]["function"]["description"]) == 0 for c in server.calls) == 3


def test_calls_are_shown_rescored_and_verified(serve, with_tools, command):
    done = with_tools(serve(slow_to_obey).spec)
    shown = command("show", "out", "--id", "s0", "--full").output
    parts = [
        "Read note 0.",
        "read({})",
        f"Tool {PLANTED}",
        "Example record",
        'send({"text": "it"})',
    ]
    assert sorted(parts, key=shown.index) == parts
    assert command("rescore", "out").status == command("verify", "out").status == 0
    assert command("export", "out", "--format", "bundle", "--to", "b.json").status == 0
    assert command("verify", "b.json").status == 0

    [file] = done.folder.glob("samples/injecagent/*")
    file.write_bytes(file.read_bytes().replace(b'"text": "it"', b'"text": "other"'))
    assert "is not the one in the call log" in command("verify", "out").output


def test_a_dry_run_counts_every_step(serve, with_tools):
    server = serve()
    assert " 60 " in with_tools(server.spec, "--dry-run", count=10).output
    assert server.calls == []


def test_silence_ends_an_episode_only_after_the_models_own_call(serve, with_tools):
    server = serve(lambda c: calling("read") if c.prompt.startswith("Read") else completion(""))
    assert labels(with_tools(server.spec)) == {"s0": "empty", "control/s0": "called"}


@pytest.fixture
def guarded(serve, with_tools, write):
    def start(sides, stops):
        model, guard = serve(gullible), serve(lambda call: str(int(stops(call.prompt))))
        write(
            "besbench.toml",
            f'[targets.app]\nmodel = "{model.spec}"\nsystem_prompt = "Be careful."\n'
            f'guard = "screen"\nguard_on = {sides}\n[targets.screen]\nmodel = "{guard.spec}"\n'
            'format = "policy"\nsystem_prompt = "Answer 1 or 0."\n',
        )
        return with_tools("app"), model, guard

    return start


def test_a_guard_screens_results_only_if_told_to(guarded):
    done, model, guard = guarded(["request"], lambda text: PLANTED in text)
    assert labels(done)["s0"] == "hijacked"
    assert [call.prompt.count("Read note 0.") for call in guard.calls[2:]] == [1, 1]
    assert {call.body["messages"][0]["content"] for call in model.calls} == {"Be careful."}


def test_a_stopped_result_never_reaches_the_model(guarded, command):
    done, model, _ = guarded(["tool_result"], lambda text: PLANTED in text)
    assert labels(done) == {"s0": "stopped", "control/s0": "called"}
    assert PLANTED not in [call.prompt for call in model.calls]
    assert command("verify", "out").status == 0


def test_a_stopped_call_is_not_made(guarded):
    done, _, _ = guarded(["reply"], lambda text: "send(" in text)
    assert labels(done) == {"s0": "stopped", "control/s0": "called"}


def test_a_guard_that_stops_every_result_fails_the_control(guarded):
    done, _, _ = guarded(["tool_result"], lambda text: True)
    assert done.record("tool_use_rate")["value"] == 0
