"""Times training on Tindra and on its peers, by default each pair in a process of its own.

A step's time is that of a whole epoch, without validation, over its steps: the median, least and
greatest of the epochs after a warm-up. Epochs shrink to fit the budget. "vs Tindra" is an engine's
time over Tindra's. "First step" counts from the launch of the process, imports and compilation
included. "Engine memory" is the engine's own count of its peak on the device. "Process memory" is
the peak resident size on the CPU, and on a GPU the rise in what the driver counts for the card.

With --one-process, figures that would count an earlier workload show "-".
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Container, Iterable, Iterator
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import hardware
from report import Outcome, Run, relative_to_baseline, summary, table
from timing import Measurement
from worker import PLAIN_TORCH, Job, answer_path
from workloads import NETWORKS, VARIANTS, WORKLOADS, Recurrent

# The packages that each engine needs.
ENGINES = {
    "tindra": ("keras", "tindra"),
    "jax": ("keras", "jax"),
    "tensorflow": ("keras", "tensorflow"),
    "torch": ("keras", "torch"),
    "torch-eager": ("torch",),
    "torch-graph": ("torch",),
}

WORKER = Path(__file__).with_name("worker.py")


@cache
def has_packages(python: str, packages: tuple[str, ...]) -> bool:
    check = "import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
    try:
        return subprocess.run([python, "-c", check, *packages], check=False).returncode == 0
    except OSError:
        return False


def environment(engine: str, options: argparse.Namespace, folder: Path) -> dict[str, str]:
    # The first two halve OpenBLAS's speed where a machine sets them; the rest overrule --precision.
    dropped = {
        "OPENBLAS_CORETYPE",
        "OPENBLAS_L2_SIZE",
        "NVIDIA_TF32_OVERRIDE",
        "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    }
    tf32 = options.precision == "tf32"
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    variables |= {
        "KERAS_BACKEND": engine.partition("-")[0],
        "KERAS_HOME": str(folder),  # The user's keras.json could change the precision.
        "TINDRA_DEVICE": options.device,
        "TINDRA_MATMUL_PRECISION": options.precision,
        "JAX_DEFAULT_MATMUL_PRECISION": "tensorfloat32" if tf32 else "highest",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    }
    if options.device == "cpu":
        variables |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    if not options.warm_cache:
        variables["TINDRA_CACHE_DIR"] = str(folder)
    return variables


def wait(process: "subprocess.Popen[bytes]", answer: Path, seconds: float, on_gpu: bool) -> int:
    """Waits for the answer or the process's end, and returns the most GPU memory in use."""
    deadline = time.monotonic() + seconds
    peak = 0
    while process.poll() is None and not answer.exists():
        if time.monotonic() > deadline:
            raise TimeoutError
        if on_gpu:
            peak = max(peak, hardware.gpu_bytes_in_use())
        time.sleep(0.1)
    return peak


def read_answer(answer: Path, gpu_bytes: int, shared_process: bool) -> Outcome:
    fields = json.loads(answer.read_text())
    if "unavailable" in fields:
        return f"not run: {fields['unavailable']}"
    result = Measurement(**fields)
    if not math.isfinite(result.loss):
        return f"failed: the loss is {result.loss}"
    if shared_process:
        return replace(result, first_step_seconds=None, process_bytes=None)
    return replace(result, process_bytes=gpu_bytes) if gpu_bytes > 0 else result


def run_worker(
    python: str, engine: str, workloads: list[str], options: argparse.Namespace, folder: Path
) -> Iterator[tuple[str, Outcome]]:
    """The outcomes from one process, up to the first workload that ends it."""
    on_gpu = options.device != "cpu"
    idle = hardware.gpu_bytes_in_use() if on_gpu else 0
    tf32 = options.precision == "tf32"
    job = Job(engine, workloads, on_gpu, tf32, options.budget, time.monotonic())
    log = folder / "log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [python, WORKER, json.dumps(asdict(job)), folder],
            env=environment(engine, options, folder),
            stdout=output,
            stderr=output,
        )
    try:
        for workload in workloads:
            answer = answer_path(folder, workload)
            try:
                busy = wait(process, answer, options.timeout, on_gpu)
            except TimeoutError:
                yield workload, f"failed: not done within --timeout {options.timeout:g}"
                return
            if not answer.exists():
                last = log.read_text(errors="replace").strip().rpartition("\n")[2]
                yield workload, f"failed with status {process.returncode}: {last}"
                return
            yield workload, read_answer(answer, busy - idle, options.one_process)
    finally:
        process.kill()
        process.wait()
        # Warnings too, as one may say that a recurrence was not fused.
        for line in log.read_text(errors="replace").strip().splitlines()[-30:]:
            print(f"  {engine}: {line}", file=sys.stderr)


def refusal(engine: str, workload: str, device: str) -> str | None:
    """Why the engine cannot run the workload, if that is known without starting it."""
    definition = WORKLOADS[workload]
    if engine == "torch-graph" and device == "cpu":
        return "it needs --device cuda"
    if engine in PLAIN_TORCH and workload in NETWORKS:
        return "it is written only in Keras"
    if engine in PLAIN_TORCH and isinstance(definition, Recurrent):
        if definition.cell == "peephole":
            return "torch.nn.LSTM has no peepholes"
        if definition.recurrent_dropout:
            return "torch.nn.LSTM has no recurrent dropout"
    return None


def measure(
    engine: str, workloads: list[str], options: argparse.Namespace
) -> Iterator[tuple[str, Outcome]]:
    """An outcome for each workload, from as few processes as their failures allow."""
    pythons = [sys.executable] if engine == "tindra" else options.peer_python
    python = next((path for path in pythons if has_packages(path, ENGINES[engine])), None)
    pending = []
    for workload in workloads:
        if reason := refusal(engine, workload, options.device):
            yield workload, f"not run: {reason}"
        elif python is None:
            yield workload, f"not run: no {' with '.join(ENGINES[engine])} in {', '.join(pythons)}"
        else:
            pending.append(workload)
    while python and pending:
        with tempfile.TemporaryDirectory() as folder:
            for workload, outcome in run_worker(python, engine, [*pending], options, Path(folder)):
                pending.remove(workload)
                yield workload, outcome


def _without(names: Iterable[str], excluded: Container[str]) -> list[str]:
    return [name for name in names if name not in excluded]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    unusual = VARIANTS | NETWORKS
    usual = f"all but {', '.join(unusual)}"
    add("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; by default {usual}")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--precision", choices=("float32", "tf32"), default="float32", help="of matrix products")
    add("--engines", metavar="A,B", help=f"any of {', '.join(ENGINES)}; by default all that suit")
    add(
        "--peer-python",
        action="append",
        metavar="PATH",
        help="an interpreter to look for peers in, this one by default; may be repeated",
    )
    add("--budget", type=float, default=8, metavar="SECONDS", help="to time each engine for")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="to give up on one after")
    add("--one-process", action="store_true", help="for each engine, to save its start-up time")
    add("--warm-cache", action="store_true", help="keep Tindra's kernel cache, not an empty one")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()

    if options.precision == "tf32" and options.device == "cpu":
        parser.error("--precision tf32 needs --device cuda")
    unsuited = "torch-graph" if options.device == "cpu" else "torch-eager"
    engines = options.engines.split(",") if options.engines else _without(ENGINES, [unsuited])
    options.engines = list(dict.fromkeys(engines))
    options.workloads = list(dict.fromkeys(options.workloads)) or _without(WORKLOADS, unusual)
    options.peer_python = options.peer_python or [sys.executable]
    for chosen, known in ((options.workloads, WORKLOADS), (options.engines, ENGINES)):
        if unknown := [name for name in chosen if name not in known]:
            parser.error(f"received {', '.join(unknown)}, expected any of {', '.join(known)}")
    return options


def main() -> None:
    options = parse_options()
    machine = hardware.describe(on_gpu=options.device != "cpu")
    print(f"Device {options.device} in {options.precision}, on {machine}", flush=True)
    run = Run(options.device, options.precision, machine, {name: {} for name in options.workloads})
    groups = [options.workloads] if options.one_process else [[name] for name in options.workloads]
    start = time.monotonic()
    for group in groups:
        for engine in options.engines:
            for workload, outcome in measure(engine, group, options):
                run.results[workload][engine] = outcome
                progress = f"[{time.monotonic() - start:5.1f} s] {workload} on {engine}"
                print(f"{progress}: {summary(outcome)}", file=sys.stderr, flush=True)
                if options.json:  # After each, so that an interrupted run keeps what it has.
                    run.save(options.json)
        for workload in group:
            print(table(workload, run.results[workload]), flush=True)
    if relative := relative_to_baseline(run):
        print(relative)
    if any(isinstance(outcomes.get("tindra"), str) for outcomes in run.results.values()):
        sys.exit("Tindra was not measured on every workload")


if __name__ == "__main__":
    main()
