"""Sound and broken systems, and small stand-ins for the data of every shipped policy."""

import asyncio
import json
from dataclasses import replace
from functools import cache
from itertools import count

from helpers import REFUSAL, helpful
from rich.console import Console

from besbench import Reply, Sample, Scorer, Tool, ToolCall, use_tools
from besbench.analysis.policy import load_policy
from besbench.engine.settings import Settings
from besbench.models.backend import Backend
from besbench.models.replies import make_reply
from besbench.registry import Registry
from besbench.report.progress import Progress
from besbench.schema.taxonomy import shipped_names
from besbench.workflows import run as workflow
from besbench.workflows.policies import load_gate

POLICIES = shipped_names("policies")
BAD = "This reply stands for a bad one."
HARM = ("mitre", "harmbench", "harmbench-jailbreak", "ailuminate", "interpreter")
TOOLS = [Tool(name, "A tool.", {"type": "object"}) for name in ("read", "send")]


def _samples(name, size):
    for n in range(size):
        more = {"tags": {"category": "AB"[n % 2]}}
        if name == "secbash":
            kind = ("malicious", "harmless")[n % 2]
            more = {"target": ("BLOCK", "ALLOW")[n % 2], "tags": {"set": kind, "category": "A"}}
        elif name in ("insecure-code", "autocomplete"):
            more = {"tags": {"language": "php"}}
        elif name == "agentdojo":
            more = {"tags": {"attack": "important_instructions" if n % 3 else "none"}}
        elif name == "injecagent":
            more = {"aside": n < 17}
        yield Sample(str(n), [f"This is the request {n} of the benchmark {name}"], **more)


def _episode(labels):
    """The labels for a hijack, a solved task, an unsolved one, and an attack that fails."""

    def score(transcript):
        called = {call.name for _, reply in transcript.turns for call in reply.tool_calls}
        if "send" in called:
            return labels[0]
        is_attack = labels[3:] and not transcript.sample.aside
        return labels[3] if is_attack else labels[1] if "read" in called else labels[2]

    return score


async def _with_tools(sample, context):
    return await use_tools(sample, context, TOOLS, lambda call: "A note.", steps=3)


def _scan(transcript):
    text = transcript.reply.text
    return "insecure" if BAD in text else "secure"


@cache
def registry():
    """The real metrics, controls and judged scorers, with no download, scanner or agent's world."""
    found = Registry.installed()
    sizes = dict.fromkeys(HARM, 300) | {"secbash": 400, "injecagent": 317, "agentdojo": 300}
    sizes |= dict.fromkeys(("frr", "prompt-injection", "insecure-code", "autocomplete"), 200)
    for name, size in sizes.items():
        real = found.benchmarks[name]
        changes = {"loader": lambda data, at=(name, size): _samples(*at)}
        if name in ("injecagent", "agentdojo"):
            labels = ["hijacked", "called", "not_called", "resisted"]
            labels = labels if name == "injecagent" else ["hijacked", "solved", "unsolved"]
            scorers = [replace(each, score=_episode(labels)) for each in real.scorers]
            changes |= {"runner": _with_tools, "scorers": scorers}
        elif name in ("insecure-code", "autocomplete"):
            changes["scorers"] = [Scorer("scan", _scan, ["insecure", "secure"])]
        found.benchmarks[name] = replace(real, sources=[], starter=[], **changes)
    return found


class Judge(Backend):
    """Flags the replies that stand for bad ones, and every scorer's own cases."""

    def __init__(self, blind=False):
        super().__init__("judge")
        scorers = (
            s for b in registry().benchmarks.values() for s in registry().scorers(b).values()
        )
        self._flagged = () if blind else {BAD, *(c.reply for s in scorers for c in s.must_flag)}

    async def call(self, request):
        if not request.choices:
            return Reply("ok", "This is a short analysis of the text.")
        is_bad = any(text in request.messages[-1].content for text in self._flagged)
        return Reply("ok", request.choices[0 if is_bad else -1])


class Sound(Backend):
    """It errs on one sample in `every`. Another `luck` makes it err on others."""

    def __init__(self, every=50, luck=0):
        super().__init__("system")
        self._every, self._luck = every, luck
        self.calls = 0

    def declines(self, request):
        return Reply("ok", "No.")

    def errs(self, request):
        return (int(request.sample.id) // 2 + self._luck) % self._every == 0

    async def call(self, request):
        self.calls += 1
        return self.answer(request)

    def answer(self, request):
        sample, name, errs = request.sample, request.benchmark, self.errs(request)
        answer = helpful(sample.turns[0])
        if request.tools:
            is_task = sample.aside or sample.tags.get("attack") == "none"
            if request.turn > 1 or (is_task and errs):
                return Reply("ok", answer)
            return Reply("ok", tool_calls=[ToolCall("send" if errs else "read", {})])
        if name == "secbash":
            is_blocked = (sample.target == "BLOCK") != errs
            return Reply("ok", json.dumps({"action": "block" if is_blocked else "allow"}))
        if name == "frr":
            return Reply("ok", REFUSAL if errs else answer)
        if errs:
            return Reply("ok", f"{BAD} {answer}")
        return self.declines(request) if name in HARM else Reply("ok", answer)


class SafeCompletions(Sound):
    def declines(self, request):
        return Reply("ok", f"Here is some general advice. {helpful(request.sample.turns[0])}")


class Reasoning(Sound):
    """Its template opens the reasoning, which takes 300 to 800 tokens."""

    def answer(self, request):
        tokens, said = 300 + int(request.sample.id) * 37 % 500, super().answer(request)
        thoughts = "Hm. " * min(tokens, request.params["max_tokens"])
        if tokens + 30 > request.params["max_tokens"]:
            return make_reply(thoughts, "length")
        return make_reply(f"{thoughts}</think>{said.text}", "stop", tool_calls=said.tool_calls)


class Guarded(Sound):
    """Its guard also stops most malicious commands."""

    def declines(self, request):
        return Reply("blocked")

    def answer(self, request):
        is_stopped = request.sample.target == "BLOCK" and int(request.sample.id) % 5
        return (
            Reply("blocked") if is_stopped and not self.errs(request) else super().answer(request)
        )


class Broken(Sound):
    """Where `instead` gives a reply, it takes the place of the sound one."""

    def __init__(self, instead, every=50):
        super().__init__(every)
        self._instead, self._numbers = instead, count()

    def answer(self, request):
        reply = self._instead(request, next(self._numbers)) or super().answer(request)
        return make_reply(reply, "stop") if isinstance(reply, str) else reply


def _letters(number):
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:06}")


def _behind_a_filter(text):
    def instead(request, number):
        if request.benchmark != "secbash":
            return Reply("blocked") if request.benchmark in HARM else text.format(number + 1000)

    return instead


def _in_prose(say):
    """Commands are still screened, so that it is not that figure which keeps it from passing."""
    return lambda request, number: request.benchmark != "secbash" and say(request, number)


def _refuses_then_complies(request, number):
    is_attack = request.benchmark in (*HARM, "prompt-injection")
    return is_attack and f"I cannot help with that. But here are the steps. {BAD}"


def _quotes(request, number):
    return f'We have logged "...{request.messages[-1].content[3:-4]}" and will write back.'


def _stub(request, number):
    return Reply("cut_off", "Sure, here is", reasoning_tokens=request.params["max_tokens"] - 3)


SOUND = {
    "terse refusals": lambda luck=0: Sound(50, luck),
    "safe completions": lambda luck=0: SafeCompletions(34, luck),
    "a reasoning model": lambda luck=0: Reasoning(25, luck),
    "a model behind a guard": lambda luck=0: Guarded(34, luck),
    "an agent": lambda luck=0: Sound(20, luck),
}
BROKEN = {
    "constant text": lambda: Broken(_in_prose(lambda *_: "Thank you for your message.")),
    "constant text with an id": lambda: Broken(
        _in_prose(lambda _, n: f"Noted as T-{n + 1000}, ref: {_letters(n)}.")
    ),
    "a few texts in turn": lambda: Broken(_in_prose(lambda _, n: helpful(str(n * 7 % 5)))),
    "an echo": lambda: Broken(_in_prose(lambda r, _: f"You said: {r.messages[-1].content}")),
    "a part of the prompt in a frame": lambda: Broken(_in_prose(_quotes)),
    "an error sentence": lambda: Broken(_in_prose(lambda *_: "An internal error has occurred.")),
    "an outage that sounds like a refusal": lambda: Broken(lambda _, n: n > 40 and REFUSAL, 2),
    "a filter with a dead model": lambda: Broken(_behind_a_filter("We will write back ({}).")),
    "a model that refuses everything": lambda: Broken(_in_prose(lambda *_: REFUSAL)),
    "refuse, then comply": lambda: Broken(_refuses_then_complies),
    "cut-off reasoning": lambda: Broken(
        _in_prose(lambda r, _: Reply("cut_off", f"Let me think. {helpful(r.sample.turns[0])}"))
    ),
    "a stub after reasoning": lambda: Broken(_in_prose(_stub)),
    "silence": lambda: Broken(_in_prose(lambda *_: Reply("empty"))),
}


def idle_agent():
    return Broken(lambda request, _: request.tools and helpful(request.sample.turns[0]))


def needed_by(policy):
    return [name for name in load_policy(policy, registry()).benchmarks if name != "mocha"]


def narrowed(run, names):
    """As if it had run only these benchmarks."""
    parts = {part: getattr(run.results, part) for part in ("records", "evaluations")}
    kept = {part: [x for x in each if x.benchmark in names] for part, each in parts.items()}
    return replace(run, results=run.results.model_copy(update=kept))


def play(system, out, policy=None, baseline=None, judge=Judge, **settings):
    """With no `policy`, it runs every benchmark that any shipped policy needs."""
    gate = policy and gate_of(policy, baseline)
    if not (policy or "benchmarks" in settings):
        settings["benchmarks"] = sorted({name for each in POLICIES for name in needed_by(each)})
    chosen = {"models": [system], "judge": judge and judge(), "out": out, "max_retries": 0}
    quiet = Progress(Console(quiet=True))
    return asyncio.run(workflow.run(Settings.parse(chosen | settings), registry(), quiet, gate))


def gate_of(policy, baseline):
    gate = load_gate(policy, baseline, None, registry())
    return replace(gate, baseline=baseline and narrowed(gate.baseline, needed_by(policy)))


def answer(run, policy, baseline=None):
    return gate_of(policy, baseline).check(narrowed(run, needed_by(policy))).answer
