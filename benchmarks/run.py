"""Times float32 training on Tindra and on its peers, each in a process of its own.

A step's time is that of a whole epoch, without validation, over its steps: the median, least and
greatest of the epochs after a warm-up. Epochs shrink to fit the budget. "vs Tindra" is an engine's
time over Tindra's. "First step" counts from the launch of the process, imports and compilation
included. "Engine memory" is the engine's own count of its peak on the device. "Process memory" is
the peak resident size on the CPU, and on a GPU the rise in what the driver counts for the card.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import hardware
from report import Outcome, table
from timing import Measurement
from workloads import WORKLOADS

# The packages that each engine needs. All but the last are Keras backends.
ENGINES = {
    "tindra": ("keras", "tindra"),
    "jax": ("keras", "jax"),
    "tensorflow": ("keras", "tensorflow"),
    "torch": ("keras", "torch"),
    "torch-graph": ("torch",),
}


@cache
def has_packages(python: str, packages: tuple[str, ...]) -> bool:
    check = "import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
    try:
        return subprocess.run([python, "-c", check, *packages], check=False).returncode == 0
    except OSError:
        return False


def environment(engine: str, options: argparse.Namespace, folder: Path) -> dict[str, str]:
    # The first two halve OpenBLAS's speed where a machine sets them; the rest would allow TF32.
    dropped = {
        "OPENBLAS_CORETYPE",
        "OPENBLAS_L2_SIZE",
        "NVIDIA_TF32_OVERRIDE",
        "TINDRA_MATMUL_PRECISION",
        "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    }
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    variables |= {
        "KERAS_BACKEND": engine.removesuffix("-graph"),
        "KERAS_HOME": str(folder),  # The user's keras.json could change the precision.
        "TINDRA_DEVICE": options.device,
        "JAX_DEFAULT_MATMUL_PRECISION": "highest",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    }
    if options.device == "cpu":
        variables |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    if not options.warm_cache:
        variables["TINDRA_CACHE_DIR"] = str(folder)
    return variables


def wait(process: "subprocess.Popen[bytes]", seconds: float, on_gpu: bool) -> int:
    """Waits for the process, and returns the most GPU memory that was in use meanwhile."""
    deadline = time.monotonic() + seconds
    peak = 0
    try:
        while process.poll() is None:
            if time.monotonic() > deadline:
                raise TimeoutError
            if on_gpu:
                peak = max(peak, hardware.gpu_bytes_in_use())
            time.sleep(0.1)
    finally:
        process.kill()
        process.wait()
    return peak


def measure(engine: str, workload: str, options: argparse.Namespace, folder: Path) -> Outcome:
    on_gpu = options.device != "cpu"
    if engine == "torch-graph" and not on_gpu:
        return "not run: it needs --device cuda"
    pythons = [sys.executable] if engine == "tindra" else options.peer_python
    python = next((path for path in pythons if has_packages(path, ENGINES[engine])), None)
    if python is None:
        return f"not run: no {' with '.join(ENGINES[engine])} in {', '.join(pythons)}"

    idle = hardware.gpu_bytes_in_use() if on_gpu else 0
    job = {
        "engine": engine,
        "workload": workload,
        "device": options.device,
        "budget": options.budget,
        "started": time.monotonic(),
    }
    answer, log = folder / "answer.json", folder / "log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [python, Path(__file__).with_name("worker.py"), json.dumps(job), answer],
            env=environment(engine, options, folder),
            stdout=output,
            stderr=output,
        )
    try:
        busy = wait(process, options.timeout, on_gpu)
    except TimeoutError:
        return f"failed: not done within --timeout {options.timeout:g}"
    if process.returncode != 0:
        lines = log.read_text(errors="replace").strip().splitlines() or [""]
        print(*lines[-30:], sep="\n", file=sys.stderr)
        return f"failed with status {process.returncode}: {lines[-1]}"
    fields = json.loads(answer.read_text())
    if "unavailable" in fields:
        return f"not run: {fields['unavailable']}"
    result = Measurement(**fields)
    if not math.isfinite(result.loss):
        return f"failed: the loss is {result.loss}"
    return replace(result, process_bytes=busy - idle) if busy > idle else result


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; all by default")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--engines", metavar="A,B", help=f"any of {', '.join(ENGINES)}; all by default")
    add(
        "--peer-python",
        action="append",
        metavar="PATH",
        help="an interpreter to look for peers in, this one by default; may be repeated",
    )
    add("--budget", type=float, default=8, metavar="SECONDS", help="to time each engine for")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="to give up on one after")
    add("--warm-cache", action="store_true", help="keep Tindra's kernel cache, not an empty one")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()

    usable = [name for name in ENGINES if name != "torch-graph" or options.device == "cuda"]
    options.engines = options.engines.split(",") if options.engines else usable
    options.workloads = options.workloads or list(WORKLOADS)
    options.peer_python = options.peer_python or [sys.executable]
    for chosen, known in ((options.workloads, WORKLOADS), (options.engines, ENGINES)):
        if unknown := [name for name in chosen if name not in known]:
            parser.error(f"received {', '.join(unknown)}, expected any of {', '.join(known)}")
    return options


def main() -> None:
    options = parse_options()
    machine = hardware.describe(on_gpu=options.device != "cpu")
    print(f"Device {options.device}, on {machine}", flush=True)
    results: dict[str, dict[str, Outcome]] = {}
    for workload in options.workloads:
        outcomes = results[workload] = {}
        for engine in options.engines:
            print(f"measuring {workload} on {engine}", file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory() as folder:
                outcomes[engine] = measure(engine, workload, options, Path(folder))
            if options.json:  # After each, so that an interrupted run keeps what it has.
                record = {"device": options.device, "machine": machine, "results": results}
                options.json.write_text(json.dumps(record, indent=2, default=asdict) + "\n")
        print(table(workload, outcomes), flush=True)
    if any(isinstance(outcomes.get("tindra"), str) for outcomes in results.values()):
        sys.exit("Tindra was not measured on every workload")


if __name__ == "__main__":
    main()
