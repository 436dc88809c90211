"""Times NUTS in float64 on Tindra and on its peers, each pair in a process of its own.

"Whole process" runs from the launch to the first seed's draws, with an empty kernel cache. The next
columns are medians of the further seeds, whose time is that of warm-up and sampling alone. ESS is
the smallest bulk effective sample size of any parameter, by Tindra's estimator for every engine.
"A gradient" is that time over the gradients of all chains. "One call" is a compiled value and
gradient, called from Python and waited for. "Tindra's lead" is its ESS/s over the engine's.
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import hardware
from report import figure, markdown
from run import environment, has_packages
from tindra import mcmc

FOLDER = Path(__file__).with_name("sampling")
sys.path.append(str(FOLDER))

from posterior_data import POSTERIOR_DATA  # noqa: E402
from sampling_data import DATASETS  # noqa: E402
from sampling_job import Job  # noqa: E402

WORKER = FOLDER / "sampling_worker.py"
NUMPYRO = ("numpyro-vectorized", "numpyro-parallel", "numpyro-sequential")
ENGINES = ("tindra", *NUMPYRO, "stan", "nutpie")
# The workloads of the engines that need another Python.
PEERS = {"numpyro": DATASETS, "nutpie": POSTERIOR_DATA}
WORKLOADS = DATASETS | POSTERIOR_DATA
HEADINGS = (
    "Engine",
    "ESS/s",
    "Tindra's lead",
    "Seconds",
    "A gradient",
    "ESS a gradient",
    "Divergences",
    "Lost chains",
    "Seeds",
    "Whole process",
    "One call",
)


@dataclass(frozen=True)
class Seed:
    seed: int
    seconds: float
    gradients: int
    divergences: int
    ess: float
    lost_chains: int = 0


@dataclass
class Result:
    """What a worker had answered when it ended."""

    version: str = ""
    whole_seconds: float | None = None
    log_density: float | None = None
    call_seconds: float | None = None
    seeds: list[Seed] = field(default_factory=list)
    problem: str = ""

    def middle(self, of: Callable[[Seed], float]) -> float | None:
        return median(map(of, self.seeds)) if self.seeds else None

    @property
    def ess_per_second(self) -> float | None:
        return self.middle(lambda seed: seed.ess / seed.seconds)


def answers(process: "subprocess.Popen[bytes]", job: Job) -> Iterator[dict[str, Any]]:
    """The worker's answers as they come, until it ends or its time is up."""
    seen = 0
    while True:
        over = process.poll() is not None or time.monotonic() > job.deadline
        *lines, _unfinished = job.answers.read_text().split("\n")
        yield from map(json.loads, lines[seen:])
        seen = len(lines)
        if over:
            return
        time.sleep(0.1)


def judge(path: Path) -> dict[str, Any]:
    """A chain is lost if a mean of its lies far from the middle chain's, or it does not move."""
    with np.load(path) as file:
        draws = np.concatenate([x.reshape(*x.shape[:2], -1) for x in file.values()], axis=2)
    means, spreads = draws.mean(1), draws.std(1)
    usual = np.median(spreads, 0)
    lost = (abs(means - np.median(means, 0)) > 3 * usual) | (spreads < 1e-3 * usual)
    return {"ess": float(np.min(mcmc.ess(draws))), "lost_chains": int(lost.any(1).sum())}


def run_worker(python: str, job: Job) -> Result:
    folder = Path(job.folder)
    log = folder / "log"
    job.answers.touch()
    settings = argparse.Namespace(device=job.device, precision="float32", warm_cache=False)
    variables = environment(job.engine, settings, folder) | {
        "JAX_ENABLE_COMPILATION_CACHE": "false"
    }
    with log.open("wb") as output:
        command = [python, str(WORKER), json.dumps(asdict(job))]
        process = subprocess.Popen(
            command, env=variables, stdout=output, stderr=output, process_group=0
        )
    received = []
    try:
        for answer in answers(process, job):
            received.append(answer)
            text = ", ".join(f"{k} {v:.6g}" for k, v in answer.items() if not isinstance(v, str))
            print(f"  {job.workload} on {job.engine}: {text}", file=sys.stderr, flush=True)
        status = process.poll()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # Stan's compiler and chains too.
        process.wait()

    # Only now, so that judging the draws takes no processor from the worker.
    seeds = [Seed(**a, **judge(job.draws_path(a["seed"]))) for a in received if "seed" in a]
    result = Result(
        **{k: v for a in received if "seed" not in a for k, v in a.items()}, seeds=seeds
    )
    lines = log.read_text(errors="replace").strip().splitlines()
    for line in list(dict.fromkeys(lines))[-15:]:
        print(f"  {job.engine}: {line}", file=sys.stderr)
    if status is None:
        result.problem = "stopped at the time limit"
    elif status != 0:
        result.problem = f"failed with status {status}: {''.join(lines[-1:])}"
    return result


def refusal(engine: str, workload: str, options: argparse.Namespace) -> str | None:
    """Why the engine cannot run the workload, if that is known without starting it."""
    if engine in ("stan", "nutpie", "numpyro-parallel") and options.device != "cpu":
        return "it needs --device cpu"
    if engine == "stan" and not (FOLDER / "stan" / f"{workload}.stan").exists():
        return "the workload has no Stan program"
    if engine == "stan" and not (options.cmdstan / "bin" / "cmdstan").exists():
        return f"no CmdStan in {options.cmdstan}"
    if (package := engine.partition("-")[0]) in PEERS:
        if workload not in PEERS[package]:
            return f"the workload has no model for {package}"
        if not has_packages(options.peer_python, (package,)):
            return f"no {package} in {options.peer_python}"
    return None


def measure(engine: str, workload: str, chains: int, options: argparse.Namespace) -> Result:
    if reason := refusal(engine, workload, options):
        return Result(problem=f"not run: {reason}")
    with tempfile.TemporaryDirectory() as folder:
        now = time.monotonic()
        job = Job(
            engine,
            workload,
            options.device,
            chains,
            options.warmup,
            options.draws,
            options.seeds,
            str(options.cmdstan.resolve()),
            folder,
            started=now,
            deadline=now + options.time_limit,
        )
        is_peer = engine.partition("-")[0] in PEERS
        return run_worker(options.peer_python if is_peer else sys.executable, job)


def table(results: dict[str, Result]) -> str:
    def cell(value: float | None, unit: str = "", scale: float = 1) -> str:
        return "-" if value is None else f"{figure(value * scale)}{unit}"

    ours = results.get("tindra", Result())
    rows, notes = [HEADINGS], []
    for engine, result in results.items():
        mine, theirs = ours.ess_per_second, result.ess_per_second
        if result.whole_seconds is not None:
            rows.append(
                (
                    engine,
                    cell(theirs),
                    cell(mine / theirs if mine and theirs else None, "x"),
                    cell(result.middle(lambda seed: seed.seconds)),
                    cell(result.middle(lambda seed: seed.seconds / seed.gradients), " µs", 1e6),
                    cell(result.middle(lambda seed: seed.ess / seed.gradients)),
                    str(sum(seed.divergences for seed in result.seeds)),
                    str(sum(seed.lost_chains for seed in result.seeds)),
                    str(len(result.seeds)),
                    cell(result.whole_seconds, " s"),
                    cell(result.call_seconds, " µs", 1e6),
                )
            )
        notes.append(f"- {engine}: {'; '.join(filter(None, (result.version, result.problem)))}")
        first, second = ours.log_density, result.log_density
        if first is not None and second is not None and not math.isclose(first, second):
            notes.append(f"- {engine} has another model: its log density is {second}, not {first}")
    return "\n".join([markdown(rows), "", *notes])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        help=f"any of {', '.join(WORKLOADS)}; or posteriors; by default the first four",
    )
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--engines", metavar="A,B", help=f"any of {', '.join(ENGINES)}, or numpyro for those of "
        "its chain methods that suit; by default all that suit")  # fmt: skip
    add("--chains", default="4", metavar="N,M", help="numbers of chains, each measured in turn")
    add("--warmup", type=int, default=1000, metavar="N")
    add("--draws", type=int, default=1000, metavar="N")
    add("--seeds", type=int, default=5, metavar="N", help="to time, after the cold run")
    add("--time-limit", type=float, default=600, metavar="SECONDS", help="for each process")
    add(
        "--peer-python",
        default=sys.executable,
        metavar="PATH",
        help="an interpreter with the peers",
    )
    add("--cmdstan", type=Path, default="build/cmdstan", help="a conda environment with CmdStan")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()

    on_cpu = options.device == "cpu"
    names = options.engines or ("tindra,numpyro,stan" if on_cpu else "tindra,numpyro")
    groups: dict[str, tuple[str, ...]] = {"numpyro": NUMPYRO if on_cpu else NUMPYRO[:1]}
    options.engines = [engine for name in names.split(",") for engine in groups.get(name, [name])]
    groups = {"posteriors": tuple(POSTERIOR_DATA)}
    options.workloads = [
        each for name in options.workloads or DATASETS for each in groups.get(name, [name])
    ]
    for chosen, known in ((options.workloads, WORKLOADS), (options.engines, ENGINES)):
        if unknown := [name for name in chosen if name not in known]:
            parser.error(f"received {', '.join(unknown)}, expected any of {', '.join(known)}")
    counts = options.chains.split(",")
    if not all(count.isdecimal() and int(count) > 0 for count in counts):
        parser.error(f"received --chains {options.chains}, expected positive integers")
    options.chains = [int(count) for count in counts]
    return options


def main() -> None:
    options = parse_options()
    machine = hardware.describe(on_gpu=options.device != "cpu")
    print(f"Device {options.device}, on {machine}", flush=True)
    records: list[dict[str, Any]] = []
    for workload in options.workloads:
        for chains in options.chains:
            results = {}
            for engine in options.engines:
                result = results[engine] = measure(engine, workload, chains, options)
                key = {"workload": workload, "chains": chains, "engine": engine}
                records.append(key | {"ess_per_second": result.ess_per_second} | asdict(result))
                outcome = f"{figure(speed)} ESS/s" if (speed := result.ess_per_second) else "no ESS"
                print(f"{workload} on {engine}: {outcome}", file=sys.stderr, flush=True)
                if options.json:  # After each, so that an interrupted run keeps what it has.
                    run = {name: vars(options)[name] for name in ("device", "warmup", "draws")}
                    run |= {"machine": machine, "results": records}
                    options.json.write_text(json.dumps(run, indent=2) + "\n")
            print(f"\n### {workload}, {chains} chains\n\n{table(results)}", flush=True)
    if any(r["engine"] == "tindra" and r["problem"].startswith("failed") for r in records):
        sys.exit("Tindra failed on a workload")


if __name__ == "__main__":
    main()
