"""`tindra bench --compare`, on made-up reports."""

import json
import math
import random

import pytest

START_UP = {"process": 0.002, "driver": 0.24, "model": 0.01, "compile": 0.04, "first_step": 0.008}
KERNELS = {"matmul": 6e-3, "sum": 3e-3, "copy": 2e-5}


def run(step=0.01, within=0.01, cache="warm", kernels=KERNELS, memory=1 << 20, **phases):
    return {
        "start_up": {**START_UP, **phases},
        "kernel_cache": cache,
        "steps": 100,
        "seconds": 100 * step,
        "step_seconds": [step * (1 + within * z) for z in (1, 0, 2, 4, 3)],
        "peak_device_bytes": memory,
        "peak_host_bytes": 1 << 26,
        "results": {},
        "kernels": [{"name": name, "calls": 1, "seconds": s} for name, s in kernels.items()],
    }


def report(*runs, **members):
    return {
        "format": "tindra-bench",
        "version": 1,
        "workload": "mlp",
        "settings": {"batch_size": 128, "optimizer": "sgd"},
        "environment": {"device": {"driver": "580", "libraries": {"nvrtc": "13.0"}}},
        "runs": list(runs) or [run()],
        **members,
    }


def repeated(**options):
    return report(*[run(**options)] * 5)


@pytest.fixture
def compare(cli):
    def call(before, after, *flags, code=0):
        for name, content in [("before.json", before), ("after.json", after)]:
            text = content if isinstance(content, str) else json.dumps(content)
            (cli.folder / name).write_text(text)
        return cli.json("bench", "--compare", "before.json", "after.json", *flags, code=code)

    return call


def verdicts(result, part="phases"):
    return {row["name"]: row["verdict"] for row in result[part] if row["verdict"] != "same"}


def noisy(rng, processes, slowdown=1.0, delay=0.0):
    """Processes differ by 2%, their stretches by 0.5%, and the driver's start by 8%."""
    runs = [
        run(0.01 * slowdown * rng.gauss(1, 0.02), 0.005, driver=0.24 * rng.gauss(1, 0.08) + delay)
        for _ in range(processes)
    ]
    return report(*runs)


@pytest.mark.parametrize("processes", [1, 5])
def test_faults_are_told_from_noise(compare, processes):
    rng = random.Random(0)
    for _ in range(20):
        before = noisy(rng, processes)
        assert compare(before, noisy(rng, processes))["regression"] is False
        slow = compare(before, noisy(rng, processes, slowdown=1.2), code=3)
        assert verdicts(slow)["step"] == "slower"
        late = verdicts(compare(before, noisy(rng, processes, delay=0.3), code=3))
        assert late == {"driver": "slower", "start_up": "slower"}


def test_a_slower_step_names_its_kernel_and_the_environment(cli, compare):
    after = repeated(step=0.012, kernels={"matmul": 6.1e-3, "sum": 5e-3, "copy": 6e-5})
    after["environment"] = {"device": {"driver": "590", "libraries": {"cublas": "13.1"}}}
    result = compare(repeated(), after, code=3)
    assert verdicts(result) == {"step": "slower"}
    assert verdicts(result, "kernels") == {"sum": "slower"}
    assert result["environment"] == [
        {"name": "device.driver", "before": "580", "after": "590"},
        {"name": "device.libraries.cublas", "before": None, "after": "13.1"},
        {"name": "device.libraries.nvrtc", "before": "13.0", "after": None},
    ]
    text = cli("bench", "--compare", "before.json", "after.json", code=3).stdout
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert "3.00 ms 5.00 ms +66.7% 300 us slower sum" in rows
    assert "device.driver 580 -> 590" in rows
    assert rows[-1] == "Regression: step +2.00 ms."


def test_a_replaced_kernel_shows_as_new_and_gone(compare):
    after = repeated(step=0.02, kernels={"matmul": 6e-3, "loop": 13e-3})
    result = compare(repeated(), after, code=3)
    assert list(verdicts(result, "kernels").items()) == [("loop", "new"), ("sum", "gone")]


def test_a_slowdown_within_three_gaps_is_unclear(compare):
    result = compare(
        report(*map(run, [0.02, 0.01, 0.013])), report(*map(run, [0.012, 0.016, 0.02]))
    )
    assert result["phases"][-1]["limit"] == pytest.approx(3 * 0.005)
    assert verdicts(result) == {"step": "unclear"}
    assert "quieter machine" in result["notes"][-1]


def test_an_unclear_comparison_says_so_and_fails_if_strict(cli, compare):
    reports = report(run(within=0.2)), report(run(0.012, within=0.2))
    assert compare(*reports)["inconclusive"] is True
    result = cli("bench", "--compare", "before.json", "after.json", "--strict", code=4)
    assert result.stdout.endswith("\nInconclusive.\n")
    assert compare(repeated(), repeated(), "--strict")["inconclusive"] is False


def test_a_busy_spell_neither_fails_a_run_nor_hides_a_slowdown(compare):
    busy = report(*map(run, [0.015, 0.0101, 0.016, 0.015, 0.0102]))
    assert verdicts(compare(repeated(), busy)) == {"step": "unclear"}
    assert verdicts(compare(busy, repeated(step=0.012), code=3)) == {"step": "slower"}


def test_one_process_is_judged_by_the_spread_of_its_stretches(compare):
    result = compare(report(run(within=0.2)), report(run(0.012, within=0.2)))
    assert verdicts(result) == {"step": "unclear"}
    assert "--repeats" in result["notes"][0]


def test_one_stray_process_changes_nothing(compare):
    assert verdicts(compare(repeated(), report(*[run()] * 4, run(0.05, driver=3)))) == {}


def test_repeats_find_a_smaller_delay(compare):
    assert verdicts(compare(report(), report(run(compile=0.09)))) == {}
    assert verdicts(compare(repeated(), repeated(compile=0.09), code=3)) == {"compile": "slower"}


def test_delays_that_are_small_alone_add_up(compare):
    late = repeated(process=0.02, driver=0.29, model=0.028, compile=0.058)
    assert verdicts(compare(repeated(), late, code=3)) == {"start_up": "slower"}


def test_time_that_moves_between_phases_is_no_regression(compare):
    result = compare(repeated(), repeated(driver=0.04, model=0.21))
    assert verdicts(result) == {"driver": "faster", "model": "moved"}


def test_a_cold_cache_is_excused_once(compare):
    cold = run(cache="cold", compile=1.5)
    result = compare(report(), report(cold))
    assert verdicts(result)["compile"] == verdicts(result)["start_up"] == "cold cache"
    assert verdicts(compare(repeated(), report(cold, run()))) == {}
    late = compare(report(), report(run(cache="cold", compile=1.5, driver=1)), code=3)
    assert verdicts(late)["driver"] == "slower"
    assert verdicts(compare(report(cold), report(run(driver=1)), code=3))["driver"] == "slower"

    broken = compare(repeated(), report(*[cold] * 5), code=3)
    assert verdicts(broken) == {"compile": "slower", "start_up": "slower"}
    assert "cache is not working" in broken["notes"][0]


def test_the_tolerance_can_be_changed(compare):
    assert verdicts(compare(repeated(), repeated(step=0.0105))) == {}
    assert compare(repeated(), repeated(step=0.0105), "--tolerance=3", code=3)["regression"]
    assert verdicts(compare(repeated(), repeated(step=0.008))) == {"step": "faster"}


def test_more_memory_is_reported_and_passes(compare):
    assert compare(report(), report(run(memory=1 << 22)))["other"] == [
        {"name": "peak_device_bytes", "before": 1 << 20, "after": 1 << 22}
    ]


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ("", "'after.json' is empty"),
        (json.dumps(report())[:200], "'after.json' is damaged or is not JSON"),
        ("total images/sec: 12.00", "is not JSON"),
        ("[" * 10_000, "is not JSON"),
        (" " * (17 << 20), "too large"),
        ([1, 2], "is not a benchmark's report"),
        ({"traceEvents": []}, "is not a benchmark's report"),
        ({"error": {"message": "no GPU"}}, "its benchmark failed: no GPU"),
        (report(version=2), "format version 2, but this tindra reads version 1"),
        (report(runs=[]), "runs is [], expected at least one item"),
        (report(runs=[3]), "runs[0] is 3, expected an object"),
        (report(settings={}), "settings.batch_size is missing"),
        (report(environment="x"), "environment is"),
        (report(run(), run(driver=None)), "runs[1].start_up.driver is missing"),
        (report(run(driver=-1)), "runs[0].start_up.driver is -1"),
        (report(run(driver="1")), "expected a finite number"),
        (report(run(step=math.inf)), "runs[0].seconds is Infinity"),
        (report(run(within=math.nan)), "step_seconds[0] is NaN"),
        (report(run(step=0)), "expected a positive number"),
        (report(run(cache="hot")), "expected warm, cold or unused"),
        (report(workload="gru"), "different workloads, mlp and gru"),
        (
            report(settings={"batch_size": 32}),
            "batch_size is 128 and 32; optimizer is sgd and none",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_report_is_refused(compare, after, message):
    assert message in compare(report(), after, code=1)["error"]["message"]


def test_an_unreadable_report_is_refused(cli):
    assert "'a.json': No such file" in cli.error("bench", "--compare", "a.json", "b.json")
    assert "Is a directory" in cli.error("bench", "--compare", ".", ".")
