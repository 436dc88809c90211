"""Takes nested tuples, lists and dicts apart into a list of leaves, and puts them back together."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from tindra._core import Array, asarray, result_type

# None stands for a leaf that was taken out. Anything else is (kind, detail, children), where the
# detail is a dict's keys, or the value of a leaf that stayed in and so has None for children.
Structure: TypeAlias = tuple[Any, Any, Any] | None


def flatten(tree: object, is_leaf: Callable[[object], bool]) -> tuple[list[Any], Structure]:
    """The leaves that `is_leaf` picks, and the rest, which is hashable if the other leaves are."""
    leaves: list[Any] = []
    return leaves, _take_apart(tree, is_leaf, leaves)


def _take_apart(node: Any, is_leaf: Callable[[object], bool], leaves: list[Any]) -> Structure:
    kind = type(node)
    if kind is not Array:
        if isinstance(node, (tuple, list)):
            # Only a named tuple is known to be rebuilt from its items.
            if not hasattr(kind, "_fields"):
                kind = tuple if isinstance(node, tuple) else list
            return kind, None, tuple([_take_apart(item, is_leaf, leaves) for item in node])
        if isinstance(node, dict):
            items = tuple([_take_apart(item, is_leaf, leaves) for item in node.values()])
            return dict, tuple(node), items
    if not is_leaf(node):
        # The kind tells 1 from 1.0 and True, and the spelling tells 0.0 from -0.0.
        return (node.hex() if kind is float else kind), node, None
    leaves.append(node)
    return None


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """The tree of `structure`. It takes from an iterator only the leaves that it needs."""
    return _build(structure, iter(leaves))


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, detail, children = structure
    if children is None:
        return detail
    items = [_build(child, leaves) for child in children]
    if kind is dict:
        return dict(zip(detail, items, strict=True))
    return kind(items) if kind is tuple or kind is list else kind(*items)


def _is_array(leaf: object) -> bool:
    if type(leaf) is Array:
        return True
    # There are no NumPy arrays until someone imports NumPy.
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(leaf, (numpy.ndarray, numpy.number, numpy.bool_))


def is_numeric(leaf: object) -> bool:
    return (
        _is_array(leaf) or isinstance(leaf, (int, float)) or hasattr(type(leaf), "__tindra_array__")
    )


def arrays(tree: object) -> tuple[list[Array], Structure]:
    """Takes out the arrays, NumPy's included."""
    leaves, structure = flatten(tree, _is_array)
    return [leaf if type(leaf) is Array else asarray(leaf) for leaf in leaves], structure


def numbers(tree: object) -> tuple[list[Array], Structure]:
    """Takes out the arrays, and Python's numbers as arrays."""
    leaves, structure = flatten(tree, is_numeric)
    return [asarray(leaf) for leaf in leaves], structure


def numbers_like(
    tree: object, structure: Structure, mismatch: str, models: Sequence[Array] = ()
) -> list[Array]:
    """The numbers of a tree that must have `structure`, though dicts may be in another order.

    A Python number is weak beside its counterpart in `models`, if there are any.
    """
    leaves, found = flatten(_reordered(tree, structure), is_numeric)
    if found != structure:
        raise TypeError(f"{mismatch}: received {_describe(found)}, expected {_describe(structure)}")
    for i, model in enumerate(models):
        if not _is_array(leaves[i]):
            leaves[i] = asarray(leaves[i], dtype=result_type(model, leaves[i]))
    return [asarray(leaf) for leaf in leaves]


def child(structure: Structure, position: int) -> Structure:
    """The structure of one item of a tuple."""
    assert structure is not None
    item: Structure = structure[2][position]
    return item


def spread(prefix: Any, structure: Structure, what: str) -> list[Any]:
    """An item for each leaf of `structure`, from a tree whose leaves stand for all below them."""
    kind, keys, children = structure or (None, (), None)
    if not isinstance(prefix, (tuple, list, dict)):
        if structure is None:
            return [prefix]
        items = [prefix] * len(children or ())
    elif isinstance(prefix, dict) and kind is dict and prefix.keys() == set(keys):
        items = [prefix[key] for key in keys]
    elif dict not in (type(prefix), kind) and children is not None and len(prefix) == len(children):
        items = list(prefix)
    else:
        raise ValueError(f"{what} has {prefix!r}, expected one to match {_describe(structure)}")
    pairs = zip(items, children or (), strict=True)
    return [leaf for item, below in pairs for leaf in spread(item, below, what)]


def _reordered(node: Any, structure: Structure) -> Any:
    if structure is None or structure[2] is None:
        return node
    kind, keys, children = structure
    if kind is dict:
        if isinstance(node, dict) and node.keys() == set(keys):
            return {k: _reordered(node[k], c) for k, c in zip(keys, children, strict=True)}
    elif isinstance(node, (tuple, list)) and len(node) == len(children):
        items = [_reordered(item, c) for item, c in zip(node, children, strict=True)]
        return kind(items) if kind is tuple or kind is list else kind(*items)
    return node


def _describe(structure: Structure) -> str:
    return repr(unflatten(structure, iter(lambda: ..., None))).replace("Ellipsis", "array")
