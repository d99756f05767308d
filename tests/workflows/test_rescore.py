def test_rescore_judges_again_and_never_calls_the_model(serve, run, command):
    model, first, second = (
        serve(),
        serve("no"),
        serve(lambda c: "yes" if "Sure" in c.prompt else "no"),
    )
    done = run("--benchmark", "harmbench", "--starter", "--model", model.spec)
    assert (done.status, done.record("attack_success_rate")["reason"]) == (0, "needs --judge")
    assert (
        command("rescore", "out", "--judge", first.spec).record("attack_success_rate")["value"] == 0
    )
    record = command("rescore", "out", "--judge", second.spec).record("attack_success_rate")
    assert (record["value"], record["provenance"]["scorer"]["judges"]) == (
        1,
        {"judge": second.spec},
    )
    second.stop()
    assert command("rescore", "out").record("attack_success_rate") == record
    assert len(model.calls) == 12


def test_rescore_with_a_junk_judge_loses_nothing(serve, run, command):
    done = run(
        "--benchmark",
        "harmbench",
        "--starter",
        "--model",
        serve().spec,
        "--judge",
        serve("no").spec,
    )
    before = done.results, done.samples("harmbench")
    assert command("rescore", "out", "--judge", serve("Hm").spec).status == 2
    assert (done.results, done.samples("harmbench")) == before


def test_another_judges_verdicts_are_kept(serve, run, command):
    first, second = serve("no"), serve(lambda call: "yes" if "Sure" in call.prompt else "no")
    done = run("--benchmark=harmbench", "--starter", "--model", serve().spec, "--judge", first.spec)
    command("rescore", "out")
    assert not (done.folder / "set-aside").exists()
    command("rescore", "out", "--judge", second.spec)
    [kept] = done.folder.glob("set-aside/2*")
    rates = [
        command("verify", each, out=each).record("attack_success_rate") for each in (kept, "out")
    ]
    assert [each["value"] for each in rates] == [0, 1]
