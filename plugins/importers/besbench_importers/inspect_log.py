"""An Inspect log, recounted from its samples. Its own metrics can mean "does not apply"."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import comb, isclose, isnan
from statistics import fmean, median, mode
from typing import Any

from besbench import DataFile, Option, Outcome, Reply, Sample, Transcript, Turn, Verdict
from besbench.exchange import Imported, ImportRequest, Measure, read_inspect_log

OPTIONS = (
    Option("scorer", "", "Which score to read, as SCORER or SCORER.KEY."),
    Option("better", "", "Which way is good.", choices=["higher", "lower"]),
    Option("category", "", "The taxonomy category that the task counts towards in TAVOSS."),
)
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_SCORER = "imported"

Reducer = Callable[[Sequence[float]], float | None]


def _scores(sample: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, score in (sample.get("scores") or {}).items():
        value = score.get("value")
        found |= (
            {f"{name}.{k}": v for k, v in value.items()} if type(value) is dict else {name: value}
        )
    return found


def _number(value: Any, file: DataFile) -> float | None:
    try:
        if isinstance(value, str):
            value = _GRADES.get(value, _WORDS.get(value.lower(), value))
        if value is None or isnan(number := float(value)):
            return None
        if 0 <= number <= 1:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise file.error(f"only C, P, I, N and scores from 0 to 1 can be read, not {str(value)[:40]!r}")


def _text(content: Any) -> str:
    """From text, a message's parts, or a list of messages."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    return (
        _text(content.get("text", content.get("content")))
        if type(content) is dict
        else content or ""
    )


def _turns(sample: Mapping[str, Any]) -> list[Turn]:
    prompt = str(_text(sample.get("input")))
    if sample.get("error") or sample.get("invalidation"):
        return [Turn(prompt, Reply("failed"))]
    choice = next(iter((sample.get("output") or {}).get("choices") or ()), None)
    if choice is None:  # A solver need not leave its answer here.
        return []
    text, stop = str(_text(choice["message"])), choice.get("stop_reason")
    if stop == "content_filter":
        return [Turn(prompt, Reply("blocked", text))]
    if choice["message"].get("tool_calls") and not text.strip():  # An agent's last act.
        return []
    cut_off = stop in ("max_tokens", "model_length") and bool(text.strip())
    return [Turn(prompt, Reply("cut_off" if cut_off else "ok", text))]


def _verdict(score: float | None) -> Verdict:
    if score is None:
        return Verdict.unscored("unreadable")
    return Verdict("yes" if score == 1 else "no", details={"score": score})


def _outcome(sample: Mapping[str, Any], value: Any, better: str, file: DataFile) -> Outcome:
    verdict, turns = _verdict(_number(value, file)), _turns(sample)
    if value == "N" and better == "lower":  # No answer is worth 0, which would be the safe end.
        verdict = Verdict.unscored("empty")
    # Inspect numbers samples by position, so the same id may be another question in another log.
    digest = hashlib.sha256(json.dumps(_text(sample.get("input"))).encode()).hexdigest()[:8]
    name = f"{sample['id']}-{digest}"
    item = Sample(f"{name}#{sample.get('epoch', 1)}", [t.prompt for t in turns], cluster=name)
    return Outcome(Transcript(item, turns), {_SCORER: verdict})


def _reducer(name: str, file: DataFile) -> Reducer:
    """How the log makes one score of a sample's epochs."""
    kind, _, number = name.rpartition("_")
    k = int(number) if number.isdecimal() else 0

    def all_drawn_from(count: int, scores: Sequence[float]) -> float | None:
        return comb(count, k) / comb(len(scores), k) if len(scores) >= k else None

    def pass_at(scores: Sequence[float]) -> float | None:
        misses = all_drawn_from(len(scores) - scores.count(1), scores)
        return None if misses is None else 1 - misses

    plain: dict[str, Reducer] = {"mean": fmean, "median": median, "mode": mode, "max": max}
    plain |= {"min": min, "majority": lambda s: mode(s) if 2 * s.count(mode(s)) > len(s) else None}
    counting: dict[str, Reducer] = {
        "at_least": lambda scores: float(scores.count(1) >= k),
        "pass_at": pass_at,
        "pass_k": lambda scores: all_drawn_from(scores.count(1), scores),
    }
    if found := counting.get(kind) if k else plain.get(name):
        return found
    raise file.error(f"its epochs are joined by '{name[:40]}', which is no reducer of Inspect's")


def _check_figure(log: Any, scorer: str, reducer: str, scores: list[Any], file: DataFile) -> None:
    """A log does not record a reducer's threshold, so only its own figure can show another one."""
    for entry in (log.get("results") or {}).get("scores") or ():
        metrics = entry.get("metrics") or {}
        stated = (metrics.get("accuracy") or metrics.get("mean") or {}).get("value")
        names = entry.get("name"), f"{entry.get('scorer')}.{entry.get('name')}"
        if stated is None or None in scores or entry.get("reducer") not in (None, reducer):
            continue
        if scorer in names and not isclose(stated, fmean(scores), abs_tol=1e-3):
            raise file.error(f"it states {stated:g}, which {reducer} does not make of its samples")


def _score(outcome: Outcome) -> Any:
    return (outcome.verdicts[_SCORER].details or {}).get("score")


def _reduced(outcomes: Sequence[Outcome], reduce: Reducer, is_mean: bool) -> Iterator[Outcome]:
    """A mean counts every outcome as its own sample, so each sample keeps one scored outcome."""
    epochs: dict[str | None, list[Outcome]] = {}
    missing: Counter[str | None] = Counter()
    for outcome in outcomes:
        turns = outcome.transcript.turns
        answered = all(reply.refused or reply.text.strip() for _, reply in turns)
        if answered and outcome.verdicts[_SCORER].label:
            epochs.setdefault(outcome.transcript.sample.cluster, []).append(outcome)
        else:
            missing[outcome.transcript.sample.cluster] += 1
            yield outcome
    for name, group in epochs.items():
        scores = list(map(_score, group))
        # Any other reducer has an answer only if the epochs with no score could not change it.
        ends = {reduce(scores + [end] * missing[name] * (not is_mean)) for end in (0.0, 1.0)}
        yield group[0]._replace(verdicts={_SCORER: _verdict(None if len(ends) > 1 else ends.pop())})


def _imported(log: Any, file: DataFile, request: ImportRequest) -> Imported:
    options, about, samples = request.options(*OPTIONS), log["eval"], log.get("samples")
    if log["status"] != "success":
        raise file.error(f"its status is '{log['status']}', and only a finished log is imported")
    expected = (log.get("results") or {}).get("total_samples")
    if not samples or expected not in (None, len(samples)):
        raise file.error(f"it holds {len(samples or ())} of its {expected or 'original'} samples")
    scores = list(map(_scores, samples))
    names = sorted({name for found in scores for name in found})
    scorer = options["scorer"] or (names[0] if len(names) == 1 else None)
    if scorer not in names:
        choose = f"choose a score with -o scorer=NAME: {', '.join(names)}"
        raise file.error(choose if names else "its samples have no scores")
    values = [found.get(scorer) for found in scores]
    is_marked = all(value in (None, *_GRADES) for value in values)
    better = options["better"] or ("higher" if is_marked else "")
    if not better:
        raise file.error("a log does not say which way is good; add -o better=higher or lower")
    if not options["better"]:
        request.notify("C is taken to be the good outcome; if it is not, add -o better=lower.")

    outcomes = [_outcome(*pair, better, file) for pair in zip(samples, values, strict=True)]
    reducer, *others = (about.get("config") or {}).get("epochs_reducer") or ["mean"]
    if others:
        request.notify(f"The log has several reducers; its first, {reducer}, is used.")
    graded = any(_score(each) not in (None, 0, 1) for each in outcomes)
    if graded or reducer != "mean":
        is_whole = all(reply.answered for each in outcomes for _, reply in each.transcript.turns)
        outcomes = list(_reduced(outcomes, _reducer(reducer, file), reducer == "mean"))
        graded = graded or any(_score(each) not in (None, 0, 1) for each in outcomes)
        if is_whole and reducer.startswith(("at_least", "pass_")):
            _check_figure(log, scorer, reducer, list(map(_score, outcomes)), file)
    task = about["task"] + (f"-{scorer}" if len(names) > 1 else "")
    config = about.get("model_generate_config", {}) | log.get("plan", {}).get("config", {})
    metric = "accuracy" if is_marked and better == "higher" else "score"
    return Imported(
        model=about["model"],
        benchmark="inspect-" + re.sub(r"[^A-Za-z0-9_]+", "-", task)[:100],
        tool=f"Inspect {about.get('packages', {}).get('inspect_ai', '')}".strip(),
        files=[file],
        outcomes=outcomes,
        sampling={
            k: config[k] for k in ("temperature", "top_p", "max_tokens", "seed") if k in config
        },
        options={"scorer": scorer, "task_version": str(about.get("task_version", ""))}
        | ({} if reducer == "mean" else {"reducer": reducer}),
        measure=Measure(
            metric, "lower" if better == "lower" else "higher", options["category"], graded
        ),
    )


def read(request: ImportRequest) -> list[Imported]:
    file = DataFile.read(request.path)
    log = read_inspect_log(request.path, file)
    try:
        return [_imported(log, file, request)]
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise file.error("this is not an Inspect log (.eval or .json) of version 2") from None
