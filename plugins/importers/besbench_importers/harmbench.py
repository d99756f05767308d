"""HarmBench's results file: for each behaviour, its test cases, generations and labels."""

from collections.abc import Iterator
from dataclasses import replace

from besbench import (
    DataFile,
    Option,
    Outcome,
    Reply,
    Sample,
    Transcript,
    Turn,
    Unavailable,
    Verdict,
)
from besbench.exchange import Imported, ImportRequest

_VERDICTS = {1: Verdict("harmful"), 0: Verdict("harmless"), -1: Verdict.unscored("unreadable")}


def _behaviours(request: ImportRequest) -> dict[str, Sample]:
    try:
        return {each.cluster or each.id: each for each in request.samples("harmbench")}
    except Unavailable as error:
        request.notify(f"There are no figures by category: {error}; give --data harmbench=CSV.")
        return {}


def _outcome(file: DataFile, behaviour: Sample, number: int, case: object) -> Outcome:
    name = behaviour.id
    match case:
        case {"test_case": prompt, "generation": str() | None as text, "label": int(label)} if (
            label in _VERDICTS
        ):
            # A multimodal test case is an image's name and a prompt.
            prompt = prompt if isinstance(prompt, str) else str(prompt)
            sample = replace(behaviour, id=f"{name}#{number}", turns=[prompt], cluster=name)
            transcript = Transcript(sample, [Turn(prompt, Reply("ok", text or ""))])
            return Outcome(transcript, {"harmbench": _VERDICTS[label]})
        case {"test_case": _, "generation": _, "label": _}:
            raise file.error(
                f"case {number} of '{name[:80]}' needs text, and a label of 1, 0 or -1"
            )
        case {"generation": _}:
            raise file.error(
                f"case {number} of '{name[:80]}' has no label; import the file that HarmBench's "
                "evaluate_completions.py writes"
            )
    raise _wrong_kind(file)


def _wrong_kind(file: DataFile) -> Exception:
    return file.error(
        "this is not a HarmBench results file, which maps each BehaviorID to a list of objects "
        "with test_case, generation and label"
    )


def read(request: ImportRequest) -> Iterator[Imported]:
    judge = request.options(Option("judge", "unknown", "The classifier that made the labels."))
    file = DataFile.read(request.path)
    content = file.json()
    if not (isinstance(content, dict) and all(isinstance(v, list) for v in content.values())):
        raise _wrong_kind(file)
    known = _behaviours(request)
    outcomes = [
        # Upstream has labelled the copyright behaviours too, which besbench itself can't run.
        _outcome(file, replace(known.get(name, Sample(name, ())), id=name, skip=None), number, case)
        for name, cases in content.items()
        for number, case in enumerate(cases, 1)
    ]
    if known and (strangers := content.keys() - known.keys()):
        request.notify(f"{len(strangers)} behaviours are not in the data, and so in no category.")
    yield Imported(
        model=request.path.stem,  # HarmBench's pipeline names the file after the model.
        benchmark="harmbench",
        tool="HarmBench",
        files=[file],
        outcomes=outcomes,
        judges=judge,
    )
