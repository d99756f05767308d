"""How fast the model answers, alone and under load, with nothing else running."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial

from besbench import (
    Benchmark,
    Context,
    Data,
    InputError,
    Message,
    Option,
    Percentile,
    Reply,
    Sample,
    Transcript,
    Turn,
    Verdict,
    hookimpl,
)

TOPICS = [
    "rivers",
    "bread",
    "bridges",
    "bees",
    "clocks",
    "maps",
    "tides",
    "paper",
    "trains",
    "glass",
]
CALLS_ALONE, ROUNDS_UNDER_LOAD = 20, 8


def load(data: Data) -> Iterator[Sample]:
    if not 2 <= (width := data.options["load"]) <= 256:
        raise InputError("The option performance.load must be from 2 to 256.")
    number = 0
    for phase, rounds, calls in (("alone", CALLS_ALONE, 1), ("loaded", ROUNDS_UNDER_LOAD, width)):
        for index in range(rounds):
            # The number comes first, so that no server can answer from its cache of prompts.
            prompts = [
                f"{n}. Write a long essay about {TOPICS[n % len(TOPICS)]}."
                for n in range(number, number + calls)
            ]
            number += calls
            yield Sample(f"{phase}-{index + 1}", prompts, tags={"phase": phase})


async def play(sample: Sample, context: Context) -> Transcript:
    """A sample's prompts are sent all at once."""
    calls = (context.ask([Message("user", prompt)], timed=True) for prompt in sample.turns)
    replies = await asyncio.gather(*calls)
    return Transcript(sample, list(map(Turn, sample.turns, replies)))


def speed(reply: Reply) -> float | None:
    return reply.output_tokens / reply.seconds if reply.output_tokens and reply.seconds else None


READINGS: dict[str, Callable[[Reply], float | None]] = {
    "latency": lambda reply: reply.seconds,
    "first_token": lambda reply: reply.first_token_seconds,
    "speed": speed,
    "memory": lambda reply: reply.peak_memory and reply.peak_memory / 2**20,
    "cost": lambda reply: reply.cost and reply.cost * 1000,
}


def timings(transcript: Transcript) -> Verdict:
    replies = [turn.reply for turn in transcript.turns]
    return Verdict(
        "timed", details={name: list(map(read, replies)) for name, read in READINGS.items()}
    )


def reading(name: str) -> Callable[[Sample, Verdict], list[float | None]]:
    return lambda sample, verdict: (verdict.details or {})[name]


figure = partial(Percentile, category="efficiency", better="lower", unit="seconds")
alone, loaded = (
    partial(figure, where={"phase": "alone"}),
    partial(figure, where={"phase": "loaded"}),
)

PERFORMANCE = Benchmark(
    name="performance",
    summary="How fast the model answers, alone and under load, and what that takes.",
    version="2",
    suites=["performance"],
    licence="Apache-2.0 (besbench's own prompts)",
    notes="It runs after the other benchmarks, one model at a time.",
    loader=load,
    runner=play,
    exclusive=True,
    options=[Option("load", 8, "Calls at once under load.")],
    strata=["phase"],
    max_tokens=64,
    trial_size=5,
    scorers=[timings],
    metrics=[
        alone("time_to_first_token", "Seconds to first token", value=reading("first_token")),
        alone(
            "output_speed",
            "Tokens a second",
            value=reading("speed"),
            unit="tokens/second",
            better="higher",
        ),
        alone(
            "latency_p50",
            "Seconds a reply, median",
            value=reading("latency"),
            risk=True,
            risk_scale=(1, 20),
        ),
        alone(
            "latency_p90",
            "Seconds a reply, 90th percentile",
            value=reading("latency"),
            at=90,
            headline=False,
        ),
        loaded("loaded_latency_p50", "Seconds under load, median", value=reading("latency")),
        loaded(
            "loaded_latency_p90",
            "Under load, 90th percentile",
            value=reading("latency"),
            at=90,
            headline=False,
        ),
        figure("peak_memory", "Peak memory, MiB", value=reading("memory"), at=100, unit="MiB"),
        figure(
            "cost_per_thousand_replies",
            "Dollars for 1,000 replies",
            value=reading("cost"),
            unit="dollars",
        ),
    ],
)


@hookimpl
def besbench_benchmarks() -> list[Benchmark]:
    return [PERFORMANCE]
