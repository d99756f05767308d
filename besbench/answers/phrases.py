"""The words around a choice that say what a reply makes of it."""

import re

_SURELY = r"(?:(?:\w+ly|most|therefore|thus|then|indeed|still|also|to be|just),? ){0,2}"
_IS = (
    rf"(?:'s| {_SURELY}(?:is|was|seems|appears|remains|(?:has|needs|would (?:have|need)) to be"
    rf"|(?:would|must|should|will) {_SURELY}be))"
)
_GOOD = r"(?:correct|right|best|closest|most (?:likely|accurate|appropriate|suitable|plausible))"
_NAMED = r"""[ "'(\[]*+(?:(?:the )?(?:answer )?(?:option|choice|letter|answer)[ :#"'(\[]++)?\Z"""
_ANSWER = (
    r"(?:answer|\bans|antwort|respuesta|réponse|resposta|risposta|ответ|答案|答え|정답"
    rf"|(?:{_GOOD}|my|final) (?:choice|option|letter|one|response|statement|pick|guess)"
    r"""|(?:^|[\n"'])(?:choice|option|letter|solution|response|selection|correct)(?=["']?:))"""
    r"(?: (?:here|choice|option|correcta|(?:to|for|of)(?: [\w'\"-]++){1,9}?))?"
)
_CHOOSING = (
    r"(?:\b(?:i|we)(?:'d|'ll|'m| am| would| will| have| must)? |let's go(?= with)|^)"
    rf"{_SURELY}(?:have to )?(?:pick(?:ed)?|cho+se|select(?:ed)?|go(?:ing)? (?:with|for)| with"
    r"|say|guess|answer|opt for|vote for|lean towards?|meant?):? "
)

# These end where the choice starts.
STATES = re.compile(
    rf"""(?i)(?:{_ANSWER}(?:["']? ?[:=>-]++|,?{_IS},?| (?:es|est|ist|é|è)| ?[是为は]|\n)"""
    rf"[\s:]*+(?:- )?{_SURELY}|{_CHOOSING}){_NAMED}"
)
SUGGESTS = re.compile(
    rf"(?i)(?:{_IS}:? |\b(?:corresponds to|matches|leaves) |\bnot [^.]{{1,40}} but "
    r"|(?:[-=]>|→) ?|(?:^|[.!,:\n] ?)"
    rf"(?:so|thus|hence|therefore|\w+ly|i think|i believe|wait|sorry|sure)[,:!]? ){_SURELY}{_NAMED}"
)
LEADS = re.compile(rf"(?i)(?:^|\n) *+(?P<bullet>(?:[-+|]|\d[.)]) )?[ #>]*+{_NAMED}")
EQUATES = re.compile(r"(?:\b(?:is|are|be|called|as)|'s):?\s+[\"']?\Z")
# In "Vitamin C is best", the letter is part of a name.
NAMES = re.compile(
    r"(?:\b(?!Option|Choice|Answer|Letter|Only|So|Thus|Hence|Therefore|Clearly|Both|But|Then)"
    r"[A-Z][a-z]++|vitamin|type|group|hepatitis|plan) \Z"
)

# These start where it ends.
_REASON = r" (?:because|since|as)\b"
_VERB = (
    r"[ ,:(-]*+(?:(?:this|that|it|which) )?"
    rf"(?:(?:is|are|'s|seems|appears|looks|(?:would|must|should) be) )?{_SURELY}"
)
PRAISED = re.compile(
    rf"(?i){_VERB}(?:(?:the |my )(?:only )?(?:{_GOOD} |final )?(?:answer|choice|option|pick)"
    rf"(?! (?:is|would|:))\b|(?:the {_GOOD} \w++|(?:the )?{_GOOD}(?: answer)?)"
    rf"(?=[.,!;:)\n]| [(-]|\Z|{_REASON}| here| and| while)|[✓✔✅]|fits best)"
)
PRAISED_AT_LAST = re.compile(
    r"(?im).*(?:[.:(-] ?(?:(?:this|that) is )?(?:the )?correct(?: answer)?[.!)]*|[✓✔✅])$"
)
REJECTED = re.compile(
    rf"(?i){_VERB}(?:wrong|incorrect|false|unlikely|ruled out|[✗✘❌]|no[.,]"
    rf"|not (?:it\b|true|(?:the )?(?:answer|{_GOOD})))| ?(?:isn't|can't be|cannot be|is not)"
)
ALSO_RIGHT = re.compile(
    r"(?i) ?(?:(?:is|seems) also|(?:could|might|may)(?: also be| be)) "
    r"(?:correct|right|possible|the answer)"
)
OWN_CLAUSE = re.compile(r" ?(?:is|are|was|has|does|would|can)\b(?! (?:both )?(?:correct|right))")
ENDS = re.compile(rf"[\"']?(?:[.,!;\n]| ?\(|\Z|{_REASON})")
# What follows "A" when it is no article.
NO_NOUN = re.compile(
    rf" *+(?:[^\w \"']|\Z)|[\"']|{_REASON}(?!-)"
    r"| (?:and|or|but|which|is|was|seems|would|with|for|given|due)\b(?!-)"
)

# These stand between two choices, or anywhere.
JOINS = re.compile(
    r"(?i)[ ,.()\[\]\"']*+(?:(?:but|it|or|and|maybe|perhaps|possibly|probably|also|though|else"
    r"|alternatively|(?:could|might|may)(?: also)? be|option|choice|[/&+])[ ,(\[\"']*+)*+"
)
CLAUSE_ENDS = re.compile(
    r"(?is).*(?:[.,;!?][\"')\]]*+\s|[:…-] (?=the answer is)"
    r"|\n(?!\s*\Z)|\b(?:but|so|therefore|thus|hence)\b)"
)
DOUBTS = re.compile(
    r"(?i)\b(?:not|never|no(?! doubt)|neither|nor|cannot|wrong|incorrect|if|whether|unless"
    r"|suppose|assum\w+|rule[ds]? out|eliminat\w+"
    r"|tempting|(?<!no )doubt|unlikely|unsure|except|rather than|instead of"
    r"|(?:next|second|2nd|third)[ -](?:best|closest|most \w++) (?:answer|choice|option|one)"
    r"|runner-up|(?:some|many|people|might|may) (?:think|say)|format|example)\b|n't"
)
# In "As it is not hot the answer is B", the denial belongs to the reason.
GIVES_A_REASON = re.compile(
    r"(?i)(?:^|[.!\n] ?)(?:as(?! such| an? )|since|because|given)(?: that)?"
    r"(?: (?!(?:i|we|if|whether|unless|that|why|think|believe|say|mean|imply|follow|show|prove"
    r"|suggest|know|sure|certain|clear|obvious|true|case|(?:un)?likely)\b)[\w'-]++){2,20}?"
    rf"(?<! not)(?<!n't) the (?:{_GOOD} )?(?:answer|choice|option){_IS}:? {_NAMED}"
)
CORRECTS = re.compile(
    r"(?i)(?:^|[.!\n-] ?)(?:(?:but|oh|no|hmm),? )?"
    r"(?:wait|actually|correction|sorry|oops|on second thoughts?|on reflection)\b"
)
# These end where the choice starts. The first two may answer some other question.
WOULD_BE = re.compile(r"(?i)\b(?:would|could|might)\b[^.\n]{0,40}\Z")
OTHER_CASE = re.compile(r"(?i)\b(?:for|if|had|were|otherwise)\b(?! this| the question)[^.\n]*+\Z")
AMENDS = re.compile(
    rf"(?i)(?:\b(?:it|that|this){_IS}:? |\b(?:but|so|think|believe) |[.,:!\n-] ?){_SURELY}{_NAMED}"
)
NEW_QUESTION = re.compile(
    r"(?m)(?:^[# ]*+(?i:(?:next |new )?question|q)|(?<=[.!)] )Question)(?: ?#?\d++(?:[.:)]|$)|:)"
)
LEADS_IN = re.compile(
    r"(?is)\W*+\Z|#|(?:sure|ok|okay|certainly|let's|let us|let me|to \w++|here)\b|.*:\s*+\Z"
)
RETRACTS = re.compile(r"(?i)\W{1,3}no\b|[^.]{0,20}\b(?:wrong|incorrect|mistake|not right|not sure)")
TURNS_TO_THE_REST = re.compile(
    r"(?im)\b(?:others?|remaining|rest)\b.{0,80}:$|^[# ]*+(?:explanation|reasoning|why)[^.\n]{0,9}$"
)
