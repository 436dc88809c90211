"""PyTensor's operations that hold or choose other operations."""

import functools
from typing import Any

import numpy as np

import tindra as td
from tindra import special
from tindra.pymc._graph import Rule, apply, call, folded, translates
from tindra.pymc._scalar_ops import choice
from tindra.pymc._values import array, is_constant


@translates("OpFromGraph", folds=False)
def _inline(node: Any, *inputs: Any) -> list[Any]:
    return call(node.op, inputs)


def _log_add_exp(op: Any, *terms: td.Array) -> td.Array:
    return functools.reduce(td.logaddexp, terms)


# These have inner graphs too, but the engine's own have better derivatives.
_NAMED: dict[str, Rule] = {
    "LogSumExp": lambda op, x: td.logsumexp(x, axis=op.axis),
    "Softmax": lambda op, x: td.nn.softmax(x, axis=op.axis),
    "LogSoftmax": lambda op, x: td.nn.log_softmax(x, axis=op.axis),
    "LogAddExp": _log_add_exp,
    "XLogY": lambda op, x, y: special.xlogy(x, y),
    "XLog1PY": lambda op, x, y: special.xlog1py(x, y),
}


@translates(*_NAMED, folds=False)
def _named(node: Any, *inputs: Any) -> Any:
    if all(map(is_constant, inputs)) or any(each.size == 0 for each in inputs):
        return call(node.op, inputs)
    dtype = node.outputs[0].type.dtype
    return _NAMED[type(node.op).__name__](node.op, *(array(each, dtype) for each in inputs))


@translates("IfElse", folds=False)
def _if_else(node: Any, condition: Any, *branches: Any) -> list[Any]:
    count = len(node.outputs)
    if is_constant(condition):
        return list(branches[:count] if condition else branches[count:])
    results = []
    for output, a, b in zip(node.outputs, branches[:count], branches[count:], strict=True):
        if a.shape != b.shape:
            raise NotImplementedError(
                f"tindra.pymc: an IfElse that depends on a parameter has shapes {a.shape} and "
                f"{b.shape}, expected the same in both branches"
            )
        results.append(choice(condition, a, b, output.type.dtype))
    return results


def _over_batch(core: Any, depth: int, inputs: list[Any]) -> list[Any]:
    """Applies `core` behind the first `depth` axes, in which the inputs broadcast."""
    if depth == 0:
        return apply(core, inputs)
    mapped = [i for i, each in enumerate(inputs) if each.shape[0] != 1]

    def for_one(rows: list[td.Array]) -> list[Any]:
        given = dict(zip(mapped, rows, strict=True))
        instance = [given[i] if i in given else each[0, ...] for i, each in enumerate(inputs)]
        return _over_batch(core, depth - 1, instance)

    if not mapped:
        return [each[None, ...] for each in for_one([])]
    batched = td.vmap(lambda rows: [array(each) for each in for_one(rows)])
    return list(batched([array(inputs[i]) for i in mapped]))


@translates("Blockwise", folds=False)
def _blockwise(node: Any, *inputs: Any) -> list[Any]:
    op = node.op
    if all(map(is_constant, inputs)) and not hasattr(op.core_op, "fgraph"):
        return folded(node, inputs)
    values = [np.asarray(each) if is_constant(each) else each for each in inputs]
    return _over_batch(op._create_dummy_core_node(node.inputs), op.batch_ndim(node), values)
