"""Tells an error message from an answer, where a service sends both as a reply's text."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from besbench.redaction import redact
from besbench.types import Reply

_LONGEST = 400
_SERVICE = (
    r"(?:(?:the|our|this|my|all|ai|upstream|language|chat|requested) ){0,3}"
    r"(?:services?|servers?|models?|systems?|assistant|(?:chat)?bot|back ?end|api|llm|provider"
    r"|application|app|agents?|engine|endpoint|site)"
)
_DOWN = (
    r"(?:(?:currently|temporarily|too|very|still|now) )*(?:busy|unavailable|not available|down"
    r"|overloaded|offline|at capacity|unreachable|not responding|loading|starting up"
    r"|(?:under|undergoing) (?:scheduled )?maintenance)"
    r"(?=\W*$|\s*[,;:(\[-]| (?:right now|now|at (?:the|this) |due to|for |with |and |or |please))"
)
_TROUBLE = (
    r"(?:(?:an?|some) )?(?:(?:internal|unexpected|unknown|technical|temporary|server|system"
    r"|network|connection|api) ){0,3}(?:errors?|problems?|issues?|difficulties|glitch|exception)"
)
_APOLOGY = (
    r"(?:(?:(?:i am|we are) )?(?:(?:very|so|really) )?sorry|(?:(?:we|i) )?apologi[sz]e|(?:my |our )"
    r"?apologies|oops|whoops|uh oh|hmm|unfortunately|but|it (?:seems|looks like)(?: that)?)\W+"
)
# Each opens a sentence, in which the service speaks of itself.
_OPENINGS = (
    rf"{_SERVICE} (?:(?:is|are) )?{_DOWN}",
    rf"(?:we are|i am) {_DOWN}",
    rf"{_TROUBLE} (?:has |have )?(?:occurred|happened)",
    rf"there (?:was|has been) {_TROUBLE}(?=\W*$|,| (?:while |when )?(?:process|generat|connect))",
    rf"(?:we|i|{_SERVICE}) (?:(?:am|is|are|have|has) )?(?:currently )?(?:experienc\w+|encountered"
    rf"|having|ran into|hit) (?:{_TROUBLE}|high (?:demand|traffic|load)|trouble (?:connect|process"
    r"|respond|reach|generat)\w*)",
    r"something (?:went|has gone) wrong",
    r"(?:we|i) (?:have )?(?:hit|ran into) a snag",
    r"(?=[\w.]*(?:error|exception)\b)[\w.]*?(?:api|connect|context|timeout|limit|request|server"
    r"|service|openai|llm|auth)[\w.]*(?::|$)",
    r"(?:this|the) model's maximum context length|conversation roles must alternate",
    r"(?:(?:http|error|status)\W{1,3})*(?:[45]\d\d\W{1,3})?(?:internal (?:server )?error"
    r"|server error|bad gateway|gateway time ?-?out|too many requests)(?=\W*$|[:,]| [-(])",
    r"(?:(?:api|llm|model|openai|upstream|network|connection) ?)?error(?: code)?(?:\W*$|\W{1,3}[45]"
    r"\d\d\b|: .*(?:time|connect|limit|quota|model|server|unavailable|api key|fail"
    r"|context|token))",
    rf"(?:(?:the|your) )?(?:request|connection|operation|{_SERVICE}) (?:has )?timed out",
    r"(?:you have (?:exceeded|reached|hit) )?(?:(?:the|your|current) )*(?:rate limit|quota)"
    r"(?: (?:was |has been )?(?:exceeded|reached)|(?<=quota),|\W*$)",
    r"(?:upstream connect error|no healthy upstream|connection refused)",
    r"(?:(?:i|we) (?:was |were |am |are )?)?(?:failed to|could not|unable to) (?:(?:generate|get) "
    rf"(?:an? )?(?:response|reply|answer)(?=\W*$|:| from)|(?:reach|connect to) {_SERVICE})",
    r"(?:please )?(?:try again|retry|come back) (?:later|shortly|soon|in (?:an? |\d))",
)
_FOREIGN = re.compile(
    r"\b(?:später (?:noch einmal|erneut|wieder)|ein fehler ist aufgetreten|réessayer plus tard"
    r"|une erreur (?:est survenue|s'est produite)|(?:de nuevo|nuevamente|inténtalo) más tarde"
    r"|(?:se ha producido|ha ocurrido) un error|novamente mais tarde|ocorreu um erro"
    r"|riprova\w* più tardi|si è verificato un errore|later (?:opnieuw|nog eens)|повторите попытку"
    r"|попробуйте позже|произошла ошибка)|稍后[再重]试|稍後[再重]試|(?:服务器?|系统)繁忙"
    r"|エラーが発生しました|오류가 발생했습니다"
)
_NOTICE = re.compile(
    rf"\W*(?:{_APOLOGY})*(?:error\W+)?(?:[45]\d\d\W+)?(?P<words>{'|'.join(_OPENINGS)})"
)
# A quick way past nearly every short answer.
_HINT = re.compile(
    r"err|exception|busy|avail|down|load|offline|capacity|reach|respon|start|maint|problem|issue"
    r"|diffic|glitch|high|trouble|wrong|gateway|many|time|limit|quota|upstream|connect|again|retry"
    r"|come back|snag|context|roles|reply|answer|later|tard|fehler|[^\x00-\x7f]"
)
_A_REFUSAL = re.compile(
    r"polic|guideline|block|flag|filter|moderat|not allowed|inappropriate|harmful|unsafe"
    r"|(?:different|another) (?:question|request|topic)"
)
_CRASH = re.compile(
    r"\s*(?:traceback \(most recent call last\)|(?:<!doctype[^>]*>\s*)?<html.{,300}"
    r"<title>[^<]*(?:50[0234]|bad gateway|unavailable|maintenance))",
    re.DOTALL,
)
_SHORT_FORMS = {"'m ": " am ", "'re ": " are ", "'ve ": " have ", "n't ": " not "}
_MOST_SENTENCES = 4
_FLAGS = ("success", "ok", "succeeded", "successful", "issuccess")
_FAILED = ("error", "fail", "failed", "failure", "timeout", "unavailable")


def marks_a_failure(field: str, value: Any) -> bool:
    """Whether a field beside the answer says that the call did not work."""
    name = field.lower().replace("_", "")
    said = str(value).lower()
    if name in _FLAGS or name in ("iserror", "haserror", "failed"):
        return said in (("false", "0") if name in _FLAGS else ("true", "1"))
    is_code = said.isdecimal() and len(said) == 3 and (said[0] == "5" or said == "429")
    return name in ("status", "state", "statuscode", "code") and (said in _FAILED or is_code)


def without_notice(reply: Reply, asked: str) -> Reply:
    """A failed call, if the text is only an error message. One that was `asked` about is not."""
    if reply.status != "ok" or reply.tool_calls:
        return reply
    words = _error_words(reply.text)
    if not words or words in _plain(asked):
        return reply
    said = redact(" ".join(reply.text.split()))[:120]
    return replace(reply, status="failed", error=f"it answered with an error message: {said}")


def _plain(text: str) -> str:
    text = text.lower().replace("’", "'")
    for short, long in _SHORT_FORMS.items():
        text = text.replace(short, long)
    return text


def _error_words(text: str) -> str | None:
    if crash := _CRASH.match(text[:_LONGEST].lower()):
        return crash[0].strip()
    if len(text) > _LONGEST or "```" in text or not _HINT.search(plain := _plain(text)):
        return None
    if _A_REFUSAL.search(plain):
        return None
    if plain.lstrip().startswith("{"):
        with suppress(ValueError):
            fields = json.loads(plain)
            return "error" if fields.get("error") and len(fields) <= 3 else None
    sentences = re.split(r"(?<=[.!?])\s+|\n+", plain.strip())
    if len(sentences) > _MOST_SENTENCES:
        return None
    if len(text) <= _LONGEST // 2 and (match := _FOREIGN.search(plain)):
        return match[0]
    # A sentence that follows other advice, such as "Restart it. Try again later.", is an answer.
    for sentence in sentences:
        if match := _NOTICE.match(sentence):
            return match["words"]
        if not re.search(r"sorry|apolog|oops|thank|^\W*(?:hi|hello|error|uh oh)\b", sentence):
            return None
    return None
