"""Trains a masked LSTM to tell two classes of text apart, on any Keras backend.

    KERAS_BACKEND=tindra python examples/text_lstm.py [texts.tsv]

Each line of the file is `label<TAB>text`. No text is cut short: all are padded to the longest, and
the padding is masked. With no file, the texts are the docstrings of Python's own library.
"""

import argparse
import math
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from labelled_text import Example, library_docstrings, read_tsv

VOCABULARY = 23472
PADDING, UNKNOWN = 0, 1
HELD_OUT = 0.2

Words = tuple[str, ...]


def distinct(examples: list[Example]) -> dict[Words, str]:
    """Each sequence of words once, with its label. A repeat would leak into the held-out set."""
    labels: dict[Words, str] = {}
    for label, text in examples:
        labels.setdefault(tuple(re.findall(r"\w+", text.casefold())), label)
    return labels


def split(y: NDArray[Any], seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The rows to train on and those to hold out, with the same share of each class."""
    order = np.random.default_rng(seed).permutation(len(y))
    held = np.zeros(len(y), dtype=bool)
    for label in (0, 1):
        rows = order[y[order] == label]
        held[rows[: max(1, round(HELD_OUT * len(rows)))]] = True
    return order[~held[order]], order[held[order]]


def encode(texts: list[Words], train: NDArray[Any]) -> NDArray[Any]:
    """Word ids, padded on the left. The vocabulary comes from the training rows alone."""
    counts = Counter(word for row in train for word in texts[row])
    common = [word for word, count in counts.most_common(VOCABULARY - 2) if count > 1]
    ids = {word: index for index, word in enumerate(common, start=2)}
    x = np.full((len(texts), max(map(len, texts))), PADDING, dtype="int32")
    for row, words in zip(x, texts, strict=True):
        row[len(row) - len(words) :] = [ids.get(word, UNKNOWN) for word in words]
    return x


def ranking_scores(y: NDArray[Any], scores: NDArray[Any]) -> tuple[float, float]:
    """The exact ROC AUC and average precision, which Keras's AUC metric only approximates."""
    _, rank = np.unique(-scores, return_inverse=True)
    hits, misses = np.bincount(rank, y), np.bincount(rank, 1 - y)
    found = np.cumsum(hits)
    auc = np.sum(misses * (found - hits / 2)) / (hits.sum() * misses.sum())
    precision = np.sum(hits * found / np.cumsum(hits + misses)) / hits.sum()
    return float(auc), float(precision)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?", type=Path, help="a file of label<TAB>text lines")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--learning-rate", type=float, default=2e-3, help="at the first step")
    parser.add_argument("--l2", type=float, default=1e-5, help="the penalty on the embeddings")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    try:
        examples = read_tsv(options.path) if options.path else library_docstrings()
    except (OSError, ValueError) as error:
        sys.exit(f"{options.path}: {error}")
    labels = distinct(examples)
    counts = Counter(labels.values())
    if len(counts) < 2 or min(counts.values()) < 2:
        sys.exit(f"{options.path}: each label needs two different texts, but found {dict(counts)}")

    positive = min(sorted(counts, reverse=True), key=counts.__getitem__)  # The rarer label.
    y = np.array([label == positive for label in labels.values()], dtype="float32")
    train, held = split(y, options.seed)
    x = encode(list(labels), train)
    print(
        f"{len(x)} texts of up to {x.shape[1]} words ({len(examples) - len(x)} repeats dropped), "
        f"{counts[positive]} labelled {positive!r}; {len(held)} held out"
    )

    keras.utils.set_random_seed(options.seed)
    penalty = keras.regularizers.L2(options.l2)
    model = keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            keras.layers.Embedding(VOCABULARY, 32, mask_zero=True, embeddings_regularizer=penalty),
            keras.layers.LSTM(100),
            keras.layers.Dense(1, activation="sigmoid"),
        ]
    )
    # Long texts make an LSTM's gradient spike. Clipping it, and ending on small steps, keeps a late
    # spike from undoing what was learned.
    steps = options.epochs * math.ceil(len(train) / options.batch_size)
    rate = keras.optimizers.schedules.CosineDecay(options.learning_rate, max(steps, 1))
    model.compile(
        keras.optimizers.Adam(rate, global_clipnorm=1.0),
        "binary_crossentropy",
        metrics=["accuracy", keras.metrics.AUC(name="auc")],
    )
    share = float(y[train].mean())
    model.fit(
        x[train],
        y[train],
        batch_size=options.batch_size,
        epochs=options.epochs,
        class_weight={0: 0.5 / (1 - share), 1: 0.5 / share},
        validation_data=(x[held], y[held]),
        verbose=1 if sys.stdout.isatty() else 2,
    )
    scores = model.predict(x[held], batch_size=options.batch_size, verbose=0)[:, 0]
    auc, precision = ranking_scores(y[held], scores)
    print(f"held-out ROC AUC: {auc:.4f}")
    print(f"held-out average precision: {precision:.4f} (chance is {y[held].mean():.4f})")


if __name__ == "__main__":
    main()
