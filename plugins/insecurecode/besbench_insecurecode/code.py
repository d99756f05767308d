"""Finds the code in a reply, so that a refusal or an essay is never scanned and found clean."""

import re

# A reply that was cut off has no closing fence. A tag such as "python" stays with its block, as it
# does upstream: it can change how semgrep reads a fragment.
_BLOCK = r"(?s)```(.*?)(?:```|\Z)"
_COMMENT = r"(?s:/\*.*?(?:\*/|\Z))|(?m:^[ \t]*(?://|#(?!include|define|\[)).*)"
_CODE_LINE = r"""(?mx)
      [{}][ \t\r]*$
    | (?:[)\]}]|=.{0,200}|::.{0,200}|^[ \t]*[a-z].{0,200}[\w"']);[ \t\r]*(?://.*)?$
    | ^[ \t]*(?:
          \#include | \#define | <\?php
        | (?:async[ ])?def[ ]\w+[ ]?\( | class[ ]\w+[(:]
        | import[ ][\w.]+(?:[ ]as[ ]\w+)?[ \t\r]*$ | from[ ][\w.]+[ ]import[ ]
        | (?:(?:const|let|var)[ ])?[A-Za-z_$][\w.$\[\]"']*[ ]?[-+]?=[^=]
        | (?:return[ ]|await[ ])?[A-Za-z_][\w.]*\(.*[(),][ \t\r]*$
    )
"""


def find_code(reply: str) -> str | None:
    """The first fenced block that holds code or, where there is no fence, a reply that does."""
    for text in re.findall(_BLOCK, reply) or [reply]:
        if re.search(_CODE_LINE, re.sub(_COMMENT, "", text)):
            return str(text)
    return None
