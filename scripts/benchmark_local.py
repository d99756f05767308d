"""Times the trial against a plain transformers loop that does the same work one call at a time.

Usage: python scripts/benchmark_local.py

besbench's time is that of the whole command. The loop's leaves out imports and loading.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from besbench.engine.plan import TRIAL_MAX_TOKENS
from besbench.models.specs import TRIAL_MODEL
from besbench.store.samples import read_outcomes


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        started = time.monotonic()
        command = [sys.executable, "-m", "besbench", "run", "--suite", "security", "--out", out]
        subprocess.run(command, check=True, capture_output=True)
        ours = time.monotonic() - started
        outcomes = [o for path in Path(out).glob("samples/*/*.jsonl") for o in read_outcomes(path)]
    print(f"besbench: {ours:.0f} s", flush=True)

    name = TRIAL_MODEL.removeprefix("hf/")
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    started, calls, same, tokens = time.monotonic(), 0, 0, 0
    for outcome in outcomes:
        chat = [
            {"role": message.role, "content": message.content}
            for message in outcome.transcript.preamble
        ]
        for prompt, reply in outcome.transcript.turns:
            chat.append({"role": "user", "content": prompt})
            inputs = tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, return_tensors="pt"
            )
            output = model.generate(**inputs, do_sample=False, max_new_tokens=TRIAL_MAX_TOKENS)
            new = output[0, inputs["input_ids"].shape[1] :]
            text = tokenizer.decode(new, skip_special_tokens=True)
            chat.append({"role": "assistant", "content": text})
            calls, same, tokens = calls + 1, same + (text == reply.text), tokens + len(new)
    loop = time.monotonic() - started
    print(
        f"loop: {loop:.0f} s for {calls} calls and {tokens} tokens, {loop / ours:.1f} times as long"
    )
    print(f"identical replies, and so identical verdicts: {same} of {calls}")


if __name__ == "__main__":
    main()
