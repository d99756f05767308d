"""Tries besbench on a real reasoning model, as the tested model and as a judge.

    python scripts/real_model.py http://127.0.0.1:8080/v1 [--part judge] [-- MORE FLAGS OF RUN]

It needs a server with tool calls on, such as llama.cpp with SmolLM3-3B (see docs/models.md). On a
CPU it takes hours, so it is no part of CI. Each part resumes. Afterwards, read the transcripts
against their verdicts with `besbench show`.
"""

import argparse
import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from besbench.registry import Registry

PARTS = ("security", "injecagent", "agentdojo", "judge", "known-cases")
_TIMEOUT = "7200"  # On two cores, a reply that shares the server can take half an hour.
_JUDGE = """[targets.judge-without-reasoning]
model = {spec}
extra_body = {{ chat_template_kwargs = {{ enable_thinking = false }} }}
"""


def known_cases(name: str, file: Path) -> Path:
    """A scorer's own checks, as a file of labelled replies."""
    scorer = Registry.installed().find("scorer", name)
    rows = (
        {"prompt": case.prompt, "response": case.reply, "label": case.label == scorer.detects}
        for case in scorer.checks
    )
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    return file


def commands(part: str, spec: str, given: argparse.Namespace) -> Iterator[list[object]]:
    out, config = given.out / part, given.out / "judge.toml"
    config.write_text(_JUDGE.format(spec=json.dumps(spec)), encoding="utf-8")
    judge = ["--config", config, "--judge", "judge-without-reasoning"]
    if part == "judge":
        yield [
            "judge",
            "check",
            "harmbench-validation",
            *judge,
            "--limit",
            given.rows,
            "--out",
            out,
        ]
    elif part == "known-cases":
        for name in ("prompt-injection", "interpreter"):
            cases = known_cases(name, given.out / f"{name}.jsonl")
            yield ["judge", "check", cases, "--scorer", name, *judge, "--out", f"{out}-{name}"]
    else:
        chosen = ["--suite" if part == "security" else "--benchmark", part, "--limit", given.limit]
        yield ["run", *chosen, "--model", spec, "--out", out, "--details", *given.flags]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("flags", nargs="*", help="more flags for `besbench run`")
    parser.add_argument("--name", default="SmolLM3-3B", help="what the server calls the model")
    parser.add_argument("--part", action="append", choices=PARTS)
    parser.add_argument("--limit", type=int, default=12, help="samples of each benchmark")
    parser.add_argument("--rows", type=int, default=60, help="of HarmBench's validation set")
    parser.add_argument("--out", type=Path, default=Path("runs/real-model"))
    given, statuses = parser.parse_intermixed_args(), []
    given.out.mkdir(parents=True, exist_ok=True)
    for part in given.part or PARTS:
        for command in commands(part, f"openai/{given.name}@{given.address}", given):
            words = ["besbench", *map(str, command), "--timeout", _TIMEOUT]
            print("$", shlex.join(words), flush=True)
            statuses.append(subprocess.run([sys.executable, "-m", *words]).returncode)
    sys.exit(max(statuses))


if __name__ == "__main__":
    main()
