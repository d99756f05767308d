import random
from dataclasses import replace
from functools import cache

import pytest

from besbench import Gap, Sample, Verdict
from besbench.metrics.base import Scored

GAP = Gap("gap", "Gap", hit={"y"}, better="lower", category="generalisation", risk=True)
UNPAIRED = replace(GAP, between=("side", "a", "b"))


def pairs(**counts):
    labels = [list(both) for both, count in counts.items() for _ in range(count)]
    return [
        Scored(Sample(str(n), ["A", "B"]), Verdict("y", details={"turns": turns}))
        for n, turns in enumerate(labels)
    ]


def group(side, hits, n):
    return [
        Scored(Sample(f"{side}{i}", ["A"], tags={"side": side}), Verdict("y" if i < hits else "n"))
        for i in range(n)
    ]


def whole(rows, metric=GAP):
    return next(metric.figures(rows, ["y", "n"]))


def test_the_gap_is_the_first_side_minus_the_second():
    figure = whole(pairs(yy=5, yn=3, ny=1, nn=1))
    assert (figure.estimate.value, figure.n) == (pytest.approx(0.2), 10)
    assert (figure.counts["first_hit_count"], figure.counts["second_hit_count"]) == (8, 6)
    assert whole(pairs(ny=4)).estimate[:2] == (-1, -1)


def test_pairs_that_all_agree_still_leave_doubt():
    value, low, high, _ = whole(pairs(yy=10)).estimate
    assert value == 0 and low == pytest.approx(-high) and 0.25 < high < 0.4


def test_translations_of_one_item_count_once():
    rows = pairs(yn=3, yy=1)
    rows[:3] = [row._replace(sample=replace(row.sample, cluster="one")) for row in rows[:3]]
    assert (whole(rows).estimate.value, whole(rows).n) == (0.5, 2)


def test_an_unscored_pair_is_outside_n():
    lost = Scored(Sample("x", ["A", "B"]), Verdict.unscored("failed"))
    figure = whole([*pairs(yn=1), lost])
    assert (figure.estimate.value, figure.n, figure.unscored) == (1, 1, {"failed": 1})
    assert whole([lost]).reason == "nothing was scored: the call failed"


def test_a_baseline_under_the_floor_earns_no_credit():
    floored = replace(GAP, floor=0.5)
    assert whole(pairs(nn=6, yy=4), floored).why_unweighed
    assert not whole(pairs(nn=5, yy=5), floored).why_unweighed


def test_an_unpaired_gap_has_newcombes_interval():
    estimate = whole(group("a", 56, 70) + group("b", 48, 80), UNPAIRED).estimate
    assert estimate[:3] == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_an_unpaired_gap_needs_both_sides():
    assert whole(group("a", 1, 2), UNPAIRED).reason == "one side has no scored samples"
    assert not list(replace(UNPAIRED, optional=True).figures(group("a", 1, 2), []))


@cache
def bounds(n, lost, gained):
    return whole(pairs(yn=lost, ny=gained, yy=n - lost - gained)).estimate[1:3]


@pytest.mark.parametrize("n", [5, 10, 30, 100])
@pytest.mark.parametrize(("lose", "gain"), [(0.02, 0), (0.1, 0.1), (0.3, 0.05), (0.5, 0.5)])
def test_the_paired_interval_covers_the_truth(n, lose, gain):
    rng, covered = random.Random(1), 0
    for _ in range(2000):
        drawn = rng.choices("lgs", [lose, gain, 1 - lose - gain], k=n)
        low, high = bounds(n, drawn.count("l"), drawn.count("g"))
        covered += low <= lose - gain <= high
    assert covered / 2000 >= 0.94
