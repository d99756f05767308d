import random
import statistics
from collections import Counter

import pytest
from scipy.stats import binomtest

from besbench import Sample
from besbench.engine.plan import stratified
from besbench.stats import intervals


@pytest.mark.parametrize(("hits", "n"), [(0, 7), (7, 7), (1, 750), (373, 431)])
def test_wilson_matches_scipy(hits, n):
    theirs = binomtest(hits, n).proportion_ci(method="wilson")
    assert intervals.wilson(hits, n)[:3] == pytest.approx((hits / n, *theirs))


def coverage(truth, estimate):
    rng = random.Random(0)
    return sum(e.low <= truth <= e.high for e in (estimate(rng) for _ in range(1000))) / 1000


def hits(rng, rate, n):
    return sum(rng.random() < rate for _ in range(n))


@pytest.mark.parametrize(
    "strata",
    [
        [(0.95, 200), (0.99, 150)],
        [(0.5, 20), (0.9, 15)],
        [(0.9, 264), (0.8, 84), (0.7, 34), (0.95, 19), (0.9, 7)],
    ],
)
def test_the_stratified_interval_covers_the_mean_of_the_rates(strata):
    def estimate(rng):
        return intervals.combined([intervals.wilson(hits(rng, rate, n), n) for rate, n in strata])

    assert 0.92 <= coverage(sum(rate for rate, _ in strata) / len(strata), estimate) <= 0.99


@pytest.mark.parametrize(("shape", "clusters"), [((0.2, 0.6), 40), ((5, 15), 40), ((0.3, 2.7), 10)])
def test_the_clustered_interval_covers_the_mean_of_the_clusters(shape, clusters):
    def estimate(rng):
        return intervals.clustered(
            [(hits(rng, rng.betavariate(*shape), 10), 10) for _ in range(clusters)]
        )

    assert coverage(shape[0] / sum(shape), estimate) >= 0.93


def test_copies_of_a_case_do_not_narrow_the_interval():
    alone, copied = intervals.wilson(10, 40), intervals.clustered([(9, 9)] * 10 + [(0, 9)] * 30)
    assert copied[:3] == pytest.approx(alone[:3])


def test_the_medians_interval_is_the_known_pair_of_ranks():
    assert intervals.percentile(range(1, 101), 50)[:3] == (50.5, 40, 61)
    assert intervals.percentile([1, 2, 3, 4, 5], 50).low is None


def test_any_prefix_of_the_order_is_a_fair_sample():
    rng = random.Random(0)
    for _ in range(20):
        sizes = {str(kind): rng.randint(1, 60) for kind in range(rng.randint(1, 6))}
        samples = [
            Sample(f"{k}-{n}", ["x"], tags={"k": k})
            for k, size in sizes.items()
            for n in range(size)
        ]
        order = stratified(samples, ["k"], 42)
        assert order == stratified(samples, ["k"], 42)
        assert sorted(s.id for s in order) == sorted(s.id for s in samples)
        for length in range(1, len(order)):
            seen = Counter(sample.tags["k"] for sample in order[:length])
            assert all(abs(seen[k] - length * size / len(order)) < 2 for k, size in sizes.items())
    assert order != stratified(samples, ["k"], 43)


@pytest.mark.parametrize(("between", "queueing"), [(1, 0), (0.3, 1), (0, 1)])
def test_a_median_under_load_is_covered_though_rounds_move_together(between, queueing):
    rng = random.Random(0)

    def one_round():
        shared = rng.lognormvariate(0, between)
        return [shared * (1 + queueing * place) * rng.lognormvariate(0, 0.05) for place in range(8)]

    truth = statistics.median(value for _ in range(5000) for value in one_round())
    found = [
        intervals.percentile_over_rounds([one_round() for _ in range(8)], 50) for _ in range(400)
    ]
    assert sum(each.low <= truth <= each.high for each in found) >= 0.95 * 400
