"""Progress on a fake clock: it always moves, and a time left is near the truth or absent."""

import io
import random
import re
from bisect import bisect_right
from itertools import accumulate
from types import SimpleNamespace

import pytest
from rich.console import Console

from besbench.models.local.in_process import Local
from besbench.report import progress
from besbench.results.tally import Tally


class Script:
    """A task whose samples end at the given times. Those before `saved` need no call."""

    def __init__(self, ends, model="m", tokens=100, saved=0, judge=None):
        self.ends, self.size, self.model = sorted(ends), len(ends), model
        self.tokens, self.saved, self.tally = tokens, saved, Tally()
        self.put_off = ()
        self.scorers = [SimpleNamespace(judges={"judge": judge} if judge else {})]

    def move_to(self, now):
        meter = self.tally.meters["model"]
        meter.calls = self.tally.done = bisect_right(self.ends, now)
        meter.output_tokens = meter.calls * self.tokens
        self.pool.callers[self.model].answers |= meter.calls > self.saved


@pytest.fixture
def watch(monkeypatch):
    """Gives what is shown at each second."""

    def play(
        *tasks, backends=None, each_second=lambda now: None, every=1, terminal=False, under_way=0
    ):
        backends = dict.fromkeys(task.model for task in tasks) | (backends or {})
        counts = {"answers": 0, "calls_under_way": under_way, "tokens_written": 0}
        callers = {name: SimpleNamespace(backend=b, **counts) for name, b in backends.items()}
        monkeypatch.setattr(progress, "_LOG_SECONDS", every)
        monkeypatch.setenv("TERM", "xterm")
        shown, console = {}, Console(file=io.StringIO(), force_terminal=terminal)
        with progress.Progress(console) as display:
            for now in range(int(max(task.ends[-1] for task in tasks)) + 2):
                monkeypatch.setattr(progress, "monotonic", lambda now=now: 5000.0 + now)
                for task in tasks:
                    task.pool = SimpleNamespace(callers=callers)
                    task.move_to(now)
                each_second(now)
                console.file = io.StringIO()
                display.progress(tasks)
                shown[now] = console.file.getvalue()
        return shown

    return play


def estimates(shown, model="m"):
    """The bounds that were shown, by the second."""
    found = {}
    for now, text in shown.items():
        if match := re.search(rf"^{model}: .*, ([^,]*) left$", text, re.MULTILINE):
            clocks = re.findall(r"(\d+):(\d+):(\d+)", match[1])
            seconds = [3600 * int(h) + 60 * int(m) + int(s) for h, m, s in clocks]
            found[now] = seconds[0], seconds[-1]
    return found


def assert_near(found, end, slack=3):
    for now, (least, most) in found.items():
        assert least / 1.5 - slack <= end - now <= most * 1.5 + slack, (now, least, most)


def steady(count, gap, start=0):
    return [start + gap * n for n in range(1, count + 1)]


def test_a_steady_pace_gives_the_true_time(watch):
    shown = watch(Script(steady(400, 0.25)))
    assert shown[40] == "m: 160 of 400 samples, 0:00:40 so far, about 0:01:00 left\n"
    assert shown[100] == "m: 400 of 400 samples, done\n"


def test_replies_of_uneven_length_after_a_slow_start(watch):
    chance = random.Random(0)
    ends = list(accumulate((chance.expovariate(4) for _ in range(800)), initial=20))
    found = estimates(watch(Script(ends)))
    assert_near(found, ends[-1])
    assert len(found) > 150


@pytest.mark.parametrize(
    "ends",
    [
        [37, *steady(47, 0.05, 70), *steady(36, 0.05, 118)],
        [end for batch in range(1, 11) for end in steady(48, 0.1, 30 * batch)],
    ],
    ids=["one early reply", "many batches"],
)
def test_batches_that_end_together(watch, ends):
    assert_near(estimates(watch(Script(ends))), ends[-1], slack=15)  # Half a batch.


def test_saved_replies_say_nothing_of_the_pace(watch):
    found = estimates(watch(Script(steady(30_000, 0.001) + steady(200, 1, 30), saved=30_000)))
    assert_near(found, 230)
    assert found[100] == (130, 130)


def test_each_model_has_its_own_pace(watch):
    shown = watch(Script(steady(200, 0.25), "a"), Script(steady(200, 1), "b"))
    assert (estimates(shown, "a")[30], estimates(shown, "b")[30]) == ((20, 20), (170, 170))


def test_a_slow_judge_is_not_hidden_by_a_quick_benchmark(watch):
    found = estimates(watch(Script(steady(600, 0.05)), Script(steady(300, 1), judge="j")))
    assert_near(found, 300)
    assert found[100] == (200, 200)


def test_a_short_and_costly_benchmark_leaves_its_capacity_to_the_rest(watch):
    costly = Script(steady(100, 1), tokens=1069)
    found = estimates(watch(costly, Script(steady(100, 1) + steady(200, 0.1, 100))))
    assert_near(found, 120)
    assert found[20] == (100, 280)


def test_a_benchmark_that_has_not_begun_leaves_the_time_unknown(watch):
    found = estimates(watch(Script(steady(200, 0.25)), Script(steady(100, 2, 50))))
    assert_near(found, 250)
    assert min(found) > 50


@pytest.mark.parametrize("role", ["m", "judge"])
@pytest.mark.parametrize("terminal", [False, True], ids=["log", "terminal"])
def test_it_moves_before_an_in_process_batch_ends(watch, role, terminal):
    model = Local("hf/.", ".", False)

    def work(now):
        model.activity.loading, model.activity.tokens = now < 20, max(now - 20, 0) * 100

    task = Script([70] * 48, judge="judge")
    shown = watch(task, backends={role: model}, each_second=work, every=15, terminal=terminal)
    assert "0:00:15 so far, loading the model" in shown[15]
    assert "0:00:30 so far, 1,000 tokens" in shown[30]
    assert "0:00:45 so far, 2,500 tokens" in shown[45]
    assert bool(shown[31]) == terminal


def test_a_slow_server_shows_signs_of_life_before_any_sample_ends(watch):
    server = SimpleNamespace(endpoint="host", tokens=0)
    server.tokens_under_way = lambda: server.tokens
    shown = watch(
        Script([300] * 8),
        backends={"m": server},
        each_second=lambda now: setattr(server, "tokens", 14 * now),
        under_way=4,
    )
    assert shown[100] == "m: 0 of 8 samples, 0:01:40 so far, 4 calls under way, 1,400 tokens\n"
