"""The table of cases, which runs unchanged on TensorFlow and on `tindra.tf`.

A case is a Python expression. Its outcome holds the types, shapes and values of what it gives, and
the gradient of their weighted sum for each floating-point operand that it names.
"""

import io
import math
import re
from pathlib import Path

import numpy as np
from PIL import Image

FOLDER = Path(__file__).with_name("cases")


def _operands():
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.normal(size=shape).astype("float32")

    def uniform(*shape):
        return rng.uniform(0.1, 0.9, shape).astype("float32")

    square, photo = normal(2, 3, 3), io.BytesIO()
    Image.fromarray((np.arange(600) * 7).astype("uint8").reshape(10, 20, 3)).save(photo, "JPEG")
    return {
        "X": normal(3, 4),
        "Y": normal(3, 4),
        "P": uniform(3, 4),
        "Q": uniform(3, 4),
        "V": normal(4),
        "W": normal(4, 5),
        "T": normal(2, 3, 4),
        "D": normal(3, 4).astype("float64"),
        "A": square + 3 * np.eye(3, dtype="float32"),
        "SPD": square @ square.swapaxes(1, 2) + np.eye(3, dtype="float32"),
        "IMG": uniform(2, 6, 8, 3),
        "BIG": uniform(2, 13, 12, 3),
        "SEQ": normal(2, 7, 3),
        "VOL": normal(1, 4, 4, 4, 2),
        "K1": normal(3, 3, 2),
        "K2": normal(3, 2, 3, 4),
        "K3": normal(2, 2, 2, 2, 3),
        "I": np.array([[3, -7, 0, 5], [2, 2, -1, 9], [4, 8, 1, -6]], "int32"),
        "J": np.array([[2, 3, -2, 4]], "int32"),
        "L": np.array([2, 0, 3], "int64"),
        "B": rng.uniform(size=(3, 4)) < 0.5,
        "U8": rng.integers(0, 256, (5, 7, 3), "uint8"),
        "JPEG": np.array(photo.getvalue(), object),
        "S": np.array([["Hello, World!", " a b  c "], ["naïve Café", ""]], object),
        "WORDS": np.array(["the cat sat", "The dog; the END", "", "cat"], object),
    }


OPERANDS = _operands()


def cases(folder=FOLDER):
    """Each line of the files, once for each choice among `<<a|b>>`."""
    found = {}
    for path in sorted(folder.glob("*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line and not line.startswith("#"):
                found.setdefault(path.stem, []).extend(_expanded(line))
    return found


def _expanded(line):
    if not (choice := re.search(r"<<(.*?)>>", line)):
        return [line]
    lines = (line[: choice.start()] + each + line[choice.end() :] for each in choice[1].split("|"))
    return [case for each in lines for case in _expanded(each)]


def plain(tf, x):
    """`x` in Python's and NumPy's own types."""
    if isinstance(x, tf.data.Dataset):
        return {"dataset": [plain(tf, element) for element in x]}
    if isinstance(x, tf.TensorShape):
        return {"shape": None if x.rank is None else x.as_list()}
    if isinstance(x, tf.TensorSpec):
        return {"spec": plain(tf, x.shape), "of": x.dtype.name}
    if isinstance(x, tf.RaggedTensor):
        return {"rows": x.to_list()}
    if isinstance(x, tf.DType):
        return x.name
    if isinstance(x, dict):
        return {key: plain(tf, item) for key, item in x.items()}
    if isinstance(x, list | tuple):
        return [plain(tf, item) for item in x]
    if hasattr(x, "numpy"):
        return np.asarray(x.numpy(), object if x.dtype == tf.string else None)
    return x


def outcome(tf, case, is_compiled=False, modules=None):
    code = compile(case.removeprefix("values: "), "<case>", "eval")
    names = sorted(set(re.findall(r"\b[A-Z][A-Z0-9]*\b", case)) & OPERANDS.keys())
    operands = {name: tf.constant(OPERANDS[name]) for name in names}
    sources = {name: x for name, x in operands.items() if x.dtype.is_floating}

    def evaluate(operands):
        return eval(code, {"tf": tf, "np": np, "math": math, **operands, **(modules or {})})

    def differentiate(operands):
        with tf.GradientTape() as tape:
            watched = {name: operands[name] for name in sources}
            tape.watch(watched)
            result = evaluate(operands)
            floats = [y for y in tf.nest.flatten(result) if tf.is_tensor(y) and y.dtype.is_floating]
            weights = [
                np.cos(np.arange(math.prod(y.shape))).reshape(tuple(y.shape)) for y in floats
            ]
            total = [y * w.astype(y.dtype.name) for y, w in zip(floats, weights, strict=True)]
        gradients = tape.gradient(total, watched, None, "zero") if floats else {}
        return result, {name: tf.convert_to_tensor(x) for name, x in gradients.items()}

    f = differentiate if sources and not case.startswith("values: ") else evaluate
    return plain(tf, (tf.function(f, autograph=False) if is_compiled else f)(operands))
