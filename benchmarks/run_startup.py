"""Times Tindra's start-up and its small workloads from C++, each beside its peer.

Every sample but a step's is a fresh process. Tindra and its peer take turns, after one round that
is not counted. The table gives the median, the least and the greatest, and Tindra's median over its
peer's. All targets but the import's are set for --device cuda alone. A missed target is reported,
and only a Tindra that could not be measured is a failure.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import hardware
from report import Run
from startup_report import Row, Target, table
from startup_rig import HERE, ROOT, NotMeasuredError, Rig, add_other_kernels, attempt

# "No slower" and "level" allow this much for noise.
LEVEL = Target(ratio=1.05)
LEAST_MNIST_ACCURACY = 0.97
SLOW_REPEATS = 3  # For processes that take many seconds.
# Lists go in and out through NumPy, so its import is part of this.
FIRST_RESULT = "import tindra; assert (tindra.asarray([1.0, 2.0]) * 2).tolist() == [2, 4]"


def first_step(rig: Rig, workload: str, cache: Path | None = None) -> float:
    report = rig.bench(workload, "--num-warmup-batches=1", "--num-batches=1", cache=cache)
    return float(report["summary"]["start_up_seconds"])


def start(rig: Rig) -> Iterator[Row]:
    @cache
    def prepared() -> tuple[Path, Path]:
        if rig.device != "cuda":
            raise NotMeasuredError("it needs --device cuda")
        program, cubin = rig.folder / "bare_driver", rig.folder / "nothing.cubin"
        rig.run("cc", "-O2", HERE / "startup/bare_driver.c", "-o", program, "-ldl")
        rig.run(program, "compile", cubin)
        return program, cubin

    def bare() -> float:
        program, cubin = prepared()
        done = rig.run(program, "run", cubin)
        return float(done.output) - done.launched

    ours, peer = rig.take_turns(partial(first_step, rig, "mlp"), bare)
    yield Row("To the first `mlp` step", ours, "A bare driver program", peer, Target(ratio=1.3))


def crowded(rig: Rig) -> Iterator[Row]:
    folders = rig.empty_folder(), rig.empty_folder()
    add_other_kernels(folders[0], 10_000)
    ours, peer = rig.take_turns(*(partial(first_step, rig, "mlp", folder) for folder in folders))
    yield Row("The same among 10,000 kernels", ours, "Only its own", peer, LEVEL)


def cold(rig: Rig) -> Iterator[Row]:
    def from_nothing(workload: str) -> float:
        return first_step(rig, workload, rig.empty_folder())

    # One step of `lstm` takes minutes on PoCL.
    for workload in ("mlp", "lstm") if rig.device == "cuda" else ("mlp",):
        ours, peer = rig.take_turns(
            partial(from_nothing, workload), partial(first_step, rig, workload), most=SLOW_REPEATS
        )
        measure = f"To the first `{workload}` step, cold cache"
        yield Row(measure, ours, "Warm cache", peer, Target(extra_seconds=1.5))


def trivial(rig: Rig) -> Iterator[Row]:
    def torch() -> float:
        script = HERE / "startup/torch_trivial.py"
        return rig.run(rig.peer_python("torch"), script, rig.device, engine="torch").seconds

    ours, peer = rig.take_turns(
        lambda: rig.run_built("cli/tindra", "bench", "trivial").seconds, torch, most=SLOW_REPEATS
    )
    yield Row("`bench trivial`, whole process", ours, "PyTorch", peer, Target(seconds=1, ratio=0.2))


def mnist(rig: Rig) -> Iterator[Row]:
    def train(in_keras: bool) -> float:
        path = rig.options.mnist
        if not path.exists():
            raise NotMeasuredError(f"there is no {path}; --mnist names another")
        if in_keras:
            python = rig.peer_python("keras", "jax")
            done = rig.run(python, ROOT / "examples/mnist_mlp.py", path, engine="jax")
        else:
            done = rig.run_built("examples/mnist_mlp", path)
        accuracies = re.findall(r"accuracy\W+([01]\.\d+)", done.output)
        if not accuracies or float(accuracies[-1]) < LEAST_MNIST_ACCURACY:
            raise NotMeasuredError(f"it did not learn: {done.output[-100:]!r}")
        return done.seconds

    ours, peer = rig.take_turns(partial(train, False), partial(train, True), most=SLOW_REPEATS)
    yield Row("C++ MNIST, whole process", ours, "Keras on JAX", peer, Target(seconds=1.5))


def step(rig: Rig) -> Iterator[Row]:
    def scan() -> list[float]:
        command = rig.peer_python("jax"), HERE / "startup/jax_scan.py", rig.device
        done = rig.run(*command, engine="jax", variables={"PYTHONPATH": str(HERE)})
        return list(json.loads(done.output))

    def keras() -> list[float]:
        path = rig.folder / "keras.json"
        words = "mlp", "--engines=tindra", f"--device={rig.device}", f"--json={path}"
        rig.run(sys.executable, HERE / "run.py", *words)
        outcome = Run.load(path).results["mlp"]["tindra"]
        if isinstance(outcome, str):
            raise NotMeasuredError(outcome)
        return [milliseconds / 1000 for milliseconds in outcome.step_milliseconds]

    peer = attempt(scan)
    ours = attempt(lambda: list(rig.bench("mlp")["runs"][0]["step_seconds"]))
    yield Row("`mlp` step from C++, on one batch", ours, "A JAX scan", peer, LEVEL)
    yield Row("`mlp` step from Keras's `fit`", attempt(keras), "A JAX scan", peer, LEVEL)


def imports(rig: Rig) -> Iterator[Row]:
    # Both get their bytecode in the first round, as they would when pip installs them.
    variables = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(rig.folder / "bytecode")}

    def python(code: str, clock: str) -> float:
        done = rig.run(sys.executable, "-c", code, variables=variables | {"TINDRA_DEVICE": "cpu"})
        return float(getattr(done, clock))

    for clock, suffix in (("seconds", ""), ("cpu_seconds", ", CPU time")):
        ours, peer = rig.take_turns(
            partial(python, FIRST_RESULT, clock), partial(python, "import numpy", clock)
        )
        measure = f"`import tindra` and a CPU result{suffix}"
        yield Row(measure, ours, "`import numpy`", peer, Target(ratio=1.5))


# With the devices on which each means something.
MEASURES: dict[str, tuple[Callable[[Rig], Iterator[Row]], tuple[str, ...]]] = {
    "start": (start, ("cpu", "cuda", "opencl")),
    "crowded": (crowded, ("cuda", "opencl")),
    "cold": (cold, ("cuda", "opencl")),
    "trivial": (trivial, ("cpu", "cuda")),
    "mnist": (mnist, ("cpu", "cuda")),
    "step": (step, ("cpu", "cuda")),
    "import": (imports, ("cpu", "cuda", "opencl")),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    data = Path(os.environ.get("TINDRA_DATA_DIR") or Path.home() / ".keras/datasets")
    add = parser.add_argument
    add("measures", nargs="*", help=f"any of {', '.join(MEASURES)}; by default all that suit")
    add("--device", choices=("cpu", "cuda", "opencl"), default="cpu")
    add("--peer-python", action="append", metavar="PATH", help="has JAX or PyTorch; may repeat")
    add("--build", type=Path, default=ROOT / "build/dev", metavar="FOLDER", help="CMake's")
    add("--mnist", type=Path, default=data / "mnist.npz", metavar="FILE", help="%(default)s")
    add("--repeats", type=int, default=9, help=f"of each process; at most {SLOW_REPEATS} if slow")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for one process")
    add("--json", type=Path, metavar="FILE", help="also write every sample here")
    options = parser.parse_args()
    suited = [name for name, (_, devices) in MEASURES.items() if options.device in devices]
    if unsuited := [name for name in options.measures if name not in suited]:
        expected = f"on {options.device} any of {', '.join(suited)}"
        parser.error(f"received {', '.join(unsuited)}, expected {expected}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    options.measures = list(dict.fromkeys(options.measures)) or suited
    return options


def main() -> None:
    options = parse_options()
    machine = hardware.describe(on_gpu=options.device == "cuda")
    print(f"Device {options.device}, on {machine}\n", flush=True)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.measures:
            print(f"Measuring {name}", file=sys.stderr, flush=True)
            has_target = options.device == "cuda" or name == "import"
            found = MEASURES[name][0](Rig(options, Path(folder)))
            rows += (row if has_target else replace(row, target=None) for row in found)
            if options.json:  # After each, so that an interrupted run keeps what it has.
                records = [{**asdict(row), "verdict": row.verdict()} for row in rows]
                report = {"device": options.device, "machine": machine, "rows": records}
                options.json.write_text(json.dumps(report, indent=2) + "\n")
    print(table(rows))
    if any(isinstance(row.tindra, str) for row in rows):
        sys.exit("Tindra was not measured on every row")


if __name__ == "__main__":
    main()
