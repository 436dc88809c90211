"""Times training on Tindra and on its peers, by default each pair in a process of its own.

A step's time is that of a whole epoch, without validation, over its steps: the median, least and
greatest of the epochs after a warm-up. Epochs shrink to fit the budget. "vs Tindra" is an engine's
time over Tindra's. "First step" counts from the launch of the process, imports and compilation
included. "Engine memory" is the most bytes in use on the device, by the engine's own count.
"Process memory" is the peak resident size on the CPU, and on a GPU the rise in what the driver
counts for the card. A last table sets Tindra against the fastest peer on each workload.

With --one-process, figures that would count an earlier workload show "-". With --side-by-side, so
do the first step and process memory. Peers that choose kernels by timing them then do so on a busy
device, and may choose worse.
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
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import hardware
from report import PRECISIONS, Outcome, Run, against_best_peer, relative_to_baseline, summary, table
from timing import Measurement
from worker import PLAIN_TORCH, Job, answer_path, warm_path
from workloads import NETWORKS, ORDINARY, VARIANTS, WORKLOADS, is_transformer, why_not_in_torch

# The packages that each engine needs.
ENGINES = {
    "tindra": ("keras", "tindra"),
    "jax": ("keras", "jax"),
    "tensorflow": ("keras", "tensorflow"),
    "torch": ("keras", "torch"),
    "torch-eager": ("torch",),
    "torch-graph": ("torch",),
    "torch-compile": ("torch",),
}

Pair = tuple[str, str]  # A workload and an engine.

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
        "TINDRA_MATMUL_PRECISION",
        "JAX_DEFAULT_MATMUL_PRECISION",
    }
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    variables |= {
        "KERAS_BACKEND": engine.partition("-")[0],
        "KERAS_HOME": str(folder),  # The user's keras.json could change the precision.
        "TINDRA_DEVICE": options.device,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    }
    if options.precision != "default":
        variables["TINDRA_MATMUL_PRECISION"] = options.precision
        in_jax = "tensorfloat32" if options.precision == "tf32" else "highest"
        variables["JAX_DEFAULT_MATMUL_PRECISION"] = in_jax
    if options.device == "cpu":
        variables |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    if not options.warm_cache:
        variables["TINDRA_CACHE_DIR"] = str(folder)
        variables["TORCHINDUCTOR_CACHE_DIR"] = str(folder / "inductor")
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


@dataclass(frozen=True)
class Worker:
    process: "subprocess.Popen[bytes]"
    folder: Path
    idle_bytes: int  # What was in use on the GPU before it started.

    def outcome(self, workload: str, options: argparse.Namespace) -> Outcome:
        """Waits for it. If the workload then has no answer, the process is of no more use."""
        answer = answer_path(self.folder, workload)
        try:
            busy = wait(self.process, answer, options.timeout, options.device != "cpu")
        except TimeoutError:
            return timed_out(options)
        if not answer.exists():
            last = (self.folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
            return f"failed with status {self.process.returncode}: {last}"
        is_shared = options.one_process or options.side_by_side > 0
        return read_answer(answer, busy - self.idle_bytes, is_shared)

    def give_turn(self) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # It has ended, and its outcome will say why.
            self.process.stdin.write(b"\n")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def timed_out(options: argparse.Namespace) -> str:
    return f"failed: not done within --timeout {options.timeout:g}"


def interpreters(engine: str, options: argparse.Namespace) -> list[str]:
    return [sys.executable] if engine == "tindra" else list(options.peer_python)


def python_for(engine: str, options: argparse.Namespace) -> str | None:
    paths = interpreters(engine, options)
    return next((path for path in paths if has_packages(path, ENGINES[engine])), None)


@contextmanager
def started(engine: str, workloads: list[str], options: argparse.Namespace) -> Iterator[Worker]:
    python = python_for(engine, options)
    assert python
    on_gpu = options.device != "cpu"
    idle = hardware.gpu_bytes_in_use() if on_gpu else 0
    tf32 = None if options.precision == "default" else options.precision == "tf32"
    takes_turns = options.side_by_side > 0
    job = Job(engine, workloads, on_gpu, tf32, options.budget, time.monotonic(), takes_turns)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        log = folder / "log"
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [python, WORKER, json.dumps(asdict(job)), folder],
                bufsize=0,
                env=environment(engine, options, folder),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            ) as process,
        ):
            worker = Worker(process, folder, idle)
            try:
                yield worker
            finally:
                worker.stop()
                # Warnings too, as one may say that a recurrence was not fused.
                for line in log.read_text(errors="replace").strip().splitlines()[-30:]:
                    print(f"  {engine}: {line}", file=sys.stderr)


def refusal(engine: str, workload: str, options: argparse.Namespace) -> str | None:
    """Why the engine cannot run the workload, if that is known without starting it."""
    definition = WORKLOADS[workload]
    if engine == "torch-graph" and options.device == "cpu":
        return "it needs --device cuda"
    if engine in PLAIN_TORCH and (reason := why_not_in_torch(definition)):
        return reason
    if engine == "torch-compile" and not is_transformer(definition):
        return "it is for the Transformers"
    if python_for(engine, options) is None:
        return f"no {' with '.join(ENGINES[engine])} in {', '.join(interpreters(engine, options))}"
    return None


def in_turn(pairs: list[Pair], options: argparse.Namespace) -> Iterator[tuple[Pair, Outcome]]:
    """One process at a time. With --one-process, as few of them as the failures allow."""
    pending = [*pairs]
    while pending:
        engine = pending[0][1]
        share = (
            [pair for pair in pending if pair[1] == engine] if options.one_process else pending[:1]
        )
        with started(engine, [workload for workload, _ in share], options) as worker:
            for pair in share:
                outcome = worker.outcome(pair[0], options)
                pending.remove(pair)
                yield pair, outcome
                if not answer_path(worker.folder, pair[0]).exists():
                    break


def side_by_side(pairs: list[Pair], options: argparse.Namespace) -> Iterator[tuple[Pair, Outcome]]:
    """Several processes compile at once. Then each is timed while the others sleep."""
    for first in range(0, len(pairs), options.side_by_side):
        with ExitStack() as stack:
            workers = {
                (workload, engine): stack.enter_context(started(engine, [workload], options))
                for workload, engine in pairs[first : first + options.side_by_side]
            }
            deadline = time.monotonic() + options.timeout
            for pair, worker in [*workers.items()]:
                try:
                    wait(
                        worker.process, warm_path(worker.folder), deadline - time.monotonic(), False
                    )
                except TimeoutError:
                    workers.pop(pair).stop()
                    yield pair, timed_out(options)
            for pair, worker in workers.items():
                worker.give_turn()
                outcome = worker.outcome(pair[0], options)
                worker.stop()
                yield pair, outcome


def measure(options: argparse.Namespace) -> Iterator[tuple[Pair, Outcome]]:
    pairs = []
    for workload in options.workloads:
        for engine in options.engines:
            if reason := refusal(engine, workload, options):
                yield (workload, engine), f"not run: {reason}"
            else:
                pairs.append((workload, engine))
    yield from (side_by_side if options.side_by_side else in_turn)(pairs, options)


def _without(names: Iterable[str], excluded: Container[str]) -> list[str]:
    return [name for name in names if name not in excluded]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    unusual = VARIANTS | NETWORKS
    usual = f"all but {', '.join(unusual)}, and on the CPU all but {', '.join(ORDINARY)} too"
    add("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; by default {usual}")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add(
        "--precision",
        choices=PRECISIONS,
        default="default",
        help="of float32 products; by default each engine's own, which for JAX and cuDNN is TF32",
    )
    add("--engines", metavar="A,B", help=f"any of {', '.join(ENGINES)}; by default all that suit")
    add(
        "--peer-python",
        action="append",
        metavar="PATH",
        help="an interpreter to look for peers in, this one by default; may be repeated",
    )
    add("--budget", type=float, default=8, metavar="SECONDS", help="to time each engine for")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="to give up on one after")
    saving = parser.add_mutually_exclusive_group().add_argument
    saving("--one-process", action="store_true", help="for each engine, to save its start-up time")
    saving(
        "--side-by-side",
        type=int,
        default=0,
        metavar="N",
        help="warm N processes up at once, then time each alone; the device must hold them all",
    )
    add("--warm-cache", action="store_true", help="keep Tindra's and torch.compile's caches")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()

    if options.precision == "tf32" and options.device == "cpu":
        parser.error("--precision tf32 needs --device cuda")
    if options.side_by_side < 0:
        parser.error(f"received --side-by-side {options.side_by_side}, expected a count")
    if options.device == "cpu":
        unusual |= ORDINARY
    unsuited = ["torch-graph", "torch-compile"] if options.device == "cpu" else ["torch-eager"]
    engines = options.engines.split(",") if options.engines else _without(ENGINES, unsuited)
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
    print(f"Device {options.device}, {PRECISIONS[options.precision]}, on {machine}", flush=True)
    run = Run(options.device, options.precision, machine, {name: {} for name in options.workloads})
    start = time.monotonic()
    for (workload, engine), outcome in measure(options):
        outcomes = run.results[workload]
        outcomes[engine] = outcome
        progress = f"[{time.monotonic() - start:5.1f} s] {workload} on {engine}"
        print(f"{progress}: {summary(outcome)}", file=sys.stderr, flush=True)
        if options.json:  # After each, so that an interrupted run keeps what it has.
            run.save(options.json)
        if len(outcomes) == len(options.engines):
            print(table(workload, {name: outcomes[name] for name in options.engines}), flush=True)
    for section in relative_to_baseline(run), against_best_peer(run):
        if section:
            print(section)
    if any(isinstance(outcomes.get("tindra"), str) for outcomes in run.results.values()):
        sys.exit("Tindra was not measured on every workload")


if __name__ == "__main__":
    main()
