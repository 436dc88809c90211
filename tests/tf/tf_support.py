"""Comparing outcomes."""

import numpy as np


def assert_same(found, expected, tolerance, numbers_are_tensors=False, place="result"):
    """The same structure, types and shapes, and values within `tolerance` of the largest."""
    if isinstance(expected, Exception):
        raise expected
    if isinstance(expected, dict | list):
        assert type(found) is type(expected), f"{place}: {found!r} against {expected!r}"
        assert len(found) == len(expected), f"{place}: {found!r} against {expected!r}"
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            below = f"{place}[{key!r}]"
            assert_same(found[key], expected[key], tolerance, numbers_are_tensors, below)
    elif isinstance(expected, np.ndarray):
        assert isinstance(found, np.ndarray), f"{place}: {found!r} is no tensor"
        types = [f"{x.dtype}{x.shape}" for x in (found, expected)]
        assert types[0] == types[1], f"{place}: {types[0]} against {types[1]}"
        if expected.dtype.kind in "fc":
            scale = np.abs(expected[np.abs(expected) < 1e30]).max(initial=0.01)
            np.testing.assert_allclose(found, expected, tolerance, tolerance * scale, err_msg=place)
        else:
            np.testing.assert_array_equal(found, expected, place)
    else:
        if numbers_are_tensors and isinstance(found, np.ndarray):
            found = found.item().decode() if isinstance(expected, str) else found.item()
        assert found == expected, f"{place}: {found!r} against {expected!r}"
