"""The parts that every terminal view is made of."""

from collections.abc import Iterable

from rich import box
from rich.table import Table
from rich.text import Text

from besbench.report.escaping import inert

ANSWER_STYLES = {
    "fail": "bold red",
    "inconclusive": "bold yellow",
    "pass": "green",
    "skipped": "dim",
}


def plain(text: str, style: str = "") -> Text:
    """Text that rich reads no markup in, and a terminal no escapes."""
    return Text(inert(text), style)


def new_table(*left: str, right: Iterable[str] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for header in left:
        table.add_column(header, overflow="fold")
    for header in right:
        table.add_column(header, justify="right", no_wrap=True)
    return table


def labelled(rows: Iterable[tuple[str, Text]], style: str = "dim", spaced: bool = False) -> Table:
    """Paragraphs with a label beside each."""
    grid = Table.grid(padding=(int(spaced), 2))
    grid.add_column(no_wrap=True, style=style)
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(plain(label), text)
    return grid


def trimmed(names: Iterable[str]) -> list[str]:
    """Names for narrow columns, without the first and last parts that all of them share."""
    parts = [name.split("-") for name in names]
    for end in (0, -1):
        while len({each[end] for each in parts}) == 1 < min(map(len, parts), default=0):
            for each in parts:
                del each[end]
    return ["-".join(each) for each in parts]
