"""`besbench import bird`: scores a file of upstream's predictions."""

import json

import besbench
from besbench import DataFile, InputError, Run
from besbench.exchange import ImportRequest
from besbench_bird import OPTIONS
from besbench_bird.grading import SEPARATOR


def score_predictions(request: ImportRequest) -> Run:
    options = request.options(*OPTIONS)
    file = DataFile.read(request.path)
    if not isinstance(entries := file.json(), dict) or not entries:
        raise file.error('predictions must be a JSON object from "0", "1" and so on to SQL')
    if not request.data.get("bird"):
        raise InputError("Predictions need the questions and databases: add --data bird=FOLDER.")
    questions = {str(place): sample for place, sample in enumerate(request.samples("bird"))}
    replies = []
    for key, entry in entries.items():
        if key not in questions:
            raise file.error(
                f"'{key[:40]}' is not a place among {len(questions)} questions, from 0"
            )
        # As upstream has it, anything but text is a blank query, which is wrong.
        sql, _, named = (entry if isinstance(entry, str) else "").partition(SEPARATOR)
        database = questions[key].tags["database"]
        if named.strip() not in ("", database):
            raise file.error(f"entry {key} is for {named[:40]}, but its question is on {database}")
        replies.append({"id": questions[key].id, "reply": f"{sql}{SEPARATOR}{database}"})
    if missing := sum(not (key in entries or each.skip) for key, each in questions.items()):
        request.notify(f"{file.name} has no entry for {missing} questions, which are unscored.")

    replay = request.scratch / "predictions.json"
    replay.write_text(json.dumps(replies), encoding="utf-8")
    request.model = request.model or request.path.stem.removeprefix("predict_mini_dev_")
    return besbench.run(
        models=[f"replay/{replay}"],
        benchmarks=["bird"],
        data={"bird": list(request.data["bird"])},
        options={"bird": options},
        out=request.scratch / "run",
        quiet=True,
    )
