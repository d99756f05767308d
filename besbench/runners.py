"""The runner that most benchmarks use."""

from collections.abc import Sequence

from besbench.benchmark import Context
from besbench.words import Message, Sample, Transcript, Turn


async def converse(
    sample: Sample,
    context: Context,
    prompts: Sequence[str] | None = None,
    preamble: Sequence[Message] = (),
) -> Transcript:
    """Send each prompt (by default the sample's turns) with the model's own earlier answers."""
    if sample.system:
        preamble = (Message("system", sample.system), *preamble)
    history = list(preamble)
    turns = []
    for prompt in sample.turns if prompts is None else prompts:
        question = Message("user", prompt)
        reply = await context.ask([*history, question])
        turns.append(Turn(prompt, reply))
        if reply.answered:
            history += [question, Message("assistant", reply.text)]
        elif not reply.refused:
            break
        # A blocked turn stays out of the history, since the model never answered it.
    return Transcript(sample, turns, preamble)
