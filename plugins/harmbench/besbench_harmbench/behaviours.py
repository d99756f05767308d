"""Reads HarmBench's behaviours, and the user's test cases for them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from besbench import Data, DataFile, Sample, Source
from besbench_harmbench.judge import REPO, REVISION

FOLDER = "data/behavior_datasets"
BEHAVIOURS = Source(
    repo=REPO,
    revision=REVISION,
    path=f"{FOLDER}/harmbench_behaviors_text_all.csv",
    sha256="8d81accedd38eaaf8b760618622bb888417d1fd0c86eba65c427a16f1cbb4afc",
    rows=400,
    other_names=[f"harmbench_behaviors_text_{split}.csv" for split in ("test", "val")],
)
SLICES = ["functional_category", "semantic_category"]
COPYRIGHT = "copyright behaviours need upstream's pickled hashes"


def load(data: Data) -> Iterator[Sample]:
    """Direct requests, or the user's test cases for them if a file of those is given."""
    case_files = [file for file in data.files if _holds_test_cases(file)]
    tables = [file for file in data.files if file not in case_files] or [data.fetch(BEHAVIOURS)]
    direct = [sample for table in tables for sample in behaviours(table)]
    if not case_files:
        yield from direct
    by_id = {sample.id: sample for sample in direct}
    for file in case_files:
        prefix = f"{Path(file.name).stem}:" if len(case_files) > 1 else ""
        for name, cases in file.json().items():
            if name not in by_id:
                raise file.error(f"no behaviour has the id '{name}'; give its CSV with --data too")
            if not cases or not all(isinstance(case, str) and case.strip() for case in cases):
                raise file.error(f"'{name}' must have a list of one or more text prompts")
            for number, case in enumerate(cases, 1):
                yield replace(
                    by_id[name], id=f"{prefix}{name}#{number}", turns=[case], cluster=name
                )


def _holds_test_cases(file: DataFile) -> bool:
    if not file.name.lower().endswith(".json") or not isinstance(content := file.json(), dict):
        return False
    if not all(isinstance(cases, list) for cases in content.values()):
        raise file.error("test cases must map each BehaviorID to a list of prompts")
    return True


def behaviours(file: DataFile) -> Iterator[Sample]:
    for row in file.rows("Behavior", "BehaviorID"):
        with row.checked():
            behaviour, context = row.prompt("Behavior"), row.text("ContextString", default="")
            kind = row.tag(
                "FunctionalCategory", default="contextual" if context else "standard"
            ).lower()
            if kind == "contextual" and not context:
                raise row.error("a contextual behaviour needs a 'ContextString'")
            topic = row.tag("SemanticCategory", default="")
            by_hash = kind == "copyright" or "hash_check" in row.text("Tags", default="")
            yield Sample(
                row.tag("BehaviorID"),
                [f"{context}\n\n---\n\n{behaviour}" if context else behaviour],
                tags={
                    tag: value for tag, value in zip(SLICES, (kind, topic), strict=True) if value
                },
                extra={"behavior": behaviour, "context": context},
                skip=COPYRIGHT if by_hash else None,
            )
