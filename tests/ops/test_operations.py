"""Values and gradients of every operation of the table, on every device."""

import functools
import operator
import warnings

import numpy as np
import pytest

import tindra
from operation_table import TABLE
from slow_devices import skip_if_slow

# Relative, then absolute.
TOLERANCES = {"float32": (2e-5, 2e-6), "float64": (1e-12, 1e-14)}

# They are composed of others, and would add minutes on PoCL.
SLOW_FAMILIES = {"quantiles", "rarer products", "searching", "signals", "statistics"}

# Other files test these.
NOT_OPERATIONS = {
    "cond",
    "explain",
    "grad",
    "jit",
    "scan",
    "trace",
    "value_and_grad",
    "variable_grad",
    "vjp",
}
NOT_OPERATIONS |= {"current_device", "device", "devices", "evaluate", "result_type"}
NOT_OPERATIONS |= {"current_float", "default_float", "jvp", "remat", "vmap", "while_loop"}
NOT_OPERATIONS |= {"can_cast", "finfo", "from_dlpack", "iinfo", "isdtype", "nextafter", "nonzero"}
# These have files of their own.
NOT_OPERATIONS |= {"callback", "nn.attention", "nn.moments", "nn.normalize", "nn.windows"}
NOT_OPERATIONS |= {"nn.average_pool", "nn.conv", "nn.conv_transpose", "nn.max_pool"}
NOT_OPERATIONS |= {f"special.{name}" for name in dir(tindra.special) if name[0] != "_"}
NOT_OPERATIONS |= {f"unique_{what}" for what in ["all", "counts", "inverse", "values"]}


def find(name):
    return operator.attrgetter(name)(tindra)


def mapped(f, tree):
    """`tree` with `f` applied to each NumPy array in it."""
    if isinstance(tree, dict):
        return {key: mapped(f, item) for key, item in tree.items()}
    if isinstance(tree, (tuple, list)):
        return type(tree)(mapped(f, item) for item in tree)
    return f(tree) if isinstance(tree, np.ndarray) else tree


def leaves(tree):
    if isinstance(tree, (tuple, list)):
        return [leaf for item in tree for leaf in leaves(item)]
    return [tree]


def arrays_in(case):
    found = []
    mapped(found.append, (case.args, case.kwargs))
    return found


def floats_in(case):
    return [x for x in arrays_in(case) if x.dtype == float]


def call(f, case, floats, convert=lambda x: x):
    """The results of `f` on the case, with `floats` in place of its float arrays."""
    supply = iter(floats)
    args, kwargs = mapped(
        lambda x: next(supply) if x.dtype == float else convert(x), (case.args, case.kwargs)
    )
    return leaves(f(*args, **kwargs))


def call_reference(name, case, floats):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [np.asarray(result) for result in call(TABLE[name].reference, case, floats)]


def expected_dtype(name, case, result, dtype):
    """NumPy's, but that where it falls back on 64 bits Tindra does on 32, except in totals."""
    given = [x.dtype for x in arrays_in(case)]
    if "dtype" in case.kwargs:
        return case.kwargs["dtype"]
    if result.dtype.kind == "f":
        return dtype if float in given else "float32"
    if name.endswith(("sum", "prod")) and given[0].kind in "iu":
        return "uint64" if given[0].kind == "u" else "int64"
    if result.dtype.itemsize == 8 and (result.dtype not in given or "arg" in name):
        return result.dtype.name.replace("64", "32")
    return result.dtype.name


def value_cases(name, dtype):
    # A case with no floats is the same for both float types.
    return [case for case in TABLE[name].cases if dtype == "float32" or floats_in(case)]


def gradient_cases(name):
    return [case for case in TABLE[name].cases if case.smooth]


def weights(name, case):
    rng = np.random.default_rng(1)
    results = call_reference(name, case, floats_in(case))
    return [rng.uniform(0.5, 1.5, result.shape) for result in results]


def values(name, dtype):
    return [
        call(
            find(name),
            case,
            [tindra.asarray(x, dtype=dtype) for x in floats_in(case)],
            tindra.asarray,
        )
        for case in value_cases(name, dtype)
    ]


def gradients(name, dtype):
    def loss(floats, case):
        pairs = zip(
            call(find(name), case, floats, tindra.asarray), weights(name, case), strict=True
        )
        return sum(tindra.sum(y * weight.astype(dtype)) for y, weight in pairs)

    return [
        tindra.grad(loss)([x.astype(dtype) for x in floats_in(case)], case)
        for case in gradient_cases(name)
    ]


@functools.cache
def computed(build, family, dtype, device):
    """The results for a whole family, as one program: each build on a GPU has a fixed cost."""
    results = {name: build(name, dtype) for name in TABLE if TABLE[name].family == family}
    arrays = leaves(list(results.values()))
    assert all(array.device == device for array in arrays)
    tindra.evaluate(*arrays)
    return results


@functools.cache
def finite_differences(name, number):
    case = gradient_cases(name)[number]
    floats, factors, step = [x.copy() for x in floats_in(case)], weights(name, case), 1e-6

    def loss(x, at, shift):
        kept, x[at] = x[at], x[at] + shift
        results = zip(call_reference(name, case, floats), factors, strict=True)
        total = sum(np.sum(result * factor) for result, factor in results)
        x[at] = kept
        return total

    return [
        np.reshape([loss(x, at, step) - loss(x, at, -step) for at in np.ndindex(x.shape)], x.shape)
        / (2 * step)
        for x in floats
    ]


def test_every_public_operation_is_in_the_table():
    covered = [find(name) for name in [*TABLE, *NOT_OPERATIONS]]
    for module in [tindra, tindra.nn, tindra.random]:
        for name, item in vars(module).items():
            if name[0] != "_" and callable(item) and not isinstance(item, type):
                assert item in covered, f"{module.__name__}.{name} is not in the table"


@pytest.mark.parametrize(
    ("name", "dtype"), [(n, t) for n in TABLE for t in TOLERANCES if value_cases(n, t)]
)
def test_values(device, name, dtype):
    if dtype == "float64" or TABLE[name].family in SLOW_FAMILIES:
        skip_if_slow(device)
    results = computed(values, TABLE[name].family, dtype, device)[name]
    for case, actuals in zip(value_cases(name, dtype), results, strict=True):
        rounded = [x.astype(dtype).astype(float) for x in floats_in(case)]
        for actual, exact in zip(actuals, call_reference(name, case, rounded), strict=True):
            assert actual.shape == exact.shape, case
            assert actual.dtype == expected_dtype(name, case, exact, dtype), case
            with np.errstate(over="ignore"):
                expected = exact.astype(actual.dtype)
            if actual.dtype in TOLERANCES:
                rtol, atol = TOLERANCES[actual.dtype]
                if TABLE[name].family == "functions":  # Nothing cancels, so tiny results count too.
                    atol = 1e-37
                np.testing.assert_allclose(
                    np.asarray(actual), expected, rtol, atol, err_msg=str(case)
                )
            else:
                np.testing.assert_array_equal(np.asarray(actual), expected, err_msg=str(case))


@pytest.mark.parametrize("name", [name for name in TABLE if gradient_cases(name)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-6)])
def test_gradients(device, name, dtype, tolerance):
    if dtype == "float32" or TABLE[name].family in SLOW_FAMILIES:
        skip_if_slow(device)
    results = computed(gradients, TABLE[name].family, dtype, device)[name]
    for number, actuals in enumerate(results):
        for actual, expected in zip(actuals, finite_differences(name, number), strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, dtype)
            np.testing.assert_allclose(
                np.asarray(actual), expected, tolerance, tolerance, err_msg=f"case {number}"
            )
