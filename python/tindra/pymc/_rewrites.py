"""Prepares a model's graphs: PyMC's rewrites for accuracy, then a few that save work."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue, local_remove_check_parameter
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.basic import Constant
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.jax import boolean_indexing_sum
from pytensor.tensor.rewriting.linalg.summary import slogdet_specialization
from pytensor.tensor.rewriting.math import local_exp_log_nan_switch, local_pow_specialize
from pytensor.tensor.special import Softmax


def without_compilers() -> contextlib.AbstractContextManager[object]:
    """While it is open, PyTensor runs whatever it has to in Python."""
    flags: contextlib.AbstractContextManager[object] = pytensor.config.change_flags(
        cxx="", mode="FAST_COMPILE", linker="py"
    )
    return flags


def _op_of(variable: Any) -> Any:
    """What makes `variable`, which for an element-wise operation is its scalar one."""
    op = variable.owner and variable.owner.op
    return getattr(op, "scalar_op", op) if isinstance(op, pt.elemwise.Elemwise) else op


def _chance_is_in_range(graph: Any, node: Any) -> list[Any] | None:
    """PyMC checks this of every probability, which it may otherwise have no need to compute."""
    chance, bound = node.inputs
    if not (isinstance(_op_of(chance), (ps.Sigmoid, Softmax)) and isinstance(bound, Constant)):
        return None
    holds = bound.data >= 1 if isinstance(node.op.scalar_op, ps.LE) else bound.data <= 0
    return [pt.ones_like(node.outputs[0])] if np.all(holds) else None


def _chances_sum_to_one(graph: Any, node: Any) -> list[Any] | None:
    op = _op_of(node.inputs[0])
    if not isinstance(op, Softmax) or op.axis != node.op.axis:
        return None
    return [pt.ones_like(node.outputs[0])]


def _choose_before_computing(graph: Any, node: Any) -> list[Any] | None:
    """A choice between f(a) and f(b), as in a Bernoulli likelihood, needs f only once."""
    condition, *sides = node.inputs
    shared = []
    while (
        isinstance(_op_of(sides[0]), ps.UnaryScalarOp)
        and _op_of(sides[0]) == _op_of(sides[1])
        and sides[0].owner.inputs[0].type == sides[1].owner.inputs[0].type
        and sides[0].type.broadcastable == node.outputs[0].type.broadcastable
        and all(len(graph.clients[side]) == 1 for side in sides)
    ):
        shared.append(sides[0].owner.op)
        sides = [side.owner.inputs[0] for side in sides]
    if not shared:
        return None
    result = pt.switch(condition, *sides)
    for sign, (negated, x) in ((-1, sides), (1, sides[::-1])):
        if isinstance(_op_of(negated), ps.Neg) and negated.owner.inputs[0] is x:
            result = x * pt.switch(condition, sign, -sign).astype(x.dtype)
    for op in reversed(shared):
        result = op(result)
    return [result]


def _sum_before_checking(graph: Any, node: Any) -> list[Any] | None:
    """Invalid parameters then replace one number with -inf, and not each of the terms."""
    check = _op_of(node.inputs[0])
    if not isinstance(check, CheckParameterValue):
        return None
    terms, *conditions = node.inputs[0].owner.inputs
    return [check(node.op(terms), *conditions)]


_AFTERWARDS = (
    # PyMC gets the accuracy of these from a later and much slower pass.
    slogdet_specialization,
    local_exp_log_nan_switch,
    boolean_indexing_sum,
    local_pow_specialize,
    node_rewriter([pt.le, pt.ge])(_chance_is_in_range),
    node_rewriter([Sum])(_chances_sum_to_one),
    node_rewriter([pt.switch])(_choose_before_computing),
    node_rewriter([Sum])(_sum_before_checking),
)


def stabilised(outputs: Sequence[Any], check_bounds: bool) -> list[Any]:
    """Copies of `outputs`, in terms of the same inputs."""
    graph = FunctionGraph(outputs=list(outputs), clone=True, copy_inputs=False, copy_orphans=False)
    if any(type(each.type).__name__ == "XTensorType" for each in graph.variables):
        rewrite_graph(graph, include=("lower_xtensor",))  # These have named dimensions.
    if not check_bounds:
        dfs_rewriter(local_remove_check_parameter).rewrite(graph)
    rewrite_pregrad(graph)
    dfs_rewriter(*_AFTERWARDS).rewrite(graph)
    return list(graph.outputs)
