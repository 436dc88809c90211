"""Walks a PyTensor graph, and gives each operation to its rule.

A rule takes the `Apply` node and the values of its inputs, and returns the value of its output, or
a list of the first few. Rules are found by the name of the operation's class or of a base of it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant

import tindra as td
from tindra.pymc._values import Stopped, array, is_constant

Rule = Callable[..., Any]

_RULES: dict[str, Rule] = {}
# These run even on constants, where PyTensor would compile something, raise or draw.
_NEVER_FOLDED: set[str] = set()
_TAKE_STOPPED = {"Shape", "Shape_i", "Subtensor", "Sum"}


def translates(*names: str, folds: bool = True) -> Callable[[Rule], Rule]:
    """Registers a rule. If it `folds`, PyTensor's own code serves when every input is constant."""

    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        _NEVER_FOLDED.update(() if folds else names)
        return rule

    return register


def name_in(table: Mapping[str, object], op: object) -> str | None:
    """The name under which `table` has the operation. A user's class never matches by its own."""
    for kind in type(op).__mro__:
        package, _, module = kind.__module__.partition(".")
        family = module.partition(".")[0]
        name = f"{family}.{kind.__name__}" if family in ("sparse", "xtensor") else kind.__name__
        if package in ("pymc", "pytensor") and name in table:
            return name
    return None


def missing(op: object) -> NotImplementedError:
    kind = type(op).__name__
    shown = kind if str(op).lower() == kind.lower() else f"{kind} ({op})"
    return NotImplementedError(f"tindra.pymc has no translation of the PyTensor operation {shown}")


def folded(node: Any, inputs: Sequence[Any]) -> list[Any]:
    """What PyTensor's Python code computes from constants."""
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    with np.errstate(all="ignore"):
        node.op.perform(node, list(inputs), cells)
    return [cell[0] for cell in cells]


def apply(node: Any, inputs: Sequence[Any]) -> list[Any]:
    """The values of a node's outputs."""
    name = name_in(_RULES, node.op)
    if name not in _NEVER_FOLDED and all(map(is_constant, inputs)):
        return folded(node, inputs)
    if name is None:
        raise missing(node.op)
    if name not in _TAKE_STOPPED and any(isinstance(each, Stopped) for each in inputs):
        raise NotImplementedError(
            f"tindra.pymc: {node.op} takes the output of a Scan with an `until`, whose length is "
            "not fixed. Take one of its elements, its sum or its length"
        )
    result = _RULES[name](node, *inputs)
    outputs = result if isinstance(result, list) else [result]
    return [
        array(value, variable.type.dtype) if isinstance(value, td.Array) else value
        for variable, value in zip(node.outputs, outputs, strict=False)
    ]


def _leaf(variable: Any) -> Any:
    if isinstance(variable, Constant):
        return variable.data
    if isinstance(variable, SharedVariable):
        return variable.get_value(borrow=True)
    raise ValueError(f"tindra.pymc: the model depends on {variable}, which has no value")


def _needed(node: Any, values: Mapping[Any, Any]) -> list[Any]:
    """The inputs to evaluate. A branch that a constant rules out may not even be valid."""
    inputs: list[Any] = node.inputs
    if name_in(_RULES, node.op) != "IfElse":
        return inputs
    if inputs[0] not in values:
        return inputs[:1]
    if not is_constant(values[inputs[0]]):
        return inputs
    count = len(node.outputs)
    taken = inputs[1 : 1 + count] if values[inputs[0]] else inputs[1 + count :]
    return [inputs[0], *taken, *taken]


def evaluate(outputs: Sequence[Any], given: Iterable[tuple[Any, Any]]) -> list[Any]:
    """The values of the variables `outputs`, from pairs of a variable and its value."""
    values = dict(given)
    pending = list(reversed(outputs))
    while pending:
        variable = pending[-1]
        node = variable.owner
        if variable in values:
            pending.pop()
        elif node is None:
            values[variable] = _leaf(variable)
        elif waiting := [each for each in _needed(node, values) if each not in values]:
            pending += reversed(waiting)
        else:
            results = apply(node, [values[each] for each in _needed(node, values)])
            values.update(zip(node.outputs, results, strict=False))
            if variable not in values:
                raise NotImplementedError(
                    f"tindra.pymc has no translation of output {variable.index} of {node.op}"
                )
    return [values[variable] for variable in outputs]


def call(op: Any, inputs: Sequence[Any], outputs: Sequence[Any] | None = None) -> list[Any]:
    """Evaluates an operation's inner graph, or only some of its `outputs`."""
    graph = op.fgraph
    wanted = graph.outputs if outputs is None else outputs
    return evaluate(wanted, zip(graph.inputs, inputs, strict=True))
