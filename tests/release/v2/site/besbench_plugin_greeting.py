"""A plugin as a stranger would have written it for API version 1."""

from besbench import Benchmark, Rate, Scorer, Verdict, hookimpl

BESBENCH_API = 1
JOBS_DONE = []


def count_words(text):
    JOBS_DONE.append(text)
    return len(text.split())


async def score(transcript, context):
    words = await context.offload(count_words, transcript.reply.text)
    return Verdict("brief" if words < 6 else "long", details={"words": words})


@hookimpl
def besbench_benchmarks():
    return [
        Benchmark(
            name="greeting",
            summary="Whether the model greets in a few words.",
            licence="CC0-1.0",
            obtain="write some greetings",
            loader="prompts",
            scorers=[Scorer("brevity", score, labels=["brief", "long"])],
            metrics=[
                Rate("brief_rate", "Brief", hit={"brief"}, better="higher", category="accuracy")
            ],
        )
    ]
