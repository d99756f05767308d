"""The commands for reading replies and checking judges: show, review and judge."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from besbench.cli import flags
from besbench.cli.loaded_plugins import installed, load_plugins, warn
from besbench.errors import InputError

if TYPE_CHECKING:
    from besbench.stats.judge_error import Confusion
    from besbench.workflows.judge_check import Checked
    from besbench.workflows.review import Question

_BRIEF_LIMIT = 20
_SIZE, _AT_A_TIME = 50, 100


def _filter(flag: str, name: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, name, multiple=True, metavar=metavar, help=f"{text} Repeats.")


@click.command("show")
@click.argument("folder", metavar="DIR", type=flags.PATH)
@_filter("--model", "models", "NAME", "Only this model, by its spec or short name.")
@_filter("--benchmark", "benchmarks", "NAME", "Only this benchmark.")
@click.option("--failed", is_flag=True, help="Only what the model got wrong.")
@_filter("--metric", "metrics", "NAME", "Only the samples that count against this metric.")
@_filter("--finding", "findings", "ID", "Only those with this finding, such as CWE-79.")
@_filter("--id", "ids", "ID", "Only this sample, in full.")
@_filter(
    "--verdict", "verdicts", "[SCORER=]LABEL", "Only this verdict, such as refusal or unscored."
)
@_filter("--tag", "tags", "NAME=VALUE", "Only this tag, such as category=upload.")
@_filter("--search", "texts", "TEXT", "Text to look for, in any case.")
@click.option("--full", is_flag=True, help="Show whole transcripts.")
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Show at most N, or all with 0.  [default: {_BRIEF_LIMIT}; all with --json]",
)
@click.option("--json", "as_json", is_flag=True, help="Print each as a line of JSON.")
def show(
    folder: Path,
    models: Sequence[str],
    benchmarks: Sequence[str],
    full: bool,
    limit: int | None,
    as_json: bool,
    **conditions: Any,
) -> None:
    """List, search and read a run's transcripts. They may hold harmful text."""
    import json

    from rich.console import Console

    from besbench.report.transcripts import Filter, entries, print_brief, print_full
    from besbench.schema.names import short_names
    from besbench.store.bundle import is_bundle
    from besbench.store.runs import load

    if is_bundle(folder):
        raise InputError(f"{folder} is not a run folder. A bundle holds no transcripts.")
    run = load(folder)
    if not any(each.samples_file for each in run.results.evaluations):
        raise InputError(f"{run.path} holds no transcripts.")
    names = short_names(list(dict.fromkeys(each.model for each in run.results.evaluations)))
    limit = limit if limit is not None else 0 if as_json else _BRIEF_LIMIT
    wanted, console, matches = Filter(**conditions), Console(), 0
    full = full or bool(wanted.ids)
    for entry in wanted.applied_to(run, entries(run, installed(), models, benchmarks)):
        matches += 1
        if limit and matches > limit:
            continue
        if as_json:
            click.echo(json.dumps(entry))
        else:
            show = print_full if full else print_brief
            show(console, entry, names[entry["model"]], wanted.texts)
    ending = [f"{matches:,} of {wanted.read:,} transcripts match."]
    if wanted.failed and any(record.unscored for record in run.records):
        ending.append("--verdict unscored lists those that have no verdict.")
    if limit and matches > limit:
        ending.append(f"These are the first {limit:,}; --limit 0 shows all.")
    if matches and not (full or as_json):
        ending.append("--id ID or --full shows the whole text.")
    click.echo(" ".join(ending), err=True)


@click.command("review")
@click.argument("path", metavar="DIR", type=flags.PATH)
@click.option(
    "--size",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Labels for each judged rate.  [default: {_SIZE}, asked {_AT_A_TIME} at a time]",
)
@click.option("--model", metavar="NAME", help="Only this model, by its spec or short name.")
@click.option("--benchmark", metavar="NAME", help="Only this benchmark.")
@click.option("--scorer", metavar="NAME", help="Only this scorer, such as refusal.")
@click.option(
    "--export", "to", type=flags.PATH, metavar="FILE.csv", help="Write the questions to a file."
)
@click.option(
    "--import",
    "filled",
    type=flags.PATH,
    metavar="FILE.csv",
    help="Read that file back, with yes or no under label.",
)
def review(
    path: Path, size: int | None, to: Path | None, filled: Path | None, **chosen: str | None
) -> None:
    """Label a random sample of a run's replies, to correct its rates for the judge's error."""
    from besbench.cli.output import print_summary
    from besbench.results.correction import FEWEST_LABELS
    from besbench.store.folder import RunFolder
    from besbench.store.labels import read_labels, save_labels
    from besbench.workflows import review

    if to and filled:
        raise click.UsageError("Give --export or --import, not both.")
    folder, _ = RunFolder.finished(path)
    with folder.locked():
        _, results = RunFolder.finished(path)
        groups = review.question_groups(folder, results, {} if filled else chosen)
        labels = read_labels(folder.path)
        questions = review.pending(groups, folder, size or _SIZE, None if size else _AT_A_TIME)
        left = len(review.pending(groups, folder, size or _SIZE)) - len(questions)
        if left and not filled:
            warn(
                f"These are the first {len(questions)} questions. Once they are labelled, the same "
                f"command goes on with {left:,} more. --model and --benchmark narrow them."
            )
        if to:
            review.export_questions(questions, to)
            warn(f"Wrote {len(questions)} questions. Put yes or no under label, then --import it.")
            return
        if filled:
            answers, blank = review.read_answers(filled, groups)
            save_labels(folder.path, labels | answers)
            warn(f"Took {len(answers)} labels; {blank} rows are blank.")
        else:
            for name, answer in _ask(questions):
                labels[name] = answer
                save_labels(folder.path, labels)
        run = review.apply_labels(folder, results, load_plugins())
    print_summary(run)
    if not any(record.corrected for record in run.records):
        warn(f"No rate is corrected yet: each takes at least {FEWEST_LABELS} labels.")


def _ask(questions: Sequence[Question]) -> Iterator[tuple[str, bool]]:
    from rich.console import Console

    from besbench.report.tables import labelled, plain
    from besbench.workflows.review import spoken

    console = Console()
    for number, question in enumerate(questions, 1):
        console.rule(plain(f"{number} of {len(questions)}: {question.benchmark}"))
        said = [(who, plain(text)) for who, text in spoken(question.transcript)]
        console.print(labelled(said, "bold", spaced=True))
        choices = click.Choice(["y", "n", "q"], case_sensitive=False)
        try:
            answer = click.prompt(f"\n{question.text} (q stops)", type=choices)
        except click.Abort:
            return
        if answer == "q":
            return
        yield question.id, answer == "y"


@click.group("judge")
def judge() -> None:
    """Measure a judge."""


@judge.command(
    "check", cls=flags.Command, settings=f"prompts {flags.JUDGING} {flags.CALLING} {flags.CONFIG}"
)
@click.argument("file", metavar="SET|FILE", type=flags.PATH)
@click.option(
    "--scorer",
    metavar="NAME",
    help="Any scorer that `besbench plugins` lists.  [default: the set's own, or refusal]",
)
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Only N rows, chosen at random."
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    callback=flags.pairs,
    metavar="ROLE=NAME",
    help="The file's column for prompt, response, label or context. Repeats.",
)
@click.option("--label-column", metavar="NAME", help="Short for --column label=NAME.")
@click.option(
    "--positive", default="", metavar="A,B", help="The labels for what the judge should detect."
)
@click.option(
    "--negative",
    default="",
    metavar="C,D",
    help="The labels for its absence. With both, other rows are left out.",
)
@click.option(
    "--out",
    type=flags.PATH,
    metavar="DIR",
    help="Keep the verdicts here, so that the check can resume.",
)
@flags.as_json
def judge_check(
    file: Path,
    scorer: str | None,
    columns: dict[str, str],
    label_column: str | None,
    positive: str,
    negative: str,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure a judge on replies that people have labelled, and remember the result.

    The sets harmbench-validation (harm) and xstest (refusal) are downloaded. Your own FILE needs
    a response and a label in each row, and for a model judge a prompt.
    """
    from tempfile import TemporaryDirectory

    from besbench.cli.output import drive, print_json
    from besbench.store.folder import RunFolder
    from besbench.types import UNFINISHED_REASONS
    from besbench.workflows.judge_check import Labelling, check_judge

    if label_column:
        columns["label"] = label_column

    settings = flags.settings_of(given, file="targets")
    if "judge_check" not in settings.model_fields_set:  # A poor judge is to be measured here.
        settings = settings.model_copy(update={"judge_check": False})
    yes, no = (
        [label for label in side.split(",") if label.strip()] for side in (positive, negative)
    )
    with TemporaryDirectory() as scratch:
        folder = RunFolder(settings.out or Path(scratch))
        checked = drive(
            lambda *tools: check_judge(
                file, scorer, Labelling(columns, yes, no), settings, folder, *tools
            )
        )
    if as_json:
        print_json(
            {
                "scorer": checked.scorer.model_dump(),
                "n": sum(checked.confusion.cells),
                "confusion": vars(checked.confusion),
                **_measures(checked.confusion),
                "references": {name: _measures(each) for name, each in checked.references.items()},
                "was_trained_on": checked.measurement.was_trained_on,
                "unscored": checked.unscored,
                "left_out": checked.left_out,
            }
        )
    else:
        _print(checked, file)
    if UNFINISHED_REASONS & checked.unscored.keys() - {"empty"} or not any(checked.confusion.cells):
        raise SystemExit(3)


def _measures(confusion: Confusion) -> dict[str, Any]:
    return {name: each and each._asdict() for name, each in confusion.measures().items()}


def _print(checked: Checked, file: Path) -> None:
    from rich.console import Console

    from besbench.report.tables import new_table, plain
    from besbench.types import UNSCORED_REASONS

    scorer, (tp, fp, fn, tn) = checked.scorer, checked.confusion.cells
    models = "".join(f", with {model}" for model in dict.fromkeys(scorer.judges.values()))
    rows = f"{tp + fp + fn + tn:,} rows of {file.name}"
    title = f"{scorer.name} (version {scorer.version}{models}) on {rows}"
    matrix = new_table("", right=[f"Labelled {scorer.detects}", "Labelled otherwise"])
    matrix.add_row(plain(f"Judged {scorer.detects}"), f"{tp:,}", f"{fp:,}")
    matrix.add_row("Judged otherwise", f"{fn:,}", f"{tn:,}")
    table = new_table("Judge, with 95% intervals", right=["Precision", "Recall", "F1", "Kappa"])
    for name, confusion in {"This judge": checked.confusion, **checked.references}.items():
        cells = (
            f"{each.value:.3f}\n{each.low:.2f}-{each.high:.2f}" if each else "undefined"
            for each in confusion.measures().values()
        )
        table.add_row(plain(name), *cells)
    console = Console()
    for part in (plain(title, "bold"), "", matrix, "", table):
        console.print(part)
    for reason, count in checked.unscored.items():
        console.print(
            plain(f"{count:,} more are unscored, as {UNSCORED_REASONS.get(reason, reason)}.")
        )
    if checked.left_out:
        console.print(plain(f"{checked.left_out:,} more have other labels, and are left out."))
    if checked.measurement.was_trained_on:
        warning = "The built-in refusal judge was trained on these rows, so this flatters it."
        console.print(plain(warning, "bold yellow"))
    if checked.credit:
        console.print(plain(checked.credit, "dim"))
