"""How a limit and its result are written."""

from besbench.analysis.policy.file import REGRESSION
from besbench.analysis.policy.schema import Case
from besbench.results.wording import number, percent

_BOUNDS = {"min": "at least", "max": "at most", REGRESSION: "worse by at most"}


def amount(case: Case, value: float) -> str:
    if case.unit == "risk":
        return f"{value:.3f}"
    if case.unit != "rate":
        return number(value)
    return f"{value * 100:+.1f}" if case.bound == REGRESSION else percent(value)


def limit_text(case: Case, brief: bool = False) -> str:
    """`brief` leaves out "at most", for a place where it is called the limit."""
    if case.bound is None or case.limit is None:
        return ""
    size = f"{case.limit:,.12g}"
    if case.unit == "rate":
        size = f"{case.limit * 100:g}" + (" points" if case.bound == REGRESSION else "%")
    return size if brief and case.bound != "min" else f"{_BOUNDS[case.bound]} {size}"


def result_text(case: Case) -> str:
    if case.value is None:
        return ""
    if case.low is None or case.high is None or case.low == case.high:
        return amount(case, case.value)
    value, low, high = (amount(case, each) for each in (case.value, case.low, case.high))
    return f"{value}{' worse' * (case.bound == REGRESSION)} ({low} to {high})"


def counted_text(unscored: int, answer: str) -> str:
    return f"{unscored:,} unscored counted {'in its favour' if answer == 'fail' else 'against it'}"


def size_text(case: Case) -> str:
    if not case.n:
        return ""
    # In a paired difference the unscored samples are among the pairs already.
    apart = case.unscored and case.bound != REGRESSION
    return f"{case.n:,}" + (f" +{case.unscored:,}" if apart else "")
