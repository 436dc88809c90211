"""`tf.nest`: lists, tuples and mappings of anything. A mapping's leaves go in its keys' order."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tindra.tf._refusals import missing_from
from tindra.tf._shapes import TensorShape

__getattr__ = missing_from("nest")


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a container, and not a leaf."""
    return isinstance(seq, (tuple, list, dict)) and not isinstance(seq, TensorShape)


def _children(node: Any) -> Any:
    return [node[key] for key in sorted(node)] if isinstance(node, dict) else node


def _rebuilt(node: Any, children: list[Any]) -> Any:
    if isinstance(node, dict):
        by_key = dict(zip(sorted(node), children, strict=True))
        return {key: by_key[key] for key in node}
    if hasattr(node, "_fields"):
        return type(node)(*children)
    return children if isinstance(node, list) else tuple(children)


def flatten(structure: Any) -> list[Any]:
    """The leaves of `structure`, with those of a dict in the order of its sorted keys."""
    if not is_nested(structure):
        return [structure]
    return [leaf for child in _children(structure) for leaf in flatten(child)]


def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    """The leaves in `flat_sequence`, nested as `structure` is."""
    if len(flat_sequence) != (count := len(flatten(structure))):
        raise ValueError(f"Received {len(flat_sequence)} leaves, expected the structure's {count}")
    leaves: Iterator[Any] = iter(flat_sequence)
    return map_structure(lambda _: next(leaves), structure)


def _outline(node: Any) -> str:
    if not is_nested(node):
        return "a leaf"
    return f"the keys {sorted(node)}" if isinstance(node, Mapping) else f"{len(node)} items"


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """Applies `func` to the matching leaves of each `structure`.

    `check_types` is that of `assert_same_structure`.
    """
    first = structure[0]
    for other in structure[1:]:
        if not is_nested(first) and not is_nested(other):
            continue
        if _outline(other) != _outline(first):
            raise ValueError(f"The structures differ: {_outline(first)} against {_outline(other)}")
        if check_types and isinstance(first, list) != isinstance(other, list):
            raise TypeError("The structures differ: a list against a tuple")
    if not is_nested(first):
        return func(*structure)
    groups = zip(*map(_children, structure), strict=True)
    return _rebuilt(first, [map_structure(func, *each, check_types=check_types) for each in groups])


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raises unless `nest1` and `nest2` are nested alike, with lists in the same places if
    `check_types`.
    """
    map_structure(lambda a, b: None, nest1, nest2, check_types=check_types)
