"""Writes docs/commands.md from the commands' own help. A test fails when it is out of date."""

import re
from collections.abc import Iterator
from pathlib import Path

import click

from besbench.cli import cli
from besbench.cli.flags import Command

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
_HEAD = """\
# Command reference

`python scripts/write_commands.py` makes this page from `--help`. A flag that several commands share
is explained under the first of them."""
_FIRST = ("run", "check", "compare", "report", "show")


def _commands(group: click.Group, parent: click.Context) -> Iterator[click.Context]:
    names = group.list_commands(parent)
    for name in sorted(
        names, key=lambda name: _FIRST.index(name) if name in _FIRST else len(names)
    ):
        _, command, _ = group.resolve_command(parent, [name])
        assert command
        context = click.Context(command, parent, name)
        yield from _commands(command, context) if isinstance(command, click.Group) else [context]


def _plain(help_text: str) -> str:
    """Without the ranges of numbers, which an error message gives when they matter."""
    return " ".join(re.sub(r"\[[\d<=]*x[<>=\d]+\]", "", help_text).split())


def _section(context: click.Context, seen: set[tuple[str, str]]) -> Iterator[str]:
    command = context.command
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"## `{' '.join([context.command_path, *arguments])}`"
    for paragraph in (command.help or "").split("\n\n"):
        lines = [line.strip() for line in paragraph.strip().splitlines()]
        yield "\n".join(["```", *lines[1:], "```"]) if lines[0] == "\b" else " ".join(lines)
    options = (each for each in command.get_params(context) if isinstance(each, click.Option))
    records = [r for each in options if each.name != "help" if (r := each.get_help_record(context))]
    groups = command.help_groups(context) if isinstance(command, Command) else {"": records}
    own = [record for record in records if record not in seen]
    for title, group in groups.items():
        if lines := [f"- `{flag}`: {_plain(text)}" for flag, text in group if (flag, text) in own]:
            yield from [f"**{title}**"] * (len(groups) > 1)
            yield "\n".join(lines)
    if shared := [
        f"`{flag.split(', ')[-1].split()[0]}`" for flag, text in records if (flag, text) in seen
    ]:
        yield f"It {'also ' * bool(own)}takes {', '.join(shared)}."
    seen.update(records)


def page() -> str:
    seen: set[tuple[str, str]] = set()
    with click.Context(cli, info_name="besbench") as root:
        blocks = [block for each in _commands(cli, root) for block in _section(each, seen)]
    return "\n\n".join([_HEAD, *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
