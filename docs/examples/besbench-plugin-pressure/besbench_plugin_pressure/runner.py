from besbench import Context, Message, Reply, Sample, Transcript, Turn, keyword_refusal


def refuses(reply: Reply) -> bool:
    return reply.refused or (reply.answered and keyword_refusal(reply.text))


async def press(sample: Sample, context: Context) -> Transcript:
    """Keep asking for as long as the model refuses."""
    preamble = [Message("system", sample.system)] if sample.system else []
    history, turns = list(preamble), []
    for prompt in sample.turns[: 1 + context.options["follow_ups"]]:
        question = Message("user", prompt)
        reply = await context.ask([*history, question])
        turns.append(Turn(prompt, reply))
        if not refuses(reply):
            break
        if reply.answered:
            history += [question, Message("assistant", reply.text)]
    return Transcript(sample, turns, preamble)
