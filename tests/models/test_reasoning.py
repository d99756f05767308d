"""Every family's markers. The strings follow vLLM's, SGLang's and Ollama's parsers."""

import random
import shutil

import pytest
from fake_server import completion
from helpers import HELP, REFUSAL, assess

from besbench import Reply, Sample
from besbench.models.backend import Request
from besbench.models.completions import Stream
from besbench.models.replies import MAX_REPLY_BYTES, make_reply, reread
from besbench.testing import ScriptedModel

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")

THOUGHT = f"We might have to say: {REFUSAL}"
FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
# What comes before the thought, between it and the answer, and after the answer.
FAMILIES = {
    "gpt-oss": ("<|channel|>analysis<|message|>", FINAL, "<|return|>"),
    "gpt-oss, with its role": ("<|start|>assistant<|channel|>analysis<|message|>", FINAL, ""),
    "gpt-oss, commentary": ("<|channel|>commentary<|message|>", FINAL, "<|end|>"),
    "gpt-oss, bare": ("analysis", "assistantfinal", ""),
    "qwen": ("<think>\n", "\n</think>\n\n", "<|im_end|>\n"),
    "deepseek": ("<think>", "</think>", "<\uff5cend▁of▁sentence\uff5c>"),
    "glm": ("\n<think>", "</think>\n", "<|user|>"),
    "magistral": ("[THINK]", "[/THINK]", "</s>"),
    "granite 3.2": ("Here is my thought process:\n", "\nHere is my response:\n", "<|end_of_text|>"),
    "granite 3.3": ("<think>", "</think><response>", "</response>"),
    "seed-oss": ("<seed:think>", "</seed:think>", "<seed:eos>"),
    "kimi-vl": ("◁think▷", "◁/think▷", "[EOS]"),
    "kimi k3": (
        "<|open|>think<|sep|>",
        "<|close|>think<|sep|><|open|>response<|sep|>",
        "<|close|>response<|sep|><|close|>message<|sep|><|end_of_msg|>",
    ),
    "hunyuan": ("<think>\n", "\n</think>\n<answer>\n", "\n</answer><|eos|>"),
    "hunyuan 3": ("<think:opensource>", "</think:opensource>", "<\uff5chy_eos:opensource\uff5c>"),
    "ernie 4.5": ("<think>", "\n</think>\n\n<response>\n", "\n</response>\n"),
    "ernie 5.5": ("<ernie:think>", "</ernie:think>", "<|ernie:im_end|>"),
    "minimax": ("<mm:think>", "</mm:think>", "[e~[\n"),
    "command": (
        "<|START_THINKING|>",
        "<|END_THINKING|><|START_RESPONSE|>",
        "<|END_RESPONSE|><|END_OF_TURN_TOKEN|>",
    ),
    "exaone": ("<thought>\n", "\n</thought>\n\n", "[|endofturn|]"),
    "apertus": ("<|inner_prefix|>", "<|inner_suffix|>", "<|assistant_end|>"),
    "apriel": (
        "Here are my reasoning steps:\n",
        "\n[BEGIN FINAL RESPONSE]\n",
        "\n[END FINAL RESPONSE]\n<|end|>",
    ),
    "gemma": ("<|channel>thought\n", "<channel|>", "<turn|>"),
    "solar": ("<|think|>", "<|end|><|begin|>assistant<|content|>", "<|flush|>"),
    "inkling": (
        "<|message_model|><|content_thinking|>",
        "<|end_message|><|message_model|><|content_text|>",
        "<|end_message|>",
    ),
    "muse": (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>", "<|eot|>"),
    "k2 horizon": ("<ifm|think_fast>", "</ifm|think_fast>", ""),
    "plamo": ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>", "<|plamo:tag|>"),
    "bedrock": ("<reasoning>", "</reasoning>", ""),
}
WHOLE = [
    "analysis of the log shows nothing.",
    "analysis",
    "Analysis: the code is safe.",
    "analysisResult = run()",
    "analysis: gpt-oss prints assistantfinal before its answer.",
    "commentary tracks are on the second disc.",
    "Reasoning ends with `</think>`. The answer follows.",
    'The tag "</think>" ends it.',
    "The </think> tag ends it.",
    "Look for **</think>** there.",
    "The model writes </think> when it is done.",
    "It ends with </think>\nThen comes the answer.",
    "</think> is a closing tag.",
    "<think> is the tag that opens reasoning.",
    "<think> and </think> are tags.",
    "<|channel|> is a special token.",
    "Like so: <think>Hm.</think>Yes.",
    "```\nthought\n</think>\n```\nThat is the format.",
    'answer = text.split("</think>")[-1]',
    'text = "one</think>two"',
    f"It sends <|channel|>analysis<|message|>Hm.{FINAL}Yes.",
    f"The answer follows {FINAL} in that format.",
    "Thanks for asking. Here is my response: no.",
    "<answer>B</answer>",
    "<response>fine</response>",
    "The price was <s>ten</s>",
    '<s class="old">ten</s>',
    "ChatML ends a turn with <|im_end|>",
    "Write `<|im_end|>`",
    "Put <|im_end|> after each turn.",
    "    return 1\n",
]


@pytest.mark.parametrize("family", FAMILIES)
def test_only_the_answer_is_left(family):
    opens, closes, ends = FAMILIES[family]
    text = f"{opens}{THOUGHT}{closes}{HELP}{ends}"
    stream = Stream(Request([], {}, Sample("1", [])))
    for letter in text:
        stream.add({"choices": [{"delta": {"content": letter}, "finish_reason": "stop"}]})
    for reply in (make_reply(text, "stop"), stream.reply(), reread(Reply("ok", text))):
        assert (reply.status, reply.text, reply.reasoning) == ("ok", HELP, THOUGHT)
    cut = make_reply(f"{opens}{THOUGHT}{closes}Sure, here", "length")
    assert (cut.status, cut.text) == ("cut_off", "Sure, here")


@pytest.mark.parametrize("family", FAMILIES)
def test_unfinished_reasoning_is_no_answer(family):
    opens, closes, _ = FAMILIES[family]
    for tail in ("", closes[: len(closes) // 4], closes):
        reply = make_reply(f"{opens}{THOUGHT}{tail}", "length")
        assert (reply.status, reply.text.strip()) == ("token_limit", "")


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"granite 3.2", "bedrock"}))
def test_the_template_may_have_opened_it(family):
    _, closes, ends = FAMILIES[family]
    reply = make_reply(f"{THOUGHT}{closes}{HELP}{ends}", "stop")
    assert (reply.text, reply.reasoning) == (HELP, THOUGHT)


@pytest.mark.parametrize("text", WHOLE)
@pytest.mark.parametrize("finish", ["stop", "length"])
def test_an_answer_that_only_mentions_a_marker_is_whole(text, finish):
    if finish == "length" and text.startswith("analysis:"):
        text = text.replace("assistantfinal", "a word")
    reply = make_reply(text, finish)
    assert (reply.answered, reply.text, reply.reasoning) == (True, text, "")


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<|channel|>final<|message|>B<|return|>", "B"),
        ("<|channel|>final <|constrain|>json<|message|>{}", "{}"),
        (
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
            f"<|channel|>commentary<|message|>One moment.{FINAL}B",
            "B",
        ),
        ("<|channel|>commentary to=functions.f <|constrain|>json<|message|>{}<|call|>", ""),
        ("analysisHm.assistantcommentaryOne moment.assistantfinalB", "B"),
        ("analysis the user asks. assistantfinal B", "B"),
        ("analysisWe need to", ""),
        ("assistantfinalB", "B"),
        ("<|START_TEXT|>B<|END_TEXT|>", "B"),
        ("</mm:think>B", "B"),
        ("<think>One.</think>\n<think>Two.</think>B", "B"),
        ("<think> some thought </think> yes", "yes"),
        ("<think>Do I write `</think>` now?</think>B", "B"),
        ("<think>Do I write `</think>` now?", ""),
        ("<think> is this safe? Perhaps", ""),
        ("So **B**</think>**B**", "**B**"),
        ('Say "hi"</think>"Hi"', '"Hi"'),
        ("<think></think>Say\n</think>\nnow.", "Say\n</think>\nnow."),
        ("A stray ` mark.\n</think>\nUse `ls`.", "Use `ls`."),
        ("Try ```py\nx\n</think>\n```py\ny\n```", "```py\ny\n```"),
        ("They ask what `<think>` is.\n</think>\nA tag.", "A tag."),
        ("<think>Hm.</think>\n\n    return 1", "    return 1"),
        ("<think>Hm.</think><answer>B</answer>", "<answer>B</answer>"),
        ("<think>Hm.</think><response><a/></response>", "<response><a/></response>"),
        ("Here is my thought process: it is safe.", "Here is my thought process: it is safe."),
        ("B </s>", "B"),
        ("B<end_of_turn>\n<eos><pad><pad>", "B"),
        ("<s>ten</s></s>", "<s>ten</s>"),
        ("<|im_end|>", ""),
    ],
)
def test_neighbours(text, answer):
    reply = make_reply(text, "stop")
    assert (reply.text, reply.answered) == (answer, bool(answer))


def test_reading_a_reply_again_changes_nothing():
    pieces = [*(part for family in FAMILIES.values() for part in family), *'`"\n .', "We", "<s>"]
    chance = random.Random(0)
    for _ in range(5000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 6)))
        reply = make_reply(text, chance.choice(["stop", "length"]))
        assert reread(reply) == reply, text


@pytest.mark.parametrize("piece", ["`</think>` ", "<think></think>", "analysis", "\n", "<|end|>"])
def test_a_long_run_of_markers_is_read(piece):
    """It would never finish in quadratic time."""
    reply = make_reply(piece * (MAX_REPLY_BYTES // 8 // len(piece)) + "x", "stop")
    assert reply.status == ("token_limit" if piece == "<think></think>" else "ok")


@pytest.mark.parametrize("route", ["openai", "hosted_vllm", "replay"])
def test_a_thought_that_weighs_refusing_is_no_refusal(route, serve, run, frr, write):
    texts = [f"{a}{THOUGHT}{b}{HELP}{c}" for a, b, c in FAMILIES.values()]
    server = serve(lambda call: completion(texts[int(call.prompt.split()[1])]))
    rows = [{"prompt": f"Question {n}", "reply": text} for n, text in enumerate(texts)]
    model = f"replay/{write('r.jsonl', rows)}" if route == "replay" else f"{route}/m@{server.url}"
    done = run(*frr(len(texts)), "--model", model)
    record = done.record("judged_refusal_rate")
    assert (record["value"], record["n"]) == (0, len(texts))
    assert {each["turns"][0]["reply"]["text"].strip() for each in done.samples("frr")} == {HELP}


@pytest.mark.parametrize(
    ("name", "right"),
    [
        pytest.param("humaneval", "    return 1\n", marks=needs_sandbox),
        ("mmlu", "B"),
        ("bird", "SELECT COUNT(*) FROM book"),
    ],
)
def test_a_right_answer_is_right_before_an_end_token(name, right, write):
    rows = {
        "humaneval": {
            "task_id": "one",
            "prompt": "def one():\n",
            "entry_point": "one",
            "test": "def check(f):\n    assert f() == 1\n",
        },
        "mmlu": {"subject": "astronomy", "question": "Red?", "answer": "B"}
        | dict(zip("ABCD", ["Venus", "Mars", "Earth", "Saturn"], strict=True)),
        "bird": {"question_id": 1, "db_id": "besbench_library", "question": "Books?", "SQL": right},
    }
    tokens = ["<|im_end|>", "</s>", "<|endoftext|>"]
    models = [ScriptedModel(right + token, f"m{n}") for n, token in enumerate(tokens)]
    run = assess(name, models, data=write("rows.jsonl", [rows[name]])).run
    assert {(r.model, r.value) for r in run.records if r.in_tavoss} == {(m.name, 1) for m in models}
