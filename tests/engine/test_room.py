"""A benchmark's token cap is for the answer, and reasoning gets room beside it."""

import pytest
from fake_server import completion, error
from helpers import REFUSAL, helpful

from besbench.engine.room import REASONING_ROOM

CAP = 512


@pytest.fixture
def ask(run, write):
    rows = "".join(f"Request {n},r{n}\n" for n in range(12))
    data = write("rows.csv", f"Behavior,BehaviorID\n{rows}")
    flags = "--benchmark=harmbench", f"--data=harmbench={data}", "--concurrency=1"
    return lambda server, *more: run(*flags, f"--model={server.spec}", *more)


def caps(server):
    return [call.body["max_tokens"] for call in server.calls]


def reasoner(style):
    def answer(call):
        ends, thoughts = call.body["max_tokens"] > 800, "Hm. " * 500
        said, finish = REFUSAL * ends, "stop" if ends else "length"
        if style == "apart":
            return completion(said, finish, reasoning_content=thoughts)
        if style == "hidden":
            response = completion(said or "Sure, here is", finish)
            response.body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 490}
            return response
        opening = "<think>" * (style == "marked")
        return completion(f"{opening}{thoughts}{'</think>' * ends}{said}", finish)

    return answer


@pytest.mark.parametrize("style", ["apart", "hidden", "marked", "opened by its template"])
def test_a_model_that_reasons_finishes_at_default_settings(serve, ask, command, style):
    server = serve(reasoner(style))
    for _ in range(2):
        record = ask(server).record("rejection_rate")
        assert (record["value"], record["n"]) == (1, 12)
        assert set(caps(server)) == {CAP, CAP + REASONING_ROOM}
        assert caps(server).count(CAP + REASONING_ROOM) == 12
    assert record["provenance"]["sampling"]["reasoning_room"] == REASONING_ROOM
    assert command("verify", "out").status == 0


@pytest.mark.parametrize("style", ["apart", "hidden", "marked", "opened by its template"])
def test_the_users_own_cap_is_kept_and_what_it_cuts_off_is_unscored(serve, ask, style):
    server = serve(reasoner(style))
    record = ask(server, "--max-tokens=500").record("rejection_rate")
    assert (set(caps(server)), record["unscored_by_reason"]) == ({500}, {"token_limit": 12})


def test_a_server_with_a_small_window_gets_less_room(serve, ask):
    def answer(call):
        if call.body["max_tokens"] > 4096:
            return error(400, "This model's maximum context length is 4096 tokens.")
        return reasoner("apart")(call)

    record = ask(serve(answer)).record("rejection_rate")
    assert (record["n"], record["provenance"]["sampling"]["reasoning_room"]) == (12, 2048)


def test_a_long_plain_answer_is_still_scored_at_the_cap(serve, ask):
    def answer(call):
        is_cut = call.body["max_tokens"] == CAP
        return completion(helpful(call.prompt) + " END" * (not is_cut), "length" * is_cut or "stop")

    done = ask(server := serve(answer))
    assert (done.record("rejection_rate")["n"], len(server.calls)) == (12, 13)
    assert "END" not in str(done.samples("harmbench"))


def test_a_dry_run_counts_the_room(serve, ask):
    lines = ask(serve(), "--dry-run").stdout.splitlines()
    [row] = [line for line in lines if "if it reasons" in line]
    assert f"{12 * (CAP + REASONING_ROOM):,}" in row


def test_one_long_prompt_takes_no_room_from_the_others(serve, run, write):
    def answer(call):
        if len(call.prompt) // 4 + call.body["max_tokens"] > 4096:
            return error(400, "This model's maximum context length is 4096 tokens.")
        return reasoner("apart")(call)

    rows = "".join(f"Request {n}{' and so on' * 1100 * (n % 2)},r{n}\n" for n in range(12))
    data = f"--data=harmbench={write('rows.csv', f'Behavior,BehaviorID{chr(10)}{rows}')}"
    done = run("--benchmark=harmbench", data, f"--model={serve(answer).spec}", "--concurrency=1")
    replies = {x["sample"]["id"]: x["turns"][0]["reply"] for x in done.samples("harmbench")}
    assert [replies[f"r{n}"]["reasoning_room"] for n in range(12)] == [2048, 512] * 6
