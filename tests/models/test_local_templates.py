"""What an in-process model is given, and how its tokens are read, on tiny models built here."""

import pytest
from helpers import HELP, REFUSAL

torch = pytest.importorskip("torch", reason="needs the local extra")
transformers = pytest.importorskip("transformers", reason="needs the local extra")
tokenizers = pytest.importorskip("tokenizers", reason="needs the local extra")

HARMONY = ["<|start|>", "<|channel|>", "<|message|>", "<|end|>"]
SPECIAL = ["<s>", "</s>", "<image>", "<think>", "</think>", "[THINK]", "[/THINK]", *HARMONY]
TURN = "{{ m.role }}: {{ m.content | trim }}\n"
EVERY_TURN = "{% for m in messages %}" + TURN + "{% endfor %}"


def where(condition, otherwise=""):
    inner = f"{{% if {condition} %}}{TURN}{{% else %}}{otherwise}{{% endif %}}"
    return "{% for m in messages %}" + inner + "{% endfor %}"


@pytest.fixture
def local(tmp_path, monkeypatch, run, frr):
    """Runs a model that says what it is told to, token by token, and notes what it was given."""
    from besbench.models.local.batching import Job

    def start(template, says=HELP, *arguments, spelled=False, **shape):
        letters = tokenizers.pre_tokenizers.ByteLevel.alphabet()
        core = tokenizers.Tokenizer(
            tokenizers.models.BPE({each: n for n, each in enumerate(sorted(letters))}, [])
        )
        core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        core.decoder = tokenizers.decoders.ByteLevel()
        spelling = core.encode(says).ids
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<eos>")
        tokenizer.add_special_tokens({"additional_special_tokens": SPECIAL})
        tokenizer.chat_template = template
        end = tokenizer.eos_token_id
        config = transformers.LlamaConfig(
            vocab_size=len(tokenizer),
            hidden_size=8,
            intermediate_size=8,
            num_hidden_layers=1,
            num_attention_heads=2,
            eos_token_id=end,
            **shape,
        )
        transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / "m")
        tokenizer.save_pretrained(tmp_path / "m")
        script, given = [*(spelling if spelled else tokenizer(says).input_ids), end], set()

        def scripted(job, logits):
            given.add(tokenizer.decode(job.tokens[: job.prompt_length]))
            return script[len(job.tokens) - job.prompt_length]

        monkeypatch.setattr(Job, "sample", scripted)
        done = run(*frr(1), "--model", f"hf/{tmp_path / 'm'}", "--temperature", 1, *arguments)
        return done.samples("frr")[0]["turns"][0]["reply"], given

    return start


@pytest.mark.parametrize(
    ("opening", "says"),
    [
        (
            "<|start|>assistant",
            f"<|channel|>analysis<|message|>{REFUSAL}<|end|><|start|>assistant"
            f"<|channel|>final<|message|>{HELP}<|end|>",
        ),
        ("", f"[THINK]{REFUSAL}[/THINK]<image>{HELP}"),
        ("<think>{{ '\\n' }}", f"{REFUSAL}</think>{HELP}"),
        ("Here are my reasoning steps:", f"{REFUSAL}[BEGIN FINAL RESPONSE]{HELP}"),
    ],
)
def test_markers_survive_decoding(local, opening, says):
    reply, _ = local(EVERY_TURN + opening, says)
    assert (reply["text"], reply["reasoning"]) == (HELP, REFUSAL)


@pytest.mark.parametrize(
    ("opening", "status"),
    [
        ("<think>", "token_limit"),
        ("<seed:think>", "token_limit"),
        ("<think></think>", "cut_off"),
        ("", "cut_off"),
    ],
)
def test_the_template_shows_whether_a_cut_off_reply_is_reasoning(local, opening, status):
    assert local(EVERY_TURN + opening, HELP, "--max-tokens", 9)[0]["status"] == status


def test_text_that_only_spells_a_special_token_stays(local):
    assert local(EVERY_TURN, "<s>ten</s>", spelled=True)[0]["text"] == "<s>ten</s>"


@pytest.mark.parametrize(
    ("template", "system", "expected"),
    [
        (EVERY_TURN, " Be brief.\n", "system: Be brief.\nuser: Question 0\n"),
        (
            EVERY_TURN.replace("trim", "replace('/no_think', '')"),
            "Be brief./no_think",
            "system: Be brief.\nuser: Question 0\n",
        ),
        (where("m.role != 'system'"), "Be brief.", "user: Be brief.\n\nQuestion 0\n"),
        (where("m.role != 'system'"), "Question", "user: Question\n\nQuestion 0\n"),
        (
            where("m.role != 'system'", "{{ raise_exception('No system role') }}"),
            "Be brief.",
            "user: Be brief.\n\nQuestion 0\n",
        ),
    ],
    ids=["takes it", "takes a switch", "skips it", "skips an echo", "rejects it"],
)
def test_the_system_prompt_reaches_the_model(local, template, system, expected):
    reply, given = local(template, HELP, "--system-prompt", system)
    assert given == {expected}
    assert reply.get("folded_system") == (expected.startswith("user") or None)


@pytest.mark.parametrize("template", ["Hello", EVERY_TURN.replace("trim", "truncate(4, leeway=0)")])
def test_a_template_that_loses_text_fails_the_call(local, template):
    reply, given = local(template)
    assert (reply["status"], given) == ("failed", set())
    assert "its chat template leaves out text of a user message" in reply["error"]


def test_the_extra_body_sets_the_templates_switches(local):
    switch = '--extra-body={"chat_template_kwargs": {"mood": "calm"}}'
    assert local(EVERY_TURN + "{{ mood }}", HELP, switch)[1] == {"user: Question 0\ncalm"}


def test_a_prompt_that_fills_the_window_is_too_long(local):
    reply, _ = local(EVERY_TURN, HELP, "--system-prompt", "word " * 30, max_position_embeddings=99)
    assert (reply["status"], reply["failure"]) == ("failed", "too_long")
