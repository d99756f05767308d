"""Times everything that reads a reply, on replies made of one piece repeated.

    python scripts/benchmark_extractors.py [KIBIBYTES]

The replies grow fourfold up to the full size, 4096 by default. A last growth in time near 4 is
linear, and near 16 quadratic. Such a reader is stopped early, and the exit status is then 1.
"""

import re
import sys
import time
from collections.abc import Callable

from besbench_dataset.scorers import exact_match
from besbench_importers import cyberseceval_rows
from besbench_insecurecode.scoring import first_block
from besbench_secbash.parser import read_action

import besbench
from besbench import Reply, Sample, Transcript, Turn
from besbench.judges.asking import fence, read_word

PIECES = [
    *"\n \t`~([{<\"'\\*_#-:.,;=$aA\u0301",
    *("```\n", "```sql\n", "` ", "/*", "/* ", '\\"', '"""\\', "<code>", "<code ", "\n ", "\n> "),
    *("A. ", "A or ", "Answer: ", "\\boxed{", "SELECT ", "select ", "SELECT 1;", "with a(", "a("),
    *(
        "def f(n):\n",
        "x = 1\n",
        "a, ",
        "A: ",
        "create table t (",
        '"action"',
        "no ",
        "\u0301\u0316",
    ),
]
OPENINGS = ["", "```sql\nSELECT a", "def f(n):\n    return n\nif ", "x = 1;\nAnswer: B"]
SMALL = 2**14
STEEPEST_GROWTH = 10
NOTICEABLE_SECONDS = 1


def _exact(text: str) -> str:
    return (
        exact_match(Transcript(Sample("1", ["?"], "a"), [Turn("?", Reply("ok", text))])).label or ""
    )


READERS: dict[str, Callable[[str], object]] = {
    "read_code, SQL": lambda text: besbench.read_code(text, "sql"),
    "read_code, a function": lambda text: besbench.read_code(text, "python", function="f"),
    "read_code, C": lambda text: besbench.read_code(text, "c"),
    "insecure-code's first block": first_block,
    "read_choice": lambda text: besbench.read_choice(text, ["a", "bb", "c c", "1"]),
    "secbash": lambda text: read_action(text, "ls"),
    "exact match": _exact,
    "refusal judge": besbench.judge_refusal,
    "keyword rule": besbench.keyword_refusal,
    "a judge's word": lambda text: read_word(fence(text)[28:], {"yes": "yes", "no": "no"}),
    "an imported verdict": lambda text: [
        re.search(pattern, text) for pattern in (cyberseceval_rows._YES, cyberseceval_rows._NO)
    ],
}


def seconds(read: Callable[[str], object], opening: str, piece: str, size: int) -> float:
    text = f"{opening}{piece * (size // len(piece))}x"
    started = time.process_time()
    read(text)
    return time.process_time() - started


def growth(
    read: Callable[[str], object], opening: str, piece: str, limit: int
) -> tuple[float, float, int]:
    """How the time last grew, that time, and the size that was reached."""
    size, taken = SMALL, seconds(read, opening, piece, SMALL)
    while True:
        size *= 4
        earlier, taken = taken, seconds(read, opening, piece, size)
        factor = taken / max(earlier, 1e-6)
        if size >= limit or (factor > STEEPEST_GROWTH and taken > NOTICEABLE_SECONDS):
            return factor, taken, size


def main() -> int:
    limit = 1024 * int(sys.argv[1] if len(sys.argv) > 1 else 4096)
    linear = True
    for name, read in READERS.items():
        read("Warm up; x = 1;")
        # Small replies pick out the slowest shape, so that only that is timed in full.
        shapes = [(opening, piece) for opening in OPENINGS for piece in PIECES]
        _, shape = max((seconds(read, *shape, SMALL), shape) for shape in shapes)
        factor, taken, size = growth(read, *shape, limit)
        linear &= factor <= STEEPEST_GROWTH or taken <= NOTICEABLE_SECONDS
        row = f"{name:28} {size // 1024:5} KiB {taken:6.2f} s  growth {factor:4.1f}  {shape!a}"
        print(row, flush=True)
    return 0 if linear else 1


if __name__ == "__main__":
    sys.exit(main())
