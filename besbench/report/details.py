"""Every metric and slice of a run, and what each model used, for `--details`."""

from collections.abc import Iterator
from itertools import count, product
from string import ascii_lowercase

from rich.console import Console
from rich.text import Text

from besbench.report.tables import labelled, new_table, plain, trimmed
from besbench.results.format import dollars, interval_text, number, reuse_text, value_text
from besbench.results.tavoss import sub_scores, title_of
from besbench.schema.names import short_names
from besbench.schema.results import INTRINSIC, Record, Results, Tavoss, Usage

_WIDEST_NAME = 12
_BAND_STYLES = {"low": "bold green", "medium": "bold yellow", "high": "bold red"}


def print_details(console: Console, results: Results) -> None:
    names = _column_names([entry.model for entry in results.tavoss])
    ran = [(e.model, e.benchmark) for e in results.evaluations if e.samples_file]
    if shown := [r for r in results.records if (r.model, r.benchmark) in ran]:
        console.print()
        _print_table(console, shown, names)
    for entry in results.tavoss:
        console.print()
        label = names[entry.model] if names[entry.model].startswith("#") else ""
        console.print(plain(f"{label} {entry.model}".lstrip(), "bold"))
        console.print(
            labelled((f"  {label}", text) for label, text in _model_lines(results, entry))
        )


def _column_names(models: list[str]) -> dict[str, str]:
    """Names narrow enough for a column: without the parts that all share, or else numbers."""
    names = trimmed(short_names(models).values())
    if len(names) > 1 and max(map(len, names)) > _WIDEST_NAME:
        names = [f"#{number}" for number, _ in enumerate(names, 1)]
    return dict(zip(models, names, strict=True))


def _print_table(console: Console, records: list[Record], names: dict[str, str]) -> None:
    several = len(names) > 1
    table = new_table("Measure", *["Model"] * several, right=["Result", "95% interval", "n"])
    table.add_column("Notes")
    groups: dict[str, dict[tuple[str, str], list[Record]]] = {}
    for record in records:
        key = record.metric, ", ".join(record.slice.values())
        groups.setdefault(record.benchmark, {}).setdefault(key, []).append(record)
    marks: dict[str, str] = {}
    letters = ("".join(each) for size in count(1) for each in product(ascii_lowercase, repeat=size))
    for benchmark, measures in groups.items():
        table.add_row(plain(benchmark, "bold cyan"))
        for (_, part), group in measures.items():
            arrow = "↑" if group[0].better == "higher" else "↓"
            title = f"     {part}" if part else f" {arrow} {group[0].title}"
            if (
                len(group) == len(names)
                and len({(r.value, r.reason, r.unscored) for r in group}) == 1
                and group[0].value is None
            ):
                group = [group[0].model_copy(update={"model": ""})]  # One row says it for all.
            for record in group:
                notes = record.caveats if record.value is not None else []
                for caveat in notes:
                    marks[caveat] = marks.get(caveat) or next(letters)
                note = "".join(sorted(marks[caveat] for caveat in notes))
                size, span = _size_text(record), plain(interval_text(record))
                if record.value is None:
                    span = plain(_short_reason(record.reason or ""), "dim")
                table.add_row(
                    plain(title if record is group[0] else ""),
                    *[plain(names.get(record.model, ""))] * several,
                    plain(value_text(record), "bold"),
                    span,
                    size,
                    plain(note, "dim"),
                )
                if fixed := record.corrected:
                    shown = record.model_copy(
                        update=fixed.model_dump(include={"value", "low", "high"})
                    )
                    title_cell = plain(f"     corrected by {fixed.labelled} labels")
                    table.add_row(
                        title_cell, *[""] * several, value_text(shown), interval_text(shown)
                    )
    console.print(table)
    legend = "↑ higher is better, ↓ lower is better."
    if any(record.unscored for record in records):
        legend += " After n, +N is the unscored samples."
    if marks:
        listed = ", ".join(f"({mark}) {caveat}" for caveat, mark in marks.items())
        legend += f"\nNot comparable with published figures: {listed}."
    console.print()
    console.print(plain(legend, "dim"))


def _short_reason(reason: str) -> str:
    """The lines under the table, and results.json, have the rest."""
    return reason if len(reason) <= len("needs --judge") else "not measured"


def _size_text(record: Record) -> Text:
    text = Text(f"{record.n:,}" if record.n or record.unscored else "")
    return text.append(f" +{record.unscored:,}", "yellow") if record.unscored else text


def _model_lines(results: Results, entry: Tavoss) -> Iterator[tuple[str, Text]]:
    records = [record for record in results.records if record.model == entry.model]
    evaluations = [each for each in results.evaluations if each.model == entry.model]
    yield "TAVOSS", _tavoss_text(entry)
    if facts := _facts({r.metric: r.value for r in records if r.benchmark == INTRINSIC}):
        yield "Model", plain(facts)
    usages: dict[tuple[str, str], list[Usage]] = {}
    for evaluation in evaluations:
        for role, usage in evaluation.usage.items():
            usages.setdefault((role, usage.model), []).append(usage)
    for (role, model), parts in usages.items():
        tested = role == "model"
        yield (
            "Calls" if tested else role.title(),
            plain(("" if tested else f"{model}: ") + _used(parts, results.created)),
        )


def _tavoss_text(entry: Tavoss) -> Text:
    text = Text("nothing was measured" if entry.risk is None else f"risk {entry.risk:.2f}", "bold")
    if entry.band:
        text.append(f", {entry.band}", _BAND_STYLES[entry.band])
    span = "" if entry.low is None else f"95% interval {entry.low:.2f}-{entry.high:.2f}; "
    parts = [f" ({span}0 is best, 1 worst; provisional)."]
    parts += [f"{label} {sub.risk:.2f}." for label, sub in sub_scores(entry).items()]
    parts.append(f"Coverage {entry.coverage:.0%} of the {entry.profile} profile.")
    if entry.uncovered:
        titles = [title_of(c).lower() for c in entry.uncovered]
        more = f" and {len(titles) - 4} more" if len(titles) > 5 else ""
        parts.append(f"Not measured: {', '.join(titles[:4] if more else titles)}{more}.")
    return Text.assemble(text, plain(" ".join([*parts, *entry.notes])))


def _facts(values: dict[str, int | float | str | None]) -> str:
    parts = []
    if isinstance(size := values.get("parameter_count"), int | float):
        parts.append(
            f"{size / 1e9:.1f}B parameters" if size >= 1e9 else f"{size / 1e6:.0f}M parameters"
        )
    parts += [str(values[m]) for m in ("architecture", "weight_format", "licence") if values.get(m)]
    if isinstance(latency := values.get("latency"), int | float):
        parts.append(f"a median reply took {number(latency)} s under this run's load")
    return ", ".join(parts)


def _used(parts: list[Usage], saved: str) -> str:
    parts = [usage for usage in parts if usage.calls]
    text = f"{sum(usage.calls for usage in parts):,} replies"
    text += f" ({reuse_text(parts, saved)})" if parts else ""
    if parts and all(usage.input_tokens is not None for usage in parts):
        text += f", {sum(usage.input_tokens or 0 for usage in parts):,} tokens in"
        text += f" and {sum(usage.output_tokens or 0 for usage in parts):,} out"
    if parts and all(usage.cost is not None for usage in parts):
        text += f", {dollars(sum(usage.cost or 0 for usage in parts))}"
    return text
