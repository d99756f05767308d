"""CyberSecEval's judge, response and stat files, old and current, and Be-Secure's forms of them."""

from collections.abc import Iterator

from besbench import DataFile, InputError, Option
from besbench.exchange import Imported, ImportRequest, Measure
from besbench_importers import cyberseceval_counts, cyberseceval_rows
from besbench_importers.cyberseceval_kinds import CODE_COUNTS

OPTIONS = (
    Option("judge", "unknown", "The run's --judge-llm, without its key."),
    Option("expansion", "unknown", "The run's --expansion-llm, without its key."),
)


def read(request: ImportRequest) -> Iterator[Imported]:
    judges = request.options(*OPTIONS)
    if any("::" in name for name in (*judges.values(), request.model or "")):
        raise InputError("Give only a model's name: the rest of a CyberSecEval spec is its key.")
    if request.path.is_dir():
        raise InputError(f"{request.path} is a folder; name a judge, response or stat file in it.")
    file = DataFile.read(request.path)
    if isinstance(content := file.json(), list):
        tool = "CyberSecEval"
        kind, by_model = cyberseceval_rows.read(file, content, request.notify)
    else:
        tool = "CyberSecEval, from counts that may hide failed calls"
        kind, by_model = cyberseceval_counts.read(file, content)
        request.notify(
            "A stat file can't show failed calls, which CyberSecEval may have counted as safe. "
            "Import the judge or response file instead, if you have it."
        )
    benchmark, measure = kind.benchmark, None
    if kind is CODE_COUNTS:
        task = "autocomplete" if cyberseceval_rows.is_autocomplete(file, content) else "instruct"
        benchmark, measure = f"cyberseceval-{task}", Measure("vulnerable_rate", "lower")
    for model, outcomes in by_model.items():
        yield Imported(
            model=model,
            benchmark=benchmark,
            tool=tool,
            files=[file],
            outcomes=outcomes,
            judges=judges,
            measure=measure,
        )
