"""Prepares a model's graphs: PyMC's rewrites for accuracy, then a few that save work."""

import contextlib
from collections.abc import Sequence
from typing import Any

import pytensor
from pymc.logprob.utils import local_remove_check_parameter
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.tensor.rewriting.jax import boolean_indexing_sum
from pytensor.tensor.rewriting.linalg.summary import slogdet_specialization
from pytensor.tensor.rewriting.math import local_exp_log_nan_switch, local_pow_specialize

from tindra.pymc._savings import SAVINGS


def without_compilers() -> contextlib.AbstractContextManager[object]:
    """While it is open, PyTensor runs whatever it has to in Python."""
    flags: contextlib.AbstractContextManager[object] = pytensor.config.change_flags(
        cxx="", mode="FAST_COMPILE", linker="py"
    )
    return flags


# PyMC gets these from a later and much slower pass, or only when it compiles for JAX.
_LATER = (
    slogdet_specialization,
    local_exp_log_nan_switch,
    local_pow_specialize,
    boolean_indexing_sum,
)


def stabilised(outputs: Sequence[Any], check_bounds: bool) -> list[Any]:
    """Copies of `outputs`, in terms of the same inputs."""
    graph = FunctionGraph(outputs=list(outputs), clone=True, copy_inputs=False, copy_orphans=False)
    if any(type(each.type).__name__ == "XTensorType" for each in graph.variables):
        rewrite_graph(graph, include=("lower_xtensor",))  # These have named dimensions.
    if not check_bounds:
        dfs_rewriter(local_remove_check_parameter).rewrite(graph)
    rewrite_pregrad(graph)
    dfs_rewriter(*_LATER).rewrite(graph)
    dfs_rewriter(*SAVINGS).rewrite(graph)
    return list(graph.outputs)
