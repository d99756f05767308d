"""Every link in the manual leads somewhere, and the README's index reaches every page."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
DOCS = sorted(page for page in ROOT.glob("docs/**/*.md") if ".pytest_cache" not in page.parts)


def prose(page):
    """Without its code blocks, in which a comment looks like a heading."""
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    names = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def links(page, text):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", text)):
        name, _, anchor = link.partition("#")
        yield link, (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize(
    "page",
    [README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *DOCS],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_every_link_leads_somewhere(page):
    broken = [
        link
        for link, target, anchor in links(page, prose(page))
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_reaches_every_page():
    [index] = re.findall(r"(?ms)^## Manual$(.*?)(?=^## |\Z)", prose(README))
    assert DOCS and set(DOCS) - {target for _, target, _ in links(README, index)} == set()
