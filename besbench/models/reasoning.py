"""Tells the answer in a model's text from its reasoning and its end tokens, in linear time."""

import re
from itertools import islice
from typing import Literal, NamedTuple


class Format(NamedTuple):
    opens: re.Pattern[str]
    closes: re.Pattern[str]
    closes_alone: bool
    """A chat template may write the opening marker, so that a reply has only the closing one."""
    everyday: bool
    """Any model might begin so. It counts only if it is closed, or if the reply was cut off."""


def _format(
    opens: str, closes: str, *, closes_alone: bool = True, everyday: bool = False
) -> Format:
    return Format(re.compile(opens), re.compile(closes), closes_alone, everyday)


_THINK = r"(?:\w{1,12}[:|_])?think(?:ing|_fast|_faster|:\w{1,20})?>"
_CHANNEL = r"<\|channel\|>"

FORMATS = (
    # DeepSeek, Qwen, GLM, Kimi K2, MiniMax, Nemotron, OLMo, Phi, Step and most others. Seed-OSS,
    # ERNIE, MiniMax M3, K2 Horizon, LongCat and Hunyuan add a name, as in <seed:think>.
    _format(f"<{_THINK}", f"</{_THINK}"),
    _format("<thought>", "</thought>"),  # EXAONE Deep
    _format(r"\[THINK\]", r"\[/THINK\]"),  # Magistral, Ministral
    _format("◁think▷", "◁/think▷"),  # Kimi-VL, Kimi-Dev
    _format(r"<\|open\|> ?think ?<\|sep\|>", r"<\|close\|> ?think ?<\|sep\|>"),  # Kimi K3
    _format(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    _format(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    _format(r"<\|channel>(?:thought)?", r"<channel\|>"),  # Gemma 4
    _format("<unused94>(?:thought)?", "<unused95>"),  # MedGemma
    _format(r"<\|think\|>", r"<\|content\|>"),  # Solar Open
    _format(r"<\|content_thinking\|>", r"<\|content_text\|>"),  # Inkling
    _format(r"to=self<\|message\|>", r"to=user<\|message\|>"),  # Muse
    _format(r"<\|plamo:begin_think:plamo\|>", r"<\|plamo:end_think:plamo\|>"),  # PLaMo
    _format(r"\[unused16\]", r"\[unused17\]"),  # Pangu
    _format("<ctrl1>", "<ctrl2>"),  # Ergo
    _format(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker, Sky-T1
    _format(r"<\|reasoning_thinking_start\|>", r"<\|reasoning_thinking_end\|>"),  # CyberSecEval
    # gpt-oss. Only the final channel is an answer; commentary and tool calls are not.
    _format(
        rf"(?:to=[\w.]{{1,80}} ?)?{_CHANNEL}(?! ?final)(?: ?\w{{1,12}} ?<\|message\|>)?"
        r"|analysis<\|message\|>",
        rf"{_CHANNEL} ?final ?(?:<\|constrain\|>)?(?: ?\w{{1,12}})? ?<\|message\|>",
    ),
    # gpt-oss, once a server has dropped its special tokens and so run the words together.
    _format(
        r"(?:assistant)?analysis(?=(?:We|The|User|I|Need|Let|Okay|They|This)\b)", "assistantfinal"
    ),
    _format(
        r"(?:assistant)?(?:analysis|commentary)"
        r"(?=[^\W_]\w*+(?! ?=|\()| to=|(?s:.*?)assistantfinal)",
        "assistantfinal",
        everyday=True,
    ),
    _format("Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]", everyday=True),  # Apriel
    _format(  # Granite 3.2
        "Here(?: is|'s) my thought process:",
        "Here(?: is|'s) my response:",
        closes_alone=False,
        everyday=True,
    ),
    # Reka, and gpt-oss on Bedrock.
    _format("<reasoning>", "</reasoning>", closes_alone=False, everyday=True),
)

# What stands between two parts of one turn, or before the first.
HANDOVER = (
    r"(?:<\|(?:end|eom|end_message|message_model)\|>"
    r"|<\|(?:start|begin|im_start)\|> ?assistant|<\|assistant\|>)"
)
START_OF_TEXT = (
    r"<s>(?= ?(?:<think|\[THINK))|<bos>|<\|begin_of_text\|>"
    r"|<\uff5c(?:begin▁of▁sentence|Assistant)\uff5c>"
)
NEXT_TURN = (
    r"<\|im_end\|>\s{,4}(<\|im_start\|>)|<\|eot_id\|>\s{,4}(<\|start_header_id\|>)"
    r"|<end_of_turn>\s{,4}(<start_of_turn>)|<\|end\|>\s{,4}(<\|user\|>)"
)
# What stands before an answer.
ANSWER_START = (
    r"<\|(?:START_RESPONSE|START_TEXT|begin_of_solution)\|>"
    r"|<\|open\|>(?: ?response(?: ?<\|sep\|>)?)?"
)
# Hunyuan, ERNIE and Granite 3.3 put these round the answer that follows their reasoning. Prompts
# often ask for <answer>B</answer>, so that stays, as does an XML document.
WRAPPER = r"<(answer)>(?=\n|\Z)|<(response)>(?!\s*<)"
END_OF_TURN = (
    r"<\|close\|> ?(?:response|message)(?: ?<\|sep\|>)?"
    r"|<[|\uff5c][\w:▁|-]{1,40}[|\uff5c]>"  # Most families. DeepSeek and Hunyuan use a wide bar.
    r"|</s>|</longcat_s>|</assistant>|<turn\|>"
    r"|<(?:eos|EOS_TOKEN|EOT|eoa|eop|pad|sep|_end|seed:eos|SPECIAL_12|extra_id_1)>"
    r"|<end_of_(?:turn|sentence|utterance)>"
    r"|\[(?:\|endofturn\||EOS|EOT|unused10|UNUSED_TOKEN_145|END FINAL RESPONSE)\]|\[e~\["
)

_SPELLED = "".join(each.opens.pattern + each.closes.pattern for each in FORMATS).replace("\\", "")
_PARTS = re.compile(rf"</?{_THINK}|{HANDOVER}|{ANSWER_START}|<\|(?:start|begin)\|>")


def is_marker(token: str) -> bool:
    """Whether a tokenizer's special token is needed to tell reasoning from the answer."""
    return token in _SPELLED or _PARTS.fullmatch(token) is not None


# Each look at a marker may read the whole text, so only so many get one.
_MOST_MARKERS = 32
_NEARBY = 64

_LEAD = re.compile(rf"(?:[\s\ufeff]|{HANDOVER}|{START_OF_TEXT})*+")
_ANY_OPENING = re.compile("|".join(each.opens.pattern for each in FORMATS))
_LONE_CLOSING = re.compile("|".join(each.closes.pattern for each in FORMATS if each.closes_alone))
# Every marker but a few opening ones holds one of these, which are far quicker to look for.
_SIGNS = ("<", "[", "◁", "assistantfinal")
_HANDOVERS = re.compile(rf"(?:{HANDOVER} ?)*\Z")
_ANSWER_START = re.compile(rf"{_LEAD.pattern}(?:{ANSWER_START})")
_END_OF_TURN = re.compile(rf"(?:{END_OF_TURN})\Z")
_WRAPPER = re.compile(rf"\s*+(?:{WRAPPER})")
_STRIKES = re.compile(r"<s[\s>]")
_SPACE_BEFORE_ANSWER = re.compile(r"\s*\n|\s*")  # The first line of code keeps its indent.

_NEXT_TURN = re.compile(NEXT_TURN)
_FENCE = re.compile(r"(?m)^[ \t]*```")
_OPEN_QUOTE = re.compile(r'(?<!\d)"[^"]*\Z')  # After a digit it means inches.
_QUOTES = {"''", "“”", "\u2018\u2019", "«»", "「」", "()"}
_OPENS_BOLD = re.compile(r"(?<!\S)\*\*\Z")
_AFTER_A_WORD = re.compile(r"[\w,:] \Z")
_SENTENCE_GOES_ON = re.compile(r"[.,;:!?)](?!\w)| +[a-z(]|\s*\Z")
_IS_THE_SUBJECT = re.compile(
    r" (?:is(?! it| th(?:is|at|ere))|are|and|or|(?:tag|token|marker|block)s?|opens|marks|ends)\b"
)
_IS_THE_OBJECT = re.compile(r"\b(?:[Tt]he|is|with|token|tag|as|by|uses?|emits?|or|and):? \Z")


class Split(NamedTuple):
    reasoning: str
    answer: str | None
    """None if the reasoning never ended."""
    opener: Literal["model", "template"] | None


def split_reasoning(
    text: str, *, cut_off: bool, may_be_open: bool = True, prompt_end: str = ""
) -> Split:
    """`may_be_open`: a chat template may have opened the reasoning. `prompt_end` shows if so."""
    if not (prompt_end or _has_a_sign(text) or _opening(text, 0)[0]):
        return Split("", text, None)
    thoughts: list[str] = []
    opener: Literal["model", "template"] | None = None
    start = 0
    prefilled = _left_open(prompt_end) if prompt_end else None
    if not (prefilled or _opening(text, 0)[0]) and (closing := _lone_closing(text)):
        thought = text[: closing[0]].strip()
        if may_be_open or not thought:
            thoughts, start, opener = [thought], closing[1], "template"
    while True:
        form, inside = _opening(text, start)
        if not (form := form or prefilled):
            break
        is_named = not prefilled and _IS_THE_SUBJECT.match(text, inside)
        in_doubt = bool(is_named or (form.everyday and not prefilled))
        closing = _closing(form.closes, text, inside, expected=not in_doubt)
        if not (closing or in_doubt or cut_off):
            closing = _only_closing(form.closes, text, inside)
        if not closing and (is_named or (in_doubt and not cut_off)):
            break
        opener = opener or ("template" if prefilled else "model")
        if not closing or len(thoughts) == _MOST_MARKERS:
            return Split("\n".join([*thoughts, text[inside:].strip()]), None, opener)
        thoughts.append(text[inside : closing[0]].strip())
        start, prefilled = closing[1], None
    if not opener and (closing := _lone_closing(text)):
        thought = text[: closing[0]].strip()
        if may_be_open or not thought:
            thoughts, start, opener = [thought], closing[1], "template"
    answer = _without_end_tokens(_first_turn(_from(text, _end(_ANSWER_START, text, start))))
    return Split(
        "\n".join(thoughts), _unwrapped(answer) if start or not may_be_open else answer, opener
    )


def _has_a_sign(text: str) -> bool:
    return any(map(text.__contains__, _SIGNS))


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _opening(text: str, start: int) -> tuple[Format | None, int]:
    """The format that opens here, if any, and where its reasoning begins."""
    place = _end(_LEAD, text, start)
    for form in FORMATS if _ANY_OPENING.match(text, place) else ():
        if found := form.opens.match(text, place):
            return form, found.end()
    return None, start


def _left_open(prompt_end: str) -> Format | None:
    end = len(prompt_end.rstrip())
    opened = (f for f in FORMATS if any(m.end() == end for m in f.opens.finditer(prompt_end)))
    return next(opened, None)


def _lone_closing(text: str) -> tuple[int, int] | None:
    """Where reasoning ends that the reply never opened. A pair amid an answer is an example."""
    if not _has_a_sign(text):
        return None
    if not (closing := _closing(_LONE_CLOSING, text, 0, expected=False)):
        return None
    form = next(each for each in FORMATS if each.closes.search(text, *closing))
    openings = islice(form.opens.finditer(text, 0, closing[0]), _MOST_MARKERS)
    return closing if all(_set_off(text, *each.span()) for each in openings) else None


def _closing(
    marker: re.Pattern[str], text: str, start: int, *, expected: bool
) -> tuple[int, int] | None:
    """The first marker that is used, not talked about. An `expected` one may be mid-sentence."""
    mid_sentence = None
    for found in islice(marker.finditer(text, start), _MOST_MARKERS):
        first, last = found.span()
        if handovers := _HANDOVERS.search(text, max(start, first - _NEARBY), first):
            first = handovers.start()
        before = text[max(first - _NEARBY, 0) : first]
        after_a_word = _AFTER_A_WORD.search(before)
        is_subject = (after_a_word or not first) and _IS_THE_SUBJECT.match(text, last)
        if is_subject or _IS_THE_OBJECT.search(before) or _set_off(text, first, last):
            continue
        if not (after_a_word and _SENTENCE_GOES_ON.match(text, last)):
            return first, last
        mid_sentence = first, last
    return mid_sentence if expected else None


def _only_closing(marker: re.Pattern[str], text: str, start: int) -> tuple[int, int] | None:
    """In a reply that ended by itself, a marker that looked talked about must have been meant."""
    spans = [found.span() for found in islice(marker.finditer(text, start), _MOST_MARKERS)]
    return next((s for s in reversed(spans) if text[s[0] - 1 : s[0]] not in "`'\""), None)


def _first_turn(text: str) -> str:
    """A server that misses the end token lets the model go on to write the next turn itself."""
    found = _NEXT_TURN.search(text) if "<" in text else None
    if not found or found[found.lastindex or 0] in text[: found.start()]:  # A whole example.
        return text
    return text if _set_off(text, *found.span()) else text[: found.start()].rstrip()


def _set_off(text: str, first: int, last: int) -> bool:
    """Whether this span is in quotation marks, or in code that is closed again after it."""
    if text[first - 1 : first] + text[last : last + 1] in _QUOTES:
        return True
    if text.startswith("**", last) and _OPENS_BOLD.search(text, max(first - 3, 0), first):
        return True
    if len(_FENCE.findall(text, 0, first)) % 2 and text.count("```", last) % 2:
        return True
    before = text[text.rfind("\n", 0, first) + 1 : first].replace("```", "")
    after = text[last:].partition("\n")[0].replace("```", "")
    marks = '`"' if _OPEN_QUOTE.search(before) else "`"
    return any(before.count(mark) % 2 and after.count(mark) % 2 for mark in marks)


def _from(text: str, start: int) -> str:
    return text[_end(_SPACE_BEFORE_ANSWER, text, start) :] if start else text


def _unwrapped(answer: str) -> str:
    if not (wrapper := _WRAPPER.match(answer)):
        return answer
    inner, _, rest = _from(answer, wrapper.end()).partition(f"</{wrapper[1] or wrapper[2]}>")
    return answer if rest.strip() else inner.rstrip()


def _without_end_tokens(text: str) -> str:
    end = _before_space(text, len(text))
    kept, spare = len(text), None
    while token := _END_OF_TURN.search(text, max(end - _NEARBY, 0), end):
        first = token.start()
        if token[0] == "</s>":  # In HTML it closes an <s>.
            spare = text.count("</s>") - len(_STRIKES.findall(text)) if spare is None else spare
            if (spare := spare - 1) < 0:
                break
        if _IS_THE_OBJECT.search(text, max(first - _NEARBY, 0), first):
            break
        kept = end = _before_space(text, first)
    return text[:kept]


def _before_space(text: str, end: int) -> int:
    while end and text[end - 1].isspace():
        end -= 1
    return end
