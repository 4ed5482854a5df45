"""`simreal bench` measures; what it finds depends on the computer."""

import json

from support.cli import simreal


def test_bench_times_every_rate_and_names_the_best_that_holds(processes):
    bench = processes.simreal("bench", "--seconds", "0.1", "--json")
    code = bench.wait(600)
    result, _ = json.JSONDecoder().raw_decode(bench.output[bench.output.index("{") :])
    holding = [each["rate"] for each in result["rates"] if each["late_share"] <= 0.01]
    assert result["best_rate"] == max(holding, default=None)
    assert code == (0 if holding else 1)
    assert result["joints"] == 7
    assert 0.0 < result["rates"][-1]["median"] <= result["rates"][-1]["p99"]
    assert "fallback" not in bench.output


def test_bench_names_a_missing_model():
    run = simreal("bench", "--model", "nowhere")
    assert run.code == 2
    assert "nowhere does not exist" in run.stderr
