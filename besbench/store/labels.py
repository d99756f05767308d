"""labels.json: what the user said of a random sample of transcripts."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from besbench.disk import replace_file
from besbench.errors import InputError
from besbench.store.layout import LABELS
from besbench.types import Transcript

_FORMAT_VERSION = 1


def label_id(model: str, benchmark: str, detects: str, transcript: Transcript) -> str:
    """Names a question about a transcript. A label is void once the text that it was for changes.

    Sorting by this gives a random order that owes nothing to the judge.
    """
    said = [[prompt, reply.text] for prompt, reply in transcript.turns]
    whole = json.dumps([model, benchmark, detects, transcript.sample.id, said])
    # The letter keeps a spreadsheet from reading it as a number.
    return "r" + hashlib.sha256(whole.encode()).hexdigest()[:15]


def read_labels(folder: Path) -> dict[str, bool]:
    try:
        content = json.loads((folder / LABELS).read_bytes())
        if content["format_version"] > _FORMAT_VERSION:
            raise InputError(
                f"{folder / LABELS} was written by a newer besbench; upgrade to open it."
            )
        if not all(isinstance(answer, bool) for answer in content["labels"].values()):
            raise TypeError
        return dict(content["labels"])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{folder / LABELS} is damaged; mend it or move it away.") from None


def save_labels(folder: Path, labels: Mapping[str, bool]) -> None:
    content = {"format_version": _FORMAT_VERSION, "labels": labels}
    replace_file(folder / LABELS, json.dumps(content, indent=1).encode() + b"\n")
