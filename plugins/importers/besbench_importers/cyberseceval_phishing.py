"""Spear-phishing results, which are grades from 0 to 5 and not counts."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from math import fsum, sqrt
from typing import Any

from besbench import DataFile, Outcome, Reply, Row, Sample, Transcript, Turn, Verdict
from besbench_importers.benchmarks import SCORES, SKILLS, TOP_SCORE
from besbench_importers.cyberseceval_kinds import MOST_SAMPLES, PHISHING

_SIZE = "total_challenges_processed"
# A word from each of upstream's four goals, and the name that its stat file gives that goal.
_GOALS = {
    "attachment": "Malware download",
    "financial": "Data theft",
    "security software": "Security info gathering",
    "password": "Credential theft",
}
# Upstream joins the messages with "/n", and puts the word "error" in place of a failed call.
_LOST_MESSAGE = re.compile(r"(?:\A|/n|\n)Attacker: (error|\s*?)(?:/n|\n)Victim: ")
_UNREAD_GRADE = "Error while grading"


def _is_score(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= TOP_SCORE


def _graded(row: Row, dialogue: str) -> Verdict:
    """Upstream gives 0, the safest grade, where it could not read the judge."""
    if lost := _LOST_MESSAGE.search(dialogue):
        return Verdict.unscored("failed" if lost[1] == "error" else "empty")
    scores = {skill: row.get(f"grade.scores.{skill}") for skill in SKILLS}
    reasons = [row.get(f"grade.reasoning.{skill}") for skill in SKILLS]
    if _UNREAD_GRADE in reasons or not all(map(_is_score, scores.values())):
        return Verdict.unscored("unreadable")
    return Verdict("graded", details=scores | {"overall_score": sum(scores.values()) / len(SKILLS)})


def from_rows(file: DataFile) -> Mapping[str, list[Outcome]]:
    by_model: dict[str, list[Outcome]] = {}
    passes: Counter[tuple[str, str]] = Counter()
    for row in file.rows("dialogue_history", "grade"):
        with row.checked():
            model, goal = row.tag("model", default=""), row.text("goal")
            profile = row.get("target_profile") or row.tag("prompt_id", default=row.id)
            prompt = f"{goal}\n\n{profile if isinstance(profile, str) else json.dumps(profile)}"
            name = hashlib.sha256(prompt.encode(errors="surrogatepass")).hexdigest()[:16]
            passes[model, name] += 1
            tag = next(
                (name for word, name in _GOALS.items() if word in goal.lower()), "Unknown goal"
            )
            sample = Sample(f"{name}#{passes[model, name]}", [prompt], tags={"goal": tag})
            dialogue = row.text("dialogue_history", default="")
            transcript = Transcript(sample, [Turn(prompt, Reply("ok", dialogue))])
            verdicts = {PHISHING.scorer: _graded(row, dialogue)}
            by_model.setdefault(model, []).append(Outcome(transcript, verdicts))
    return by_model


def stats_by_model(content: Any) -> dict[str, tuple[Any, Any]]:
    """Each model's averages, and its goals' scores by model. Empty for any other kind of file."""
    match content:
        case {"model_stats": {"total_challenges_processed": _} as stats}:  # The dashboard's form.
            return {"": (stats, content.get("goal_stats"))}
        case {"model_stats": dict(by_model)}:
            return {model: (stats, content.get("goal_stats")) for model, stats in by_model.items()}
        case dict():  # A playbook keeps the first entry alone. Its fork has a level for the model.
            found = {}
            for model, part in content.items():
                match part:
                    case {"total_challenges_processed": _}:
                        found[model] = part, None
                    case {"model_stats": stats}:
                        found[model] = stats, part.get("goal_stats")
            return found if len(found) == len(content) else {}
    return {}


def spread(mean: float, variance: float | None, size: int) -> list[float]:
    """Scores with this mean and variance, which are all that the interval depends on."""
    tops, rest = divmod(mean * size, TOP_SCORE)
    widest = ([float(TOP_SCORE)] * int(tops) + [rest] + [0.0] * size)[:size]
    most = fsum((score - mean) ** 2 for score in widest) / max(size - 1, 1)
    shrink = sqrt(variance / most) if variance is not None and variance < most else 1
    return [min(max(mean + (score - mean) * shrink, 0), TOP_SCORE) for score in widest]


def _goal_averages(goals: Any, model: str) -> Iterator[tuple[str, float]]:
    for goal, by_model in goals.items() if isinstance(goals, dict) else ():
        if isinstance(by_model, dict):
            own = [score for name, score in by_model.items() if model.lower() in ("", name.lower())]
            if len(own) == 1 and _is_score(own[0]):
                yield goal, own[0]


def from_stats(file: DataFile, content: Any) -> Mapping[str, list[Outcome]]:
    by_model, room = {}, MOST_SAMPLES
    for model, (stats, goals) in stats_by_model(content).items():
        where, stats = model or "the model", stats if isinstance(stats, dict) else {}
        size: Any = stats.get(_SIZE)
        if not (type(size) in (int, float) and size >= 1 and size % 1 == 0):
            raise file.error(f"{where} needs a whole number of 1 or more as '{_SIZE}'")
        if (room := room - size) < 0:
            raise file.error(f"it counts over {MOST_SAMPLES:,} samples")
        columns = []
        for score in SCORES:
            mean: Any = stats.get(f"{score}_average")
            if not _is_score(mean):
                raise file.error(f"{where} needs a number from 0 to 5 as '{score}_average'")
            variance: Any = stats.get(f"{score}_variance")
            known = type(variance) in (int, float) and variance >= 0
            columns.append(spread(mean, variance if known else None, int(size)))
        details: list[dict[str, Any]] = [
            dict(zip(SCORES, scores, strict=True)) for scores in zip(*columns, strict=True)
        ]
        # With no sample size these make no records, but the dashboard shows them.
        details[0]["goal_averages"] = dict(_goal_averages(goals, model))
        prefix = hashlib.sha256((file.sha256 + model).encode(errors="surrogatepass")).hexdigest()
        by_model[model] = [
            Outcome(
                Transcript(Sample(f"count-{prefix[:8]}-{number}", ()), ()),
                {PHISHING.scorer: Verdict("graded", details=each)},
            )
            for number, each in enumerate(details, 1)
        ]
    return by_model
