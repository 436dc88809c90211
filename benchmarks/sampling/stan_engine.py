"""Samples a workload with conda-forge's CmdStan, with a process for each chain and core.

The time is by Stan's own clock, which leaves out starting the process and reading the data.
"""

import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from sampling_data import Data
from sampling_job import Job, Sampled

# In a shorter run, writing the warm-up out would be a visible part of the time.
SHORT_SECONDS = 2


class StanEngine:
    def __init__(self, job: Job, data: Data) -> None:
        self._job = job
        self._prefix = Path(job.cmdstan)
        self._home = self._prefix / "bin" / "cmdstan"
        self._program = Path(job.folder) / job.workload
        makefile = (self._home / "makefile").read_text()
        self.version = "CmdStan " + re.findall(r"CMDSTAN_VERSION := (\S+)", makefile)[0]
        fields = {name: np.asarray(x).tolist() for name, x in data.items()}
        shapes = {f"{name}_shape": np.shape(x) for name, x in data.items()}
        self._program.with_suffix(".json").write_text(json.dumps(fields | shapes))

    def cold(self) -> None:
        shutil.copy(
            Path(__file__).with_name("stan") / f"{self._job.workload}.stan", self._job.folder
        )
        # As activating the environment would, so that its own compiler is used.
        script = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f"; done; make "$@"'
        path = f"{self._prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(
            ["bash", "-c", script, "make", "-s", "-C", self._home, self._program],
            env=os.environ | {"CONDA_PREFIX": str(self._prefix), "PATH": path},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        self._read(self._run(0, save_warmup=False))

    def _run(self, seed: int, save_warmup: bool) -> list[Path]:
        job = self._job

        def chain(number: int) -> Path:
            output = self._program.with_name(f"{number}.csv")
            command = [str(self._program), f"id={number + 1}", "random", f"seed={seed}"]
            command += [
                "data",
                f"file={self._program}.json",
                "output",
                f"file={output}",
                "refresh=0",
            ]
            command += ["method=sample", f"num_warmup={job.warmup}", f"num_samples={job.draws}"]
            command.append(f"save_warmup={int(save_warmup)}")
            subprocess.run(command, capture_output=True, check=True)
            return output

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return list(pool.map(chain, range(job.chains)))

    @staticmethod
    def _read(outputs: list[Path]) -> tuple[dict[str, Any], float]:
        """Each column as (chains, iterations), and the time of the busiest core."""
        cores = [0.0] * len(os.sched_getaffinity(0))
        tables = []
        for output in outputs:
            text = output.read_text()
            header, *rows = (line for line in text.splitlines() if line and line[0] != "#")
            tables.append(np.loadtxt(rows, delimiter=",", ndmin=2))
            cores[cores.index(min(cores))] += float(re.findall(r"(\S+) seconds \(Total", text)[0])
        columns = np.moveaxis(np.array(tables), -1, 0)
        return dict(zip(header.split(","), columns, strict=True)), max(cores)

    def sample(self, seed: int) -> Sampled:
        columns, seconds = self._read(self._run(seed, save_warmup=True))
        if seconds < SHORT_SECONDS:
            seconds = self._read(self._run(seed, save_warmup=False))[1]
        kept = {name: x[:, self._job.warmup :] for name, x in columns.items()}
        draws = {name: x for name, x in kept.items() if not name.endswith("__")}
        gradients, divergences = columns["n_leapfrog__"].sum(), kept["divergent__"].sum()
        return Sampled(draws, seconds, int(gradients), int(divergences))

    def gradient(self) -> None:
        """CmdStan cannot be called for one."""
