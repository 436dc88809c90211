"""Starting programs as ranks, on this machine only."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build/dev"
KINDS = {"openmpi": "Open MPI", "mpich": "MPICH"}
# Open MPI's ranks, which NCCL takes for a machine each. So they may share a card, through sockets.
APART = "apart"

# Under scripts/in-cluster, jobs go to its two nodes through srun.
IN_CLUSTER = "TINDRA_TEST_CLUSTER" in os.environ
_SLURM_PLUGINS = {"openmpi": "pmix", "mpich": "pmi2"}
_NETWORK = ",tcp" if IN_CLUSTER else ""

_OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    # Shared memory and the loopback device, so that no network is probed but the cluster's.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": f"self,vader{_NETWORK}",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Otherwise the launcher loads OpenCL, and passes on only the first of OCL_ICD_FILENAMES.
    "HWLOC_COMPONENTS": "-opencl",
}


def environment(**more):
    paths = [HERE / "scripts"]
    return {
        **os.environ,
        **_OPEN_MPI,
        "UCX_TLS": f"self,sm{_NETWORK}",
        "KERAS_BACKEND": "tindra",
        "TINDRA_DEVICE": "cpu",
        "TINDRA_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join([*map(str, paths), *sys.path]),
        **more,
    }


def launcher(kind, ranks):
    if kind == APART:
        rename = 'NCCL_HOSTID=machine-$$ exec "$@"'
        return *launcher("openmpi", ranks), "sh", "-c", rename, "sh"
    if IN_CLUSTER:
        nodes = f"--nodes={min(ranks, 2)}"
        return "srun", "--kill-on-bad-exit", f"--mpi={_SLURM_PLUGINS[kind]}", nodes, "-n", ranks
    if not shutil.which(f"mpirun.{kind}"):
        pytest.skip(f"there is no mpirun.{kind}")
    return f"mpirun.{kind}", "-n", ranks


def launch(kind, ranks, *command, succeeds=True, folder=None, **settings):
    """The finished job. With `kind` None it is one process, with no launcher."""
    if kind is not None:
        command = (*launcher(kind, ranks), *command)
        settings = {"TINDRA_DISTRIBUTE": "data", **settings}
    done = subprocess.run(
        list(map(str, command)),
        env=environment(**settings),
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done


def script(name, *arguments):
    return sys.executable, HERE / "scripts" / f"{name}.py", *arguments


def source(text):
    return sys.executable, "-c", f"import numpy as np, tindra as td\nranks = td.distributed\n{text}"
