"""Rewrites of PyMC's densities that save work on each observation."""

from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.basic import Constant
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.math import Sum, variadic_add, variadic_mul
from pytensor.tensor.special import Softmax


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


def _is_shared(variable: Any) -> bool:
    return all(variable.type.broadcastable)


def _sum_before_scaling(graph: Any, node: Any) -> list[Any] | None:
    """What all terms share, such as a normal likelihood's scale, is applied once to their sum."""
    (terms,), (total,) = node.inputs, node.outputs
    op = _op_of(terms)
    if total.ndim > 0 or terms.dtype != total.dtype or not total.dtype.startswith("float"):
        return None
    if not isinstance(op, ps.ScalarOp) or _is_shared(terms):
        return None
    operands = terms.owner.inputs
    shared = [x.squeeze() for x in operands if _is_shared(x)]
    own = [x.astype(total.dtype) for x in operands if not _is_shared(x)]
    if isinstance(op, ps.Neg):
        return [-own[0].sum()]
    if isinstance(op, ps.Sqr) and isinstance(_op_of(own[0]), ps.TrueDiv):
        above, below = (x.astype(total.dtype) for x in own[0].owner.inputs)
        return (
            [pt.sqr(above).sum() / below.squeeze() / below.squeeze()] if _is_shared(below) else None
        )
    if not shared:
        return None
    if isinstance(op, ps.Mul):
        return [pt.mul(*shared, variadic_mul(*own).sum())]
    if isinstance(op, ps.Add):
        rest = variadic_add(*own)
        return [pt.add(rest.sum(), *(rest.size.astype(total.dtype) * x for x in shared))]
    if isinstance(op, ps.Sub):
        difference = own[0].sum() - own[0].size.astype(total.dtype) * shared[0]
        return [difference if _is_shared(operands[1]) else -difference]
    if isinstance(op, ps.TrueDiv) and _is_shared(operands[1]):
        return [own[0].sum() / shared[0]]
    return None


SAVINGS = (
    node_rewriter([pt.le, pt.ge])(_chance_is_in_range),
    node_rewriter([Sum])(_chances_sum_to_one),
    node_rewriter([pt.switch])(_choose_before_computing),
    node_rewriter([Sum])(_sum_before_checking),
    node_rewriter([Sum])(_sum_before_scaling),
)
