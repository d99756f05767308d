"""Finds which lettered choice a reply makes. In doubt none is, as a wrong pick is worse."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from string import ascii_uppercase

from besbench.answers import phrases

_CONTEXT_CHARS = 160
_AT_EACH_END = 100
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN = _FULL_WIDTH | str.maketrans("‘’“”–—•。、\xa0\t", "''\"\"---.,  ", "`$\r\u200b")
_BOXED = re.compile(r"\\(?:boxed|fbox)\b|<\|begin_of_box\|>|(?i:<(?:final_)?answer>)")
_MARKUP = re.compile(
    r"\\(?:text|math)[a-z]{0,4}\b|\\(?:bf|rm|displaystyle|left|right|quad)\b|\\[][(),;! ]|[{}*]"
    r"|(?<!\w)_++|(?<!_)_++(?!\w)|</?[a-z_]{1,14}>|<\|end_of_box\|>"
)
_LETTER = re.compile(
    r"(?:(?<![\w°^\\])(?<!\w['./(-])|(?<=[是为は])|(?<=\b[A-Z]/))[A-Za-z](?![\w+#]|['-]\w|\.[a-z]\.)"
)
_LABEL = re.compile(r"""["']?(?:[)\]][.:,]?|[.:](?!\d)|[,;]| ?-(?= )| \|| *+(?=\n|$))["']? *+""")
_OPENERS = re.compile(r"[ (\"']*+")
# An answer comes first or last, so the middle of a longer reply is not read.
_END_CHARS = 20_000
Picks = set[str | None]
"""None stands for a hedge, such as "B or C"."""


@dataclass
class Mention:
    letter: str
    text: str
    """The whole reply."""
    start: int
    end: int
    """Past the choice's own text, if that follows the letter."""
    labelled: bool = False
    """It is set off as a label is: "B." or "(B)"."""
    quotes: str | None = None
    """The letter of the choice whose text follows."""
    own: str = ""
    """The text of its choice, where the reply may go on to give only the start of that."""
    shared: bool = False
    """It is offered along with another."""
    listed: bool = False
    """It is one of a list of the choices."""

    @cached_property
    def before(self) -> str:
        cut = max(self.start - _CONTEXT_CHARS, 0)
        return ("…" if cut else "") + self.text[cut : self.start]

    @cached_property
    def after(self) -> str:
        return self.text[self.end : self.end + _CONTEXT_CHARS]

    @cached_property
    def leads(self) -> re.Match[str] | None:
        return phrases.LEADS.search(self.before)

    @property
    def bulleted(self) -> bool:
        return bool(self.leads and self.leads["bullet"])

    @property
    def alone(self) -> bool:
        """Nothing more is said on its line."""
        return not self.after.partition("\n")[0].strip(" .,!)\"'|")

    @property
    def rejected(self) -> bool:
        """The words after it rule it out, and are not just how its choice opens."""
        if not (found := phrases.REJECTED.match(self.after)):
            return False
        words = re.findall(r"\w++", found[0].lower())
        return not words or words != re.findall(r"\w++", self.own[:_CONTEXT_CHARS])[: len(words)]

    @property
    def doubted(self) -> bool:
        """Its clause denies, supposes or asks."""
        earlier = phrases.CLAUSE_ENDS.match(self.before)
        denied = phrases.DOUBTS.search(self.before, earlier.end() if earlier else 0)
        if denied and phrases.GIVES_A_REASON.search(self.before):
            ended = self.text[self.end - 2 : self.end].strip().endswith(".") or self.alone
            return not ended
        return bool(denied) or self.after.startswith("?")

    @property
    def choice(self) -> str | None:
        clear = not (self.shared or self.listed) and self.quotes in (None, self.letter)
        return self.letter if clear else None


def plain(text: str) -> str:
    """Without Markdown, LaTeX or tags. A box around an answer becomes words."""
    text = _BOXED.sub(" Final answer: ", text).translate(_PLAIN)
    text = _MARKUP.sub("", re.sub(r"(?m)^ *+\* ", "- ", text))
    return re.sub(r" ++", " ", text).replace(" \n", "\n").strip()


def by_letter(text: str, choices: Mapping[str, str]) -> list[Mention]:
    mentions = _first_and_last(list(_letters(text, choices)))
    for one, other in pairwise(mentions):
        if one.letter != other.letter and not other.rejected:
            _mark_shared(one, other, text[one.end : other.start])
            if _follows_in_a_list(one, other):
                one.listed = other.listed = True
    return mentions


def by_text(text: str, choices: Mapping[str, str]) -> list[Mention]:
    mentions: list[Mention] = []
    for word in re.finditer(r"""(?<![^\s("':])((?i:the|an?) )?[^\s("']""", text):
        if mentions and word.start() < mentions[-1].end:
            continue
        for at in {word.start(): None, word.end() - 1: None}:
            letter, end = _quoted(text, at, choices)
            if letter:
                twins = list(choices.values()).count(choices[letter]) > 1
                mentions.append(Mention(letter, text, word.start(), end, shared=twins))
                break
    mentions = _first_and_last(mentions)
    for one, other in pairwise(mentions):
        if one.letter != other.letter:
            _mark_shared(one, other, re.sub(r"[\n-]", " ", text[one.end : other.start]))
    return mentions


def _first_and_last(mentions: list[Mention]) -> list[Mention]:
    return mentions[:_AT_EACH_END] + mentions[_AT_EACH_END:][-_AT_EACH_END:]


def _letters(text: str, choices: Mapping[str, str]) -> Iterator[Mention]:
    end = 0
    for found in _LETTER.finditer(text):
        letter, start = found[0].upper(), found.start()
        if letter not in choices or start < end or _quoted(text, start, choices)[1] > start + 2:
            continue  # It may be part of a choice's text, as in "B cells".
        label = _LABEL.match(text, found.end())
        end = label.end() if label else found.end()
        opened = _OPENERS.match(text, end)
        quotes, past = _quoted(text, opened.end() if opened else end, choices, letter)
        # Another choice's text contradicts the letter, unless it only starts a sentence.
        contradicts = label and re.match(r"""[.)"']* ?(?:\n|$)""", text[past : past + 4])
        if (quotes == letter and (label or found[0] != "a")) or (quotes and contradicts):
            end = past + text.startswith(")", past)
            yield Mention(letter, text, start, end, bool(label), quotes)
        elif label or (found[0] not in "AI" and found[0].isupper()):
            own = choices[letter] if label else ""
            yield Mention(letter, text, start, end, bool(label), own=own)
        elif phrases.NO_NOUN.match(text, end):
            yield Mention(letter, text, start, end)


def _quoted(
    text: str, at: int, choices: Mapping[str, str], own: str = ""
) -> tuple[str | None, int]:
    """The choice whose text stands here, and where that ends."""
    found = [
        (len(words), letter == own, letter)
        for letter, words in choices.items()
        if words and text[at : at + len(words)].lower() == words
        if not re.match(r"\w|[.,/-]\w", text[at + len(words) : at + len(words) + 2])
    ]
    length, _, letter = max(found, default=(0, False, None))
    return letter, at + length


def _mark_shared(one: Mention, other: Mention, gap: str) -> None:
    new_sentence = "." in one.text[one.end - 2 : one.end + 2] and not re.search("[a-z]", gap)
    if new_sentence or not phrases.JOINS.fullmatch(gap) or (one.doubted and "but" in gap):
        return
    if re.search(r"(?i)\bor\b", gap) or not phrases.OWN_CLAUSE.match(other.after):
        one.shared = other.shared = True


def _follows_in_a_list(one: Mention, other: Mention) -> bool:
    if ord(other.letter) != ord(one.letter) + 1 or not (one.labelled and other.labelled):
        return False
    if one.alone and not other.alone and (one.quotes or other.quotes):
        return False  # An answer, and then a comment on the next choice.
    _, broken, between = one.text[one.end : other.start].partition("\n")
    if broken:
        next_line = other.leads and "\n" not in between.lstrip("\n")
        return bool(next_line) and one.bulleted == other.bulleted
    said = phrases.STATES.search(other.before) or phrases.SUGGESTS.search(other.before)
    return not said and (one.letter == "A" or one.listed)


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
