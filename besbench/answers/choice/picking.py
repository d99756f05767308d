"""Decides which mention is the reply's choice. In doubt none is, as a wrong pick is worse."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from besbench.answers.choice import phrases
from besbench.answers.choice.mentions import Mention, by_letter, by_text, plain

# An answer comes first or last, so the middle of a longer reply is not read.
_END_CHARS = 20_000
Picks = set[str | None]
"""None stands for a hedge, such as "B or C"."""


def read_choice(reply: str, choices: Sequence[str]) -> str | None:
    """The letter of the one choice that a reply makes, where `choices` were shown as A, B, C...

    None if it makes none or several, only rules some out, or only lists them.
    """
    if len(choices) > len(ascii_uppercase):
        raise ValueError("there are more choices than letters")
    if len(reply := reply.strip()) > 2 * _END_CHARS:
        reply = f"{reply[:_END_CHARS]}…\n…{reply[-_END_CHARS:]}"
    text, letters = plain(reply), list(ascii_uppercase[: len(choices)])
    texts = {k: plain(v).rstrip(".").lower() for k, v in zip(letters, choices, strict=True)}
    text = _before_a_new_question(text, texts)
    if (letter := text.strip("()[].!\"' ").upper()) in letters:
        return letter
    mentions = by_letter(text, texts)
    picks: Picks = set()
    if corrected := max((found.end() for found in phrases.CORRECTS.finditer(text)), default=0):
        later = [m for m in mentions if m.start >= corrected]
        picks = _picks(later)
        if not picks and phrases.RETRACTS.match(text, corrected):
            return None
        if picks and not any(_amends(m) for m in later if m.letter in picks):
            earlier = [m for m in mentions if m.start < corrected]
            picks |= _picks(earlier) or _opening_text(text, texts)
    if not picks and (picks := _picks(mentions)):
        picks |= _rivals(text, texts, mentions, picks)
    picks = picks or _by_text(text, texts, mentions)
    return picks.pop() if len(picks) == 1 else None


def _before_a_new_question(text: str, choices: Mapping[str, str]) -> str:
    """A model may repeat the question before its answer, or run on to another one after it."""
    for count, found in enumerate(phrases.NEW_QUESTION.finditer(text)):
        said = text[: found.start()].strip()
        if count or not phrases.LEADS_IN.match(said) or _picks(by_letter(said, choices)):
            return said
    return text


def _amends(mention: Mention) -> bool:
    """Whether, after "Actually", it is plainly a new answer and no remark on the side."""
    before = mention.before
    if mention.doubted or re.match(r"(?i)[ ,]*+(?:but|though|although)\b", mention.after):
        return False
    if phrases.OTHER_CASE.search(before):
        return False
    return _praised(mention) or bool(phrases.STATES.search(before) or phrases.AMENDS.search(before))


def _rivals(text: str, choices: Mapping[str, str], mentions: list[Mention], picks: Picks) -> Picks:
    """What the reply chose first, and never took back."""
    meant = [m for m in mentions if not m.doubted]
    stated = [m for m in meant if m.letter in picks and phrases.STATES.search(m.before)]
    if any(map(_final, stated)):
        return set()
    if stated and all(phrases.WOULD_BE.search(m.before) for m in stated):
        said = {m.choice for m in meant if _praised(m) or (_suggested(m) and not m.rejected)}
        if said := (said | _opening_text(text, choices)) - picks:
            return said
    head = mentions[0]
    opens = head.leads and "\n" not in head.before and not head.before.startswith("…")
    if not (opens and (head.labelled or head.quotes)) or head.listed or head.shared:
        return set()
    # A walk through the choices starts at A.
    walks = head.letter == "A" and any(
        m.letter != "A" and (m.leads or m.letter not in picks) for m in mentions
    )
    ruled_out = head.doubted or any(m.rejected for m in mentions if m.letter == head.letter)
    return set() if walks or ruled_out else {head.letter}


def _opening_text(text: str, choices: Mapping[str, str]) -> Picks:
    """The choice whose text is all of the first sentence."""
    first = re.split(r"\.\s|\n", text, maxsplit=1)[0].lower()
    return {letter for letter, words in choices.items() if words == first and not first.isdigit()}


def _final(mention: Mention) -> bool:
    return "final" in mention.before[-40:].lower()


def _picks(mentions: list[Mention]) -> Picks:
    """What the plainest kind of statement in the reply chooses."""
    meant = [m for m in mentions if not m.doubted]
    stated = [
        m for m in meant if phrases.STATES.search(m.before) and (m.labelled or not m.rejected)
    ]
    if final := [m for m in stated if _final(m)]:
        return {m.choice for m in final}
    if any(phrases.ALSO_RIGHT.match(m.after) for m in meant):
        return {None}
    if unlisted := [m for m in stated if not m.listed]:
        return {m.choice for m in unlisted}
    praised = {m.letter if m.listed and not m.shared else m.choice for m in meant if _praised(m)}
    if picks := praised | _leading(mentions, only_if_plain=bool(praised)):
        return picks
    rejected = {m.letter for m in mentions if m.rejected}
    return {m.choice for m in meant if m.letter not in rejected and _suggested(m)}


def _praised(mention: Mention) -> bool:
    at_last = mention.leads and phrases.PRAISED_AT_LAST.match(mention.after)
    praised = at_last or phrases.PRAISED.match(mention.after)
    return bool(praised) and not phrases.NAMES.search(mention.before)


def _suggested(mention: Mention) -> bool:
    set_off = mention.labelled or mention.quotes or phrases.NO_NOUN.match(mention.after)
    if not set_off or phrases.OWN_CLAUSE.match(mention.after):
        return False
    variable = mention.text[mention.start].islower() and not mention.alone
    return not variable and bool(phrases.SUGGESTS.search(mention.before))


def _leading(mentions: list[Mention], only_if_plain: bool) -> Picks:
    """The choices that start a line, less those that are only listed or discussed."""
    leads = [
        m
        for m in mentions
        if m.leads and not m.after.startswith("?")
        if m.labelled or m.quotes or m.shared or phrases.ENDS.match(m.after)
    ]
    offered = [m for m in leads if not (m.listed or m.rejected)]
    if offered and "\n" not in (head := offered[0]).before and not head.before.startswith("…"):
        if only_if_plain and not head.alone:
            return set()
        rivals = [m for m in leads if m.letter != head.letter and not _discusses(head, m)]
        return {m.choice for m in (head, *rivals)}
    if only_if_plain:
        return set()
    # A walk through the choices starts at A, and may have been cut off anywhere.
    if len(leads) > 1 or (offered and offered[0].letter == "A"):
        offered = [m for m in offered if m.alone]
    return {m.choice for m in offered}


def _discusses(head: Mention, other: Mention) -> bool:
    """Whether a later line only comments on a choice that the first line passed over."""
    if other.rejected or (other.bulleted and not head.bulleted):
        return True
    if not other.alone and (head.letter != "A" or (head.alone and head.after[:3].count("\n") > 1)):
        return True
    stop = min(other.start, head.end + 2000)
    return bool(phrases.TURNS_TO_THE_REST.search(head.text, head.end, stop))


def _by_text(text: str, choices: Mapping[str, str], letters: list[Mention]) -> Picks:
    """The choice that a reply names by its text, as its answer or as all that it speaks of."""
    said = text.lower().strip("!\"' ").rstrip(".")
    if whole := [letter for letter, words in choices.items() if words and words == said]:
        return set(whole)
    mentions = by_text(text, choices)
    meant = [m for m in mentions if not m.doubted]
    ended = [m for m in meant if phrases.ENDS.match(m.after) or m.shared]
    if stated := [m for m in ended if phrases.STATES.search(m.before)] + [*filter(_praised, meant)]:
        return {m.choice for m in stated}
    if len({m.letter for m in (*mentions, *letters)}) > 1 or phrases.DOUBTS.search(text):
        return set()
    named = [m for m in ended if not m.start or phrases.EQUATES.search(m.before)]
    named += [m for m in meant if not m.start and re.match(" (?:is|are) ", m.after)]
    return {m.choice for m in named}
