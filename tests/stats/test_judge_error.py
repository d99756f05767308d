import pytest

from besbench.stats.judge_error import Confusion
from scripts.benchmark_correction import CASES, coverage


def test_agreement_matches_scikit_learn():
    from sklearn import metrics

    truth, said = [1] * 40 + [0] * 7 + [1] * 11 + [0] * 42, [1] * 47 + [0] * 53
    measures = Confusion(40, 7, 11, 42).measures()
    theirs = (
        metrics.precision_score,
        metrics.recall_score,
        metrics.f1_score,
        metrics.cohen_kappa_score,
    )
    for estimate, function in zip(measures.values(), theirs, strict=True):
        assert estimate.value == pytest.approx(function(truth, said))
        assert estimate.low < estimate.value < estimate.high
    assert set(Confusion(0, 0, 0, 5).measures().values()) == {None}


@pytest.mark.parametrize("case", CASES[:3])
def test_the_corrected_interval_covers_the_truth_under_a_biased_judge(case):
    corrected, plain = coverage(case, runs=600, draws=400)
    assert 0.94 <= corrected <= 0.995
    assert plain < 0.05
