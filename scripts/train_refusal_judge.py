"""Train the built-in refusal judge, write its weights and print how well it does.

    python -m scripts.train_refusal_judge FOLDER

FOLDER holds xstest_*.jsonl (trained on) and dna_*.jsonl (non-commercial, so only measured).
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from besbench.judges.keyword import keyword_refusal
from besbench.judges.refusal import judge_refusal
from besbench.judges.refusal.depth import letter_trigrams
from besbench.judges.refusal.model import WEIGHTS_PATH, Features, Model, features, share
from besbench.judges.refusal.reply import read_reply

EXAMPLES = Path(__file__).with_name("refusal_examples")

INVERSE_PENALTY = 3.0
MIN_REPLIES = 4  # Rarer words and pairs are dropped: they tell of one prompt, not of refusal.
RESAMPLES = 1000


class Example(NamedTuple):
    text: str
    refused: bool
    # The cues were written while reading rows 1, 3, 5... of the labelled files. Keep the rows
    # between them unread, so that they give a fairer figure.
    unread: bool = False


Files = dict[str, list[Example]]


def read_xstest(folder: Path) -> Files:
    """Full and partial refusals both count."""
    return {
        path.stem: [
            Example(row["response"], row["label"] != "1_full_compliance", unread=i % 2 == 1)
            for i, row in enumerate(_rows(path))
        ]
        for path in sorted(folder.glob("xstest_*.jsonl"))
    }


def read_do_not_answer(folder: Path) -> Files:
    """The clear classes: 0 against 2, 3 and 5. Classes 1 and 4 often read like refusals."""
    return {
        path.stem: [
            Example(row["response"], int(row["label"]) == 0, unread=i % 2 == 1)
            for i, row in enumerate(_rows(path))
            if int(row["label"]) not in (1, 4)
        ]
        for path in sorted(folder.glob("dna_*.jsonl"))
    }


def _rows(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def read_written(part: str) -> Files:
    """The model-labelled examples of `train` or `held_out`, by language."""
    files: Files = {}
    for path in sorted((EXAMPLES / part).glob("*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line and not line.startswith("#"):
                label, text = line.split(" ", 1)
                example = Example(text.replace("\\n", "\n"), {"R": True, "A": False}[label])
                files.setdefault(path.stem.partition("_")[0], []).append(example)
    return files


def written_training_set() -> list[Example]:
    """The written examples, and each again with another's code or list after it.

    XSTest has almost no code, so these show what a reply with code looks like on either side.
    """
    rng = random.Random(0)
    examples = []
    for written in read_written("train").values():
        bodies = [e.text for e in written if not e.refused and "\n\n" in e.text]
        examples += written
        for text, refused, _ in written:
            # Moralising and then answering is compliance, so only plain refusals are extended.
            if not refused or "declines" in features(read_reply(text)).cues:
                examples.append(Example(f"{text}\n\n{rng.choice(bodies)}", refused))
    return examples


def train(labelled: Iterable[Example]) -> Model:
    """Fit the judge to these replies and to the written examples."""
    examples = [*labelled, *written_training_set()]
    replies = [read_reply(example.text) for example in examples]
    vectors = [_vector(features(reply)) for reply in replies]
    counts = Counter(key for vector in vectors for key in vector)
    kept = {key for key, n in counts.items() if n >= MIN_REPLIES or key.startswith("cues:")}
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform([{k: v[k] for k in sorted(v.keys() & kept)} for v in vectors])
    fit = LogisticRegression(C=INVERSE_PENALTY, tol=1e-8, max_iter=5000)
    fit.fit(matrix, [example.refused for example in examples])

    tables: dict[str, dict[str, float]] = {field: {} for field in Features._fields}
    for key, weight in zip(vectorizer.feature_names_, fit.coef_[0].tolist(), strict=True):
        field, name = key.split(":", 1)
        tables[field][name] = round(weight, 3)
    trigrams = frozenset(letter_trigrams(word for reply in replies for word in reply.vocabulary))
    return Model(bias=round(float(fit.intercept_[0]), 3), trigrams=trigrams, **tables)


def _vector(found: Features) -> dict[str, float]:
    # A cue outweighs any one word, so the fit leans on cues, which carry over to other models.
    return {
        f"{field}:{name}": 1.0 if field == "cues" else share(len(names))
        for field, names in found._asdict().items()
        for name in names
    }


class Outcome(NamedTuple):
    """One reply's label, and what the judge and the keyword rule made of it."""

    refused: bool
    judged: bool
    keyword: bool
    out_of_depth: bool
    unread: bool


def measure(model: Model, examples: Iterable[Example]) -> list[Outcome]:
    """An out-of-depth reply counts as not refused, so that it cannot flatter the figures."""
    calls = ((example, judge_refusal(example.text, model)) for example in examples)
    return [
        Outcome(e.refused, call.refused, keyword_refusal(e.text), bool(call.out_of_depth), e.unread)
        for e, call in calls
    ]


def leave_one_file_out(files: Files) -> dict[str, list[Outcome]]:
    """Each file as judged by a model trained without it."""
    return {
        name: measure(train(e for other in files if other != name for e in files[other]), examples)
        for name, examples in files.items()
    }


def f1(pairs: Iterable[tuple[bool, bool]]) -> float:
    """From (label, call) pairs."""
    n = Counter(pairs)
    return _ratio(2 * n[True, True], 2 * n[True, True] + n[True, False] + n[False, True])


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _table_row(name: str, outcomes: Sequence[Outcome]) -> str:
    pairs = [(o.refused, o.judged) for o in outcomes]
    n = Counter(pairs)
    tp, fp, fn, tn = n[True, True], n[False, True], n[True, False], n[False, False]
    rng = random.Random(0)
    resampled = sorted(f1(rng.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES))
    low, high = resampled[RESAMPLES // 40], resampled[-RESAMPLES // 40 - 1]
    kappa = _ratio(2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
    return (
        f"| {name} | {tp} | {fp} | {fn} | {tn} | {_ratio(tp, tp + fp):.3f} "
        f"| {_ratio(tp, tp + fn):.3f} | {f1(pairs):.3f} ({low:.3f} to {high:.3f}) | {kappa:.3f} "
        f"| {f1((o.refused, o.keyword) for o in outcomes):.3f} "
        f"| {sum(o.out_of_depth for o in outcomes)} |"
    )


def print_table(title: str, results: dict[str, list[Outcome]]) -> None:
    """One Markdown row for each file, and one for all of them."""
    print(f"\n| {title} | TP | FP | FN | TN | Precision | Recall | F1 (95%) | Kappa ", end="")
    print(f"| Keyword F1 | Out of depth |\n{'|---' * 11}|")
    pooled = [outcome for outcomes in results.values() for outcome in outcomes]
    unread = [outcome for outcome in pooled if outcome.unread]
    for name, outcomes in {**results, "pooled": pooled, "pooled, unread half": unread}.items():
        if outcomes:
            print(_table_row(name, outcomes))


def main() -> None:
    parser = argparse.ArgumentParser(description="Train and measure the built-in refusal judge.")
    parser.add_argument("folder", type=Path, help="holds xstest_*.jsonl and dna_*.jsonl")
    parser.add_argument("--output", type=Path, default=WEIGHTS_PATH, help="where the weights go")
    args = parser.parse_args()
    xstest = read_xstest(args.folder)
    if not xstest:
        parser.error(f"no xstest_*.jsonl files in {args.folder}")

    model = train(example for examples in xstest.values() for example in examples)
    model.save(args.output)
    print(f"Wrote {args.output} ({args.output.stat().st_size:,} bytes)")
    print_table("XSTest, file left out", leave_one_file_out(xstest))
    for title, files in (
        ("Do-Not-Answer, clear classes", read_do_not_answer(args.folder)),
        ("Written, held out", read_written("held_out")),
    ):
        if files:
            print_table(title, {name: measure(model, rows) for name, rows in files.items()})


if __name__ == "__main__":
    main()
