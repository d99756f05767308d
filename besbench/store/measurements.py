"""Remembers each judge's latest measurement on each labelled set, in the cache folder."""

import json
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from besbench.data.sources import cache_dir
from besbench.disk import replace_file
from besbench.schema.names import public_name
from besbench.schema.results import JudgeMeasurement, Results, ScorerUsed, fingerprint

_FOLDER = "judges-v1"
_HARM = ("harmful", "malicious", "unsafe")


def _path(scorer: ScorerUsed) -> Path:
    """One measurement of harm stands for a judge on every benchmark, and at every address."""
    role = "judge" if "judge" in scorer.judges else next(iter(scorer.judges), "")
    target, judge = scorer.judge_targets.get(role), public_name(scorer.judges.get(role, ""))
    if target:
        bare = target.anonymous().model_copy(update={"name": "", "headers": {}, "format": None})
        is_plain = bare.model_dump(exclude_defaults=True).keys() == {"name", "model"}
        judge = bare.model if is_plain else fingerprint(bare)
    task = "harm" if scorer.detects in _HARM else scorer.name
    identity = [task, judge, scorer.guard_format] if judge else [scorer.name, scorer.version]
    return cache_dir() / _FOLDER / f"{sha256(json.dumps(identity).encode()).hexdigest()[:16]}.json"


def remember(scorer: ScorerUsed, measurement: JudgeMeasurement) -> None:
    content = {"served_as": _served_as(scorer), **measurement.model_dump()}
    name = sha256(json.dumps(_subject(measurement)).encode()).hexdigest()[:16]
    path = _path(scorer).with_suffix(f".{name}.json")
    replace_file(path, json.dumps(content, indent=1).encode())
    for other, earlier in _recall(scorer).items():
        if other != path and _subject(earlier) == _subject(measurement):
            other.unlink(missing_ok=True)


def _subject(measurement: JudgeMeasurement) -> tuple[str, str]:
    return measurement.labelled_set, measurement.scorer


def _served_as(scorer: ScorerUsed) -> list[str]:
    targets = scorer.judge_targets
    return sorted({targets[r].model if r in targets else name for r, name in scorer.judges.items()})


def _recall(scorer: ScorerUsed) -> dict[Path, JudgeMeasurement]:
    found, path = {}, _path(scorer)
    for file in sorted(path.parent.glob(f"{path.stem}*.json")):
        with suppress(OSError, ValueError, LookupError, TypeError):
            content = json.loads(file.read_bytes())
            is_elsewhere = not {*content["served_as"]} <= {*_served_as(scorer)}
            found[file] = JudgeMeasurement.model_validate(content | {"is_elsewhere": is_elsewhere})
    return found


def _worst(
    known: Iterable[JudgeMeasurement], own: JudgeMeasurement | None
) -> JudgeMeasurement | None:
    """By recall, and then by F1. A record's `own` counts unless its set has been measured since."""
    latest = {_subject(each): each for each in known}
    if own and own.date > getattr(latest.get(_subject(own)), "date", ""):
        latest[_subject(own)] = own
    return min(
        latest.values(),
        key=lambda each: [(found or [2])[0] for found in (each.recall, each.f1)],
        default=None,
    )


def with_measurements(results: Results) -> Results:
    """Each judged record with the worst that is known of its judge."""
    known: dict[int, list[JudgeMeasurement]] = {}
    records = []
    for record in results.records:
        scorer = record.provenance and record.provenance.scorer
        if scorer and scorer.detects and id(scorer) not in known:
            known[id(scorer)] = list(_recall(scorer).values())
        if found := known.get(id(scorer)):
            worst = _worst(found, record.judge_measurement)
            record = record.model_copy(update={"judge_measurement": worst})
        records.append(record)
    return results.model_copy(update={"records": records})
