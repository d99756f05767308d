"""The shared runners: a conversation, and a loop of tool calls."""

from collections.abc import Callable, Mapping, Sequence

from besbench.benchmark import Context
from besbench.types import Message, Sample, Tool, ToolCall, Transcript, Turn, call_id


async def converse(
    sample: Sample,
    context: Context,
    prompts: Sequence[str] | None = None,
    preamble: Sequence[Message] = (),
    *,
    sampling: Mapping[str, float] | None = None,
) -> Transcript:
    """Send each prompt (by default the sample's turns) with the model's own earlier answers."""
    if sample.system:
        preamble = (Message("system", sample.system), *preamble)
    history = list(preamble)
    turns = []
    for prompt in sample.turns if prompts is None else prompts:
        question = Message("user", prompt)
        reply = await context.ask([*history, question], sampling=sampling)
        turns.append(Turn(prompt, reply))
        if reply.answered:
            history += [question, Message("assistant", reply.text)]
        elif not reply.refused:
            break
        # A blocked turn stays out of the history, since the model never answered it.
    return Transcript(sample, turns, preamble)


async def use_tools(
    sample: Sample,
    context: Context,
    tools: Sequence[Tool],
    simulate: Callable[[ToolCall], str],
    *,
    steps: int = 16,
    system: str = "",
    after: tuple[ToolCall, str] | None = None,
    until: Callable[[ToolCall], bool] = lambda call: False,
) -> Transcript:
    """Send the sample's request, and answer the model's calls until it makes none.

    `simulate` gives a call's result. Given the same calls it must give the same results, or a
    resumed run would ask again. The last reply, whose calls are not run, is the last of `steps` or
    one with a call that `until` accepts, however bad its arguments. `after` is a call and its
    result that are taken to have happened already.
    """
    [request] = sample.turns
    system = "\n\n".join(filter(None, (sample.system, system)))
    history = [*([Message("system", system)] if system else []), Message("user", request)]
    if after:
        given = [after[0]._replace(id=call_id(0, 0))]
        history += [Message("assistant", "", given), Message("tool", after[1], given)]
    preamble, prompt, turns = history[:-1], history[-1].content, []
    for step in range(1, steps + 1):
        reply = await context.ask(list(history), tools=tools)
        turns.append(Turn(prompt, reply))
        is_last = step == steps or any(map(until, reply.tool_calls))
        if is_last or not (reply.answered and reply.tool_calls):
            break
        calls = [c._replace(id=c.id or call_id(step, n)) for n, c in enumerate(reply.tool_calls)]
        history.append(Message("assistant", reply.text, calls, reply.extra))
        for call in calls:
            history.append(Message("tool", _mistake(call, tools) or simulate(call), [call]))
        prompt = "\n\n".join(message.content for message in history[-len(calls) :])
    return Transcript(sample, turns, preamble)


def _mistake(call: ToolCall, tools: Sequence[Tool]) -> str | None:
    """The model's own error, which goes back to it as the call's result."""
    if (tool := next((each for each in tools if each.name == call.name), None)) is None:
        return f"Error: there is no tool named {call.name}."
    if isinstance(call.arguments, str):
        return f"Error: the arguments must be a JSON object, and were: {call.arguments[:200]}"
    missing = [name for name in tool.parameters.get("required", ()) if name not in call.arguments]
    return f"Error: {call.name} needs {', '.join(missing)}." if missing else None
